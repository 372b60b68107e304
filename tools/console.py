"""What both commands share: arguments for loading a model, and reporting to the terminal."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn, cast

from ..frontends.builtin import BUILTIN_MODELS
from ..support.errors import Error


def run_command(name: str, command: Callable[[], int]) -> NoReturn:
    """Runs a command, and turns what a user can cause into one message and an exit status."""

    def show_warning(message: object, *_: object) -> None:
        print(f"{name}: warning: {message}", file=sys.stderr)

    warnings.showwarning = show_warning
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    try:
        status = command()
        sys.stdout.flush()
    except Error as error:
        sys.exit(f"{name}: error: {error}")
    except MemoryError as error:
        sys.exit(f"{name}: error: out of memory. {error}")
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:  # as in `clave read model.onnx | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    sys.exit(status)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loading")
    group.add_argument(
        "--model",
        type=str.lower,
        choices=BUILTIN_MODELS,
        help="a built-in model, in place of a file",
    )
    group.add_argument(
        "--batch", type=positive, default=1, metavar="N", help="size of an open first dimension"
    )
    group.add_argument(
        "--input-shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="NAME=1,3,224,224",
        help="the shape of an input with open dimensions; may be repeated",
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


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, shape = text.rpartition("=")
    sizes = re.split(r"\s*[,xX×;]\s*|\s+", shape.strip("[](), ")) if shape.strip("[]() ") else []
    if not name or not all(size.isdecimal() for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} should look like NAME=1,3,224,224")
    return name.strip(), tuple(map(int, sizes))
