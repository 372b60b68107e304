"""Dot products of packed numbers, with the best instruction that a device has."""

from collections.abc import Collection
from itertools import product

from ...dialects import kernel
from ...dialects.kernel.types import WIDTHS
from .spelling import lanes_in

_X86 = {"bf16": ("bf16_dot", "vdpbf16ps"), "ui8": ("int8_dot", "vpdpbusd")}
_AVX2 = {"ui8_pairs": ("vpmaddubsw", "short16"), "i16": ("vpmaddwd", "int8")}
"""Each with the type in which its products are added."""


def dot_feature(op: kernel.DotOp, features: Collection[str]) -> str | None:
    """The feature that spells it, or None for plain OpenCL."""
    if op.kind in _AVX2:
        return "x86" if "x86" in features and kernel.lanes_of(op.result).width == 16 else None
    if op.kind in _X86 and kernel.lanes_of(op.result).width >= 4:
        feature, _ = _X86[op.kind]
        if "x86" in features and feature in features:
            return feature
    if op.kind != "bf16" and "ptx" in features and "mma" in features:
        return "ptx"
    return "khr_dot" if op.kind != "bf16" and "khr_dot" in features else None


def dot_name(op: kernel.DotOp, features: Collection[str]) -> str:
    return _name(dot_feature(op, features), op.kind, kernel.lanes_of(op.result).width)


def _name(feature: str | None, kind: str, width: int) -> str:
    return f"{feature or 'plain'}_{kind}x{width}"


def _function(feature: str | None, kind: str, width: int) -> str:
    n = width if width > 1 else ""
    total = f"{'float' if kind == 'bf16' else 'int'}{n}"
    lanes = list(zip(*(lanes_in(name, width) for name in ("a", "b", "sums"))))
    if feature == "khr_dot":
        lines = [f"{s} += dot(as_uchar4({a}), as_char4({b}));" for a, b, s in lanes]
    elif feature == "ptx":
        asm = 'asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"({0}), "r"({1}), "r"({2}));'
        lines = ["int sum;", *(f"{asm.format(*own)} {own[2]} = sum;" for own in lanes)]
    elif feature == "x86":
        instruction, added = _AVX2[kind]
        lines = ["uint8 p;"]
        for half in "lo", "hi":
            lines += (
                f'__asm__("{instruction} %2, %1, %0" : "=x"(p) : "x"(a.{half}), "x"(b.{half}));',
                f"sums.{half} = as_int8(as_{added}(sums.{half}) + as_{added}(p));",
            )
    elif feature is not None:
        lines = [f'__asm__("{_X86[kind][1]} %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));']
    elif kind == "bf16":
        halves = "{} << 16", "{} & 0xffff0000u"
        lines = [
            f"sums += as_{total}({h.format('a')}) * as_{total}({h.format('b')});" for h in halves
        ]
    elif kind == "i16":
        term = f"sums += (as_{total}(a << {{0}}) >> 16) * (as_{total}(b << {{0}}) >> 16);"
        lines = [term.format(shift) for shift in (16, 0)]
    else:
        term = f"as_{total}(a << {{0}} >> 24) * (as_{total}(b << {{0}}) >> 24)".format
        lines = [f"sums += {term(shift)};" for shift in (24, 16, 8, 0)]
        if kind == "ui8_pairs":
            low = f"((sums & 0xffff) + {term(24)} + {term(16)}) & 0xffff"
            lines = [f"sums = ({low}) | ((sums >> 16) + {term(8)} + {term(0)}) * 65536;"]
    body = "".join(f"  {line}\n" for line in [*lines, "return sums;"])
    head = f"{total} {_name(feature, kind, width)}(uint{n} a, uint{n} b, {total} sums)"
    return f"static inline __attribute__((always_inline)) {head} {{\n{body}}}\n"


_SPELLINGS = [
    *((feature, kind) for kind, (feature, _) in _X86.items()),
    *((feature, "ui8") for feature in ("ptx", "khr_dot", None)),
    *((None, kind) for kind in ("bf16", *_AVX2)),
]
_FUNCTIONS: list[tuple[str | None, str, int]] = [
    *((feature, kind, width) for (feature, kind), width in product(_SPELLINGS, WIDTHS)),
    *(("x86", kind, 16) for kind in _AVX2),
]
DOT_FUNCTIONS = {f"{_name(*each)}(": _function(*each) for each in _FUNCTIONS}
