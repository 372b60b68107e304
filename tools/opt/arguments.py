"""The flags of `clave-opt`. Those that `xdsl-opt` also has keep its names."""

import argparse
from functools import partial
from pathlib import Path

from ..console import (
    add_fast_math_argument,
    add_load_argument,
    add_model_arguments,
    positive,
    whole,
    words,
)
from .outputs import TARGETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.prog, parser.allow_abbrev = "clave-opt", False
    parser.set_defaults(frontend=None, syntax_highlight=False)  # which xDSLOptMain reads
    parser.add_argument(
        "input_file", nargs="?", type=Path, help="IR or a model; by default, IR on standard input"
    )
    add_model_arguments(parser)
    add_fast_math_argument(parser)

    def flag(group: str, *names: str, help: str) -> None:
        groups[group].add_argument(*names, action="store_true", help=help)

    groups = {name: parser.add_argument_group(name) for name in ("passes", "output", "testing")}
    passes, output = groups["passes"].add_argument, groups["output"].add_argument
    passes("-p", "--passes", action="append", default=[], metavar="A,B,C", help="run these passes")
    passes(
        "-O",
        "--optimize",
        dest="passes",
        action="append_const",
        const="optimize",
        help="run all graph passes",
    )
    add_load_argument(groups["passes"])
    flag("passes", "--list-passes", help="describe each pass")
    flag("passes", "--list-patterns", help="describe each built-in pattern, which -p can also run")
    names = partial(passes, action="extend", default=[], type=words, metavar="A,B")
    names("--disable-patterns", "--disable-pattern", help="never apply these")
    passes("--rewrite-limit", type=whole, metavar="N", help="stop rewriting after N, to bisect")
    names("--print-before", "--mlir-print-ir-before", help="print the IR before these passes")
    names("--print-after", "--mlir-print-ir-after", help="print the IR after these passes")
    flag("passes", "--check-rewrites", help="check that no rewrite changes a result")
    flag(
        "passes", "--statistics", "--time-passes", help="report times, and how often patterns fired"
    )
    flag("passes", "--print-between-passes", help="print the IR after each pass")
    flag("passes", "--print-diffs", help="print what each pass changed")

    output(
        "-o",
        "--output-file",
        type=Path,
        metavar="FILE",
        help="IR with its locations and weights, or a model if it ends in .onnx",
    )
    output(
        "-t",
        "--target",
        type=str.lower,
        choices=TARGETS,
        default="mlir",
        help="IR, OpenCL C, StableHLO, or CHECK lines",
    )
    flag("output", "--run", help="run on seeded inputs, and print the results instead")
    flag("output", "--print-debuginfo", help="print locations")
    flag("output", "--print-op-generic", help="print ops in the generic form")

    testing = groups["testing"].add_argument
    testing("--vary", type=positive, metavar="N", help="check the passes on N variants of the IR")
    testing("--reduce", metavar="COMMAND", help="shrink the IR while COMMAND FILE keeps its status")
    testing("--reproducer", type=Path, metavar="FILE", help="for the IR on which a pass crashes")
    flag("testing", "--split-input-file", help="treat the parts between `// -----` separately")
    flag(
        "testing",
        "--verify-diagnostics",
        "--parsing-diagnostics",
        help="check the `// expected-error {{text}}` comments; without any, print errors",
    )
    flag("testing", "--allow-unregistered-dialect", help="accept unknown ops in the generic form")
    flag("testing", "--disable-verify", help="do not verify the IR")
