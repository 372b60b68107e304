"""What both commands share: arguments for loading a model, and reporting to the terminal."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn, cast

from ..frontends.builtin import BUILTIN_MODELS
from ..support.errors import Error
from .interrupts import INTERRUPTED, ending_promptly
from .size_flags import named_size

_KIND_FLAGS = {
    "--onnx": "onnx",
    "--tf": "tf",
    "--mlir": "mlir",
    "--clave": "clave",
    "--clave-json": "json",
}


def run_command(name: str, command: Callable[[], int]) -> NoReturn:
    """Runs a command, and turns what a user can cause into one message and an exit status."""

    shown = set[str]()

    def show_warning(message: object, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"{name}: warning: {message}", file=sys.stderr)

    warnings.showwarning = show_warning
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        with ending_promptly():
            status = command()
        sys.stdout.flush()
    except Error as error:
        sys.exit(f"{name}: error: {error}")
    except MemoryError as error:
        sys.exit(f"{name}: error: out of memory. {error}")
    except KeyboardInterrupt:
        status = INTERRUPTED
    except BrokenPipeError:  # as in `clave read model.onnx | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading")
    add = group.add_argument
    add("--model", type=str.lower, choices=BUILTIN_MODELS, help="built in, in place of a file")
    kinds = group.add_mutually_exclusive_group()
    for flag, kind in _KIND_FLAGS.items():
        meaning = f"read the file as {kind}, whatever its name"
        kinds.add_argument(flag, dest="kind", action="store_const", const=kind, help=meaning)
    add("--batch", type=positive, metavar="N", help="the size of an open first dimension")
    repeated = partial(add, action="append", default=[])
    repeated("--input-shape", type=_named_shape, metavar="NAME=1,3,224,224", help="may be repeated")
    repeated(
        "--dim",
        type=named_size,
        metavar="NAME=N",
        help="the size of a named dimension, or its range: 1..512, 1.., or 1..512@128 with its "
        "typical size",
    )
    add("--open-sizes", action="store_true", help="one program for all sizes, as a range implies")
    repeated("--output-name", "--output-names", metavar="NAME", help="any tensor, as an output")
    layouts = partial(group.add_mutually_exclusive_group().add_argument, dest="nhwc", default=None)
    layouts("--nhwc", action="store_true", help="a TensorFlow graph keeps its layout (default)")
    layouts("--nchw", action="store_false", help="its 4-d inputs and outputs have channels first")
    add("--skip-unknown-operators", action="store_true", help="read a model that cannot run")
    add("--loop-limit", type=positive, metavar="N", help="the most iterations of a loop (10000)")


def add_load_argument(group: argparse._ActionsContainer) -> None:  # pyright: ignore[reportPrivateUsage]
    meaning = "Python, or an installed module, with passes, patterns, ops or schedules"
    group.add_argument(
        "--load", action="append", default=[], type=Path, metavar="FILE", help=meaning
    )


def add_fast_math_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--disable-fast-math",
        action="store_true",
        help="apply only exact rewrites, and fuse no multiplication with an addition",
    )


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def whole(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def words(text: str) -> list[str]:
    return [word for word in re.split(r"[\s,;]+", text) if word]


def sizes(text: str) -> tuple[int, ...]:
    """As in `1,3,224`, `[1, 3, 224]` or `1x3x224`."""
    inner = text.strip("[](), ")
    parts = re.split(r"\s*[,xX×;]\s*|\s+", inner) if inner else []
    if not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} should look like 1,3,224,224")
    return tuple(map(int, parts))


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    with suppress(argparse.ArgumentTypeError):
        if name:
            return name.strip(), sizes(shape)
    raise argparse.ArgumentTypeError(f"{text!r} should look like NAME=1,3,224,224")
