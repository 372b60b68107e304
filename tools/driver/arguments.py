"""The commands and flags of `clave`. Those that `migraphx-driver` also has keep its names."""

import argparse
from argparse import ArgumentParser
from functools import partial
from importlib.metadata import version
from pathlib import Path

import shtab

from ..console import add_fast_math_argument, add_model_arguments, positive, whole

EXAMPLES = {
    "read": ["model.onnx -O -o model.mlir", "frozen.pb --graphviz --brief | dot -Tsvg > graph.svg"],
    "params": ["model.onnx --dim sequence=128"],
    "compile": ["model.onnx --batch 8 --gpu -o model.clave"],
    "run": ["model.clave --input ids=ids.npy --fill1 mask -o outputs.npz"],
    "verify": ["--model resnet50", "model.onnx --against onnxruntime", "model.onnx --reduce"],
    "perf": ["model.onnx -n 200 --html profile.html --trace trace.json"],
    "op": ["--list", "conv"],
    "devices": [""],
    "cache": ["clear"],
    "completion": ["bash > ~/.local/share/bash-completion/completions/clave"],
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "clave",
        description="Compiles neural networks to OpenCL kernels.",
        epilog=_examples(*list(EXAMPLES)[:6]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=_examples(name),
            formatter_class=parser.formatter_class,
            allow_abbrev=False,
        )
        sub.set_defaults(handler=handler)
        return sub

    def on_model(name: str, handler: str, summary: str) -> ArgumentParser:
        sub = command(name, handler, summary)
        sub.usage = "%(prog)s (FILE | --model NAME) [options]"
        _add_loading(sub)
        _add_compiling(sub)
        return sub

    _add_writing(on_model("read", "writing:read", "print or convert a model"))
    on_model("params", "writing:params", "list a model's inputs and outputs")
    _add_writing(on_model("compile", "writing:compile_", "compile a model, and print or save it"))
    _add_running(on_model("run", "running:run", "run a model, and summarise its outputs"))
    _add_verifying(on_model("verify", "verifying:verify", "compare a model with the reference"))
    _add_timing(on_model("perf", "timing:perf", "time a model and its kernels"))
    op = command("op", "listing:op", "describe the ops of the dialects")
    op.add_argument("name", nargs="?", help="such as conv or kernel.load")
    op.add_argument("-l", "--list", action="store_true", help="a line on each op")
    command("devices", "listing:devices", "list the OpenCL devices")
    cache = command("cache", "listing:cache", "show or clear the cache of built kernels")
    cache.add_argument("action", nargs="?", type=str.lower, choices=["show", "clear"])
    completion = command("completion", "listing:completion", "print a shell's completion script")
    completion.add_argument("shell", type=str.lower, choices=shtab.SUPPORTED_SHELLS)
    return parser


def _examples(*names: str) -> str:
    return "examples:" + "".join(f"\n  clave {n} {line}" for n in names for line in EXAMPLES[n])


def _path(parser: ArgumentParser, *names: str, help: str, nargs: str | None = None) -> None:
    action = parser.add_argument(*names, type=Path, metavar="FILE", nargs=nargs, help=help)
    vars(action)["complete"] = shtab.FILE


def _add_loading(parser: ArgumentParser) -> None:
    _path(parser, "file", nargs="?", help=".onnx, .pb, .pbtxt, .mlir, .clave or .json")
    add_model_arguments(parser)
    parser.add_argument("-t", "--trim", type=whole, metavar="N", help="drop the last N ops")
    parser.add_argument(
        "-O", "--optimize", action="store_true", help="optimise the graph, as compiling always does"
    )


def _add_compiling(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("compiling (by default for a GPU, or else a CPU)")
    target = partial(group.add_mutually_exclusive_group().add_argument, action="store_const")
    for name, meaning in ("gpu", "an OpenCL GPU"), ("cpu", "an OpenCL CPU"), ("ref", "NumPy"):
        target(f"--{name}", dest="target", const=name, default="auto", help=meaning)
    group.add_argument("--device", help="an index or part of a name, from `clave devices`")
    group.add_argument(
        "--enable-offload-copy", action="store_true", help="make perf count host transfers"
    )
    add_fast_math_argument(parser)


def _add_writing(parser: ArgumentParser) -> None:
    _path(parser, "-o", "--output", help=".mlir, .clave, .json or .dot, unless a flag says which")
    form = partial(
        parser.add_mutually_exclusive_group().add_argument, action="store_const", dest="form"
    )
    form("--text", const="text", help="IR; a file gets its weights beside it")
    form("--json", const="json", help="a saved program as JSON")
    form("--binary", const="binary", help="a saved program, as in a .clave file")
    form("-g", "--graphviz", const="graphviz", help="a drawing for Graphviz")
    parser.add_argument("--brief", action="store_true", help="draw only the ops' names")


def _add_inputs(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("inputs (by default seeded at random)")
    repeated = partial(group.add_argument, action="append", default=[])
    action = repeated(
        "--input", metavar="[NAME=]FILE", help=".npy, .npz, .pb or an ONNX test-data folder"
    )
    vars(action)["complete"] = shtab.FILE
    repeated("--fill0", metavar="NAME", help="fill an input with zeros")
    repeated("--fill1", metavar="NAME", help="fill an input with ones")
    group.add_argument("--seed", type=whole, default=0, metavar="N", help="for the other inputs")


def _add_running(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    _path(parser, "-o", "--output", help="save the outputs as .npz, or a single one as .npy")


def _add_verifying(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    bound = partial(parser.add_argument, type=_bound, metavar="T")
    bound("--tolerance", help="RMS error over the largest magnitude, in float32 epsilons (80)")
    bound("--rtol", help="bound each error by atol + rtol * |expected| instead")
    bound("--atol", help="whichever of the two is left out is 0")
    _path(parser, "--against", help="onnxruntime, stored outputs, or the source model")
    flag = partial(parser.add_argument, action="store_true")
    flag("-i", "--per-instruction", help="check each op and each fused kernel alone")
    flag("-r", "--reduce", help="find the first wrong value, and write a reproducer")
    _path(parser, "-o", "--output", help="the reproducer (by default MODEL.reduced.mlir)")


def _add_timing(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    parser.add_argument(
        "-n", "--iterations", type=positive, default=100, metavar="N", help="default 100"
    )
    _path(parser, "-o", "--output", help="write the report: .txt, .json or .html")
    form = partial(
        parser.add_mutually_exclusive_group().add_argument, action="store_const", dest="form"
    )
    form("--text", const="text", help="the report as tables")
    form("--json", const="json", help="the report as JSON")
    _path(parser, "--html", help="also write a page with a roofline plot")
    _path(parser, "--trace", help="also write a trace for Perfetto")


def _bound(text: str) -> float:
    try:
        if (number := float(text)) >= 0:
            return number
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 80, 0.001 or 1e-3")


class _Version(argparse.Action):
    """Looks the version up only when asked."""

    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        print(f"clave {version('clave')}")
        parser.exit()
