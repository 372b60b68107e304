"""The flags of `clave bench`."""

import argparse
import math
from argparse import ArgumentParser
from functools import partial

from ....support.dtypes import DType
from ...console import positive, sizes, whole, words
from ..common_flags import add_compiling

REDUCTIONS = "add", "mul", "min", "max", "amax", "avg", "norm1", "norm2"
_TYPES = {
    DType.FLOAT32: ("f32", "fp32", "float32", "float"),
    DType.FLOAT16: ("f16", "fp16", "float16", "half"),
    DType.BFLOAT16: ("bf16", "bfloat16"),
    DType.FLOAT64: ("f64", "fp64", "float64", "double"),
}
_LAYOUTS = {
    "first": ("first", "channels-first", "ncw", "nchw", "ncdhw"),
    "last": ("last", "channels-last", "nwc", "nhwc", "ndhwc"),
}


def add_operators(parser: ArgumentParser) -> None:
    operators = parser.add_subparsers(metavar="OPERATOR", dest="operator", required=True)
    for name, summary, add_own in [
        ("conv", "a convolution in 1 to 3 dimensions", _add_conv),
        ("reduce", "a reduction over any axes", _add_reduce),
        ("gemm", "a product of matrices", _add_gemm),
    ]:
        sub = operators.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_own(sub)
        _add_common(sub)
        add_compiling(sub)


def _add_common(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("data and timing").add_argument
    add("--type", type=_type, default=DType.FLOAT32, help="f32 (default), f16, bf16 or f64")
    choices = "ones", "integers", "decimals"
    add("--init", type=str.lower, choices=choices, default="decimals", help="default decimals")
    add("--seed", type=whole, default=0, metavar="N", help="for the data")
    add("-n", "--repeats", type=positive, default=20, metavar="N", help="default 20")
    add("--no-verify", action="store_true", help="do not compare with the host's result")


def _add_conv(parser: ArgumentParser) -> None:
    count = partial(parser.add_argument, type=positive, metavar="N")
    count("-N", "--batch", default=1, help="images (1)")
    count("-C", "--in-channels", default=64, help="of all groups together (64)")
    count("-K", "--out-channels", default=64, help="of all groups together (64)")
    count("-G", "--groups", default=1, help="default 1")
    spatial = partial(parser.add_argument, type=sizes, metavar="A,B")
    spatial("--image", default=(56, 56), help="1 to 3 sizes (56,56)")
    spatial("--filter", default=(3,), help="here and below, one number serves every axis (3)")
    spatial("--strides", default=(1,), help="default 1")
    spatial("--dilations", default=(1,), help="default 1")
    spatial("--pads", default=(0,), help="on both sides (0)")
    spatial("--left-pads", help="in place of --pads")
    spatial("--right-pads", help="in place of --pads")
    parser.add_argument(
        "--layout", "--channels", type=_layout, default="last", help="channels first or last (last)"
    )
    for name in "input", "weights", "output":
        meaning = f"elementwise ops on the {name}, such as relu"
        parser.add_argument(f"--{name}-op", type=words, default=[], metavar="A,B", help=meaning)
    _add_weights(parser, "constant")


def _add_reduce(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--lengths", type=sizes, default=(64, 4, 280, 82), metavar="A,B", help="of the input")
    add("--axes", type=_axes, metavar="A,B", help="to reduce; -1 is the last (all)")
    add("--op", type=str.lower, choices=REDUCTIONS, default="add", help="default add")
    add("--alpha", type=_finite, default=1.0, help="gives alpha * result + beta * output (1)")
    add("--beta", type=_finite, default=0.0, help="default 0")
    add("--indices", action="store_true", help="also find where the min, max or amax is")
    meaning = "or else count a NaN as the op's neutral element"
    add("--propagate-nan", action=argparse.BooleanOptionalAction, default=True, help=meaning)
    add("--nans", type=whole, default=0, metavar="N", help="put N NaNs into the input")
    add("--output-type", type=_type, help="by default the input's; halves add up in float32")


def _add_gemm(parser: ArgumentParser) -> None:
    count = partial(parser.add_argument, type=positive, metavar="N")
    for name, meaning in ("M", "rows of A"), ("N", "columns of B"), ("K", "columns of A"):
        count(f"-{name}", dest=name.lower(), default=1024, help=f"{meaning} (1024)")
    count("--batch", default=1, help="independent products (1)")
    for name in "AB":
        meaning = f"{name} is stored transposed"
        parser.add_argument(f"--transpose-{name.lower()}", action="store_true", help=meaning)
    _add_weights(parser, "input")


def _add_weights(parser: ArgumentParser, default: str) -> None:
    meaning = f"the second operand; a constant is packed when compiling ({default})"
    choices = "constant", "input"
    parser.add_argument("--weights", type=str.lower, choices=choices, default=default, help=meaning)


def _type(text: str) -> DType:
    for dtype, names in _TYPES.items():
        if text.strip().lower() in names:
            return dtype
    raise argparse.ArgumentTypeError(f"{text!r} is not f32, f16, bf16 or f64")


def _layout(text: str) -> str:
    for layout, names in _LAYOUTS.items():
        if text.strip().lower().replace("_", "-") in names:
            return layout
    raise argparse.ArgumentTypeError(f"{text!r} is not first, last, nchw or nhwc")


def _axes(text: str) -> tuple[int, ...]:
    parts = words(text.strip("[]() "))
    if not parts or not all(part.removeprefix("-").isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} should look like 0,1,2")
    return tuple(map(int, parts))


def _finite(text: str) -> float:
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 2 or 0.5")
