"""Dot products of packed numbers, with the best instruction that a device has."""

from collections.abc import Collection, Iterator
from itertools import product

from ...dialects import kernel
from ...dialects.kernel.types import WIDTHS
from .spelling import lanes_in

_SPELLINGS: dict[tuple[str, str], Collection[int]] = {
    ("bf16_dot", "bf16"): (4, 8, 16),
    ("int8_dot", "ui8"): (4, 8, 16),
    ("avx_vnni", "ui8"): (4, 8),
    ("neon_i8mm", "ui8"): (4,),
    ("neon_dot", "ui8"): (4,),
    ("ptx", "ui8"): WIDTHS,
    ("amd_dot", "ui8"): WIDTHS,
    ("khr_dot", "ui8"): WIDTHS,
    ("x86", "ui8_pairs"): (8, 16),
    ("x86", "i16"): (8, 16),
}
"""The widths at which a feature spells a kind of product, the best first."""
_X86 = {"bf16_dot": "vdpbf16ps", "int8_dot": "vpdpbusd", "avx_vnni": "%{vex%} vpdpbusd"}
_SDOT, _USDOT = 0x4E809400, 0x4E809C00
_AVX2 = {"ui8_pairs": ("vpmaddubsw", "vpaddw"), "i16": ("vpmaddwd", "vpaddd")}
"""A multiplication and an addition. If they were apart, LLVM would move the sums about."""


def dot_feature(op: kernel.DotOp, features: Collection[str]) -> str | None:
    """The feature that spells it, or None for plain OpenCL."""
    width = kernel.lanes_of(op.result).width
    fitting = (
        name for (name, kind), widths in _SPELLINGS.items() if kind == op.kind and width in widths
    )
    return next((name for name in fitting if _has(features, name)), None)


def dot_name(op: kernel.DotOp, features: Collection[str]) -> str:
    return _name(dot_feature(op, features), op.kind, kernel.lanes_of(op.result).width)


def _has(features: Collection[str], name: str) -> bool:
    if name not in features or "imitated" in features:
        return False
    if name == "ptx":
        return "mma" in features or "dp4a" in features
    return "x86" in features or name not in _X86


def _name(feature: str | None, kind: str, width: int) -> str:
    return f"{feature or 'plain'}_{kind}x{width}"


def _function(feature: str | None, kind: str, width: int) -> str:
    n = width if width > 1 else ""
    total = f"{'float' if kind == 'bf16' else 'int'}{n}"
    lines = _instructions(feature, kind, width) if feature else _plain(kind, total)
    body = "".join(f"  {line}\n" for line in [*lines, "return sums;"])
    head = f"{total} {_name(feature, kind, width)}(uint{n} a, uint{n} b, {total} sums)"
    return f"static inline __attribute__((always_inline)) {head} {{\n{body}}}\n"


def _instructions(feature: str, kind: str, width: int) -> Iterator[str]:
    lanes = list(zip(*(lanes_in(name, width) for name in ("a", "b", "sums"))))
    match feature:
        case "khr_dot":
            yield from (f"{s} += dot(as_uchar4({a}), as_char4({b}));" for a, b, s in lanes)
        case "amd_dot":
            mixed = "__builtin_amdgcn_sudot4(false, {0}, true, {1}, {2}, false)".format
            signed = "__builtin_amdgcn_sdot4({0}, {1}, {2}, false)".format
            yield "#if defined(__GFX11__) || defined(__GFX12__)"
            yield from (f"{s} = {mixed(a, b, s)};" for a, b, s in lanes)
            yield "#else"  # older chips take only signed bytes, so each gives up 128 for a while
            for a, b, s in lanes:
                yield f"{s} = {signed(f'{a} ^ 0x80808080', b, s)} - {signed('0x80808080', b, 0)};"
            yield "#endif"
        case "ptx":
            asm = 'asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(sum) : "r"({0}), "r"({1}), "r"({2}));'
            yield "int sum;"
            yield from (f"{asm.format(*own)} {own[2]} = sum;" for own in lanes)
        case "x86":
            text = r"{} %3, %2, %1\n{} %1, %0, %0".format(*_AVX2[kind])
            yield "int8 own, p;"
            for half in (".lo", ".hi") if width == 16 else ("",):
                yield f"own = sums{half};"
                yield f'__asm__("{text}" : "+x"(own), "=x"(p) : "x"(a{half}), "x"(b{half}));'
                yield f"sums{half} = own;"
        case "neon_i8mm":
            yield _neon(_USDOT, "sums", "a")
        case "neon_dot":
            # It takes only signed bytes. All rows share what makes up for the 128 taken from each.
            yield "int4 taken = 0;"
            yield _neon(_SDOT, "taken", "(uint4)(0x80808080)")
            yield _neon(_SDOT, "sums", "a ^ 0x80808080")
            yield "sums -= taken;"
        case _:
            kept = "x" if feature == "avx_vnni" else "v"  # the first 16 registers, or any
            operands = f'"+{kept}"(sums) : "{kept}"(a), "{kept}"(b)'
            yield f'__asm__("{_X86[feature]} %2, %1, %0" : {operands});'


def _neon(opcode: int, sums: str, left: str) -> str:
    """Encoded by hand: PoCL may compile for an older processor, and then drops it without a word.

    The assembler first gets a symbol for each register's number, such as `.Lv3` for `v3`.
    """
    numbers = rf".irp r,{','.join(map(str, range(32)))}\n.set .Lv\\r,\\r\n.endr\n"
    text = f"{numbers}.inst {opcode:#x} | .L%0 | (.L%1 << 5) | (.L%2 << 16)"
    return f'__asm__("{text}" : "+w"({sums}) : "w"({left}), "w"(b));'


def _plain(kind: str, total: str) -> list[str]:
    if kind == "bf16":
        halves = "{} << 16", "{} & 0xffff0000u"
        return [
            f"sums += as_{total}({h.format('a')}) * as_{total}({h.format('b')});" for h in halves
        ]
    if kind == "i16":
        term = f"sums += (as_{total}(a << {{0}}) >> 16) * (as_{total}(b << {{0}}) >> 16);"
        return [term.format(shift) for shift in (16, 0)]
    product_at = f"as_{total}(a << {{0}} >> 24) * (as_{total}(b << {{0}}) >> 24)".format
    if kind == "ui8":
        return [f"sums += {product_at(shift)};" for shift in (24, 16, 8, 0)]
    low = f"((sums & 0xffff) + {product_at(24)} + {product_at(16)}) & 0xffff"
    return [f"sums = ({low}) | ((sums >> 16) + {product_at(8)} + {product_at(0)}) * 65536;"]


_FUNCTIONS: list[tuple[str | None, str, int]] = [
    *((feature, kind, width) for (feature, kind), widths in _SPELLINGS.items() for width in widths),
    *product([None], ("ui8", "bf16", *_AVX2), WIDTHS),
]
DOT_FUNCTIONS = {_name(*each): _function(*each) for each in _FUNCTIONS}
