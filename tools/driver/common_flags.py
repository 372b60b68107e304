"""Flags that both the commands on models and `bench` have."""

from argparse import ArgumentParser, _ActionsContainer  # pyright: ignore[reportPrivateUsage]
from functools import partial
from pathlib import Path

import shtab

from ..console import add_fast_math_argument, add_load_argument, positive


def add_path(parser: _ActionsContainer, *names: str, help: str, nargs: str | None = None) -> None:
    action = parser.add_argument(*names, type=Path, metavar="FILE", nargs=nargs, help=help)
    vars(action)["complete"] = shtab.FILE


def add_target(parser: ArgumentParser) -> _ActionsContainer:
    group = parser.add_argument_group("compiling (by default for a GPU, or else a CPU)")
    target = partial(group.add_mutually_exclusive_group().add_argument, action="store_const")
    for name, meaning in ("gpu", "an OpenCL GPU"), ("cpu", "an OpenCL CPU"), ("ref", "NumPy"):
        target(f"--{name}", dest="target", const=name, default="auto", help=meaning)
    group.add_argument("--device", help="an index or part of a name, from `clave devices`")
    repeated = partial(group.add_argument, action="append", default=[])
    repeated("-p", "--passes", metavar="A,B,C", help="run these first, or where they say they join")
    add_load_argument(group)
    return group


def add_compiling(parser: ArgumentParser) -> _ActionsContainer:
    group = add_target(parser)
    flag = partial(group.add_argument, action="store_true")
    flag("--tf32", help="let float32 products run on tensor cores, with 11 bits of precision")
    flag("--portable", help="use plain OpenCL 1.2, and none of the device's own instructions")
    flag("--tune", "--exhaustive-tune", help="search for the fastest schedules on the device")
    group.add_argument("--tune-seconds", type=positive, metavar="N", help="tune for this long (60)")
    add_path(group, "--tuning-file", help="use its schedules; with --tune, add to it")
    add_fast_math_argument(parser)
    return group
