"""The commands and flags of `clave`. Those that `migraphx-driver` also has keep its names."""

import argparse
from argparse import ArgumentParser
from functools import partial
from importlib.metadata import version
from pathlib import Path

import shtab

from ...support.device import NAMED_DEVICES
from ..console import add_load_argument, add_model_arguments, positive, whole, words
from .bench.arguments import add_operators
from .common_flags import add_compiling, add_path, add_target

EXAMPLES = {
    "read": ["model.onnx -O -o model.mlir", "frozen.pb --graphviz --brief | dot -Tsvg > graph.svg"],
    "params": ["model.onnx --dim sequence=128"],
    "compile": [
        "model.onnx --batch 8 --gpu --fp16 --tune -o model.clave",
        "model.onnx --int8 --calibration photos.npz -o model.clave",
        "model.onnx --cpp -o exported",
    ],
    "run": ["model.clave --input ids=ids.npy --fill1 mask -o outputs.npz"],
    "verify": ["--model resnet50", "model.onnx --against onnxruntime", "model.onnx --reduce"],
    "perf": ["model.onnx -n 200 --html profile.html --trace trace.json"],
    "map": ["model.onnx --inputs photos -o results"],
    "generate": ['exported --prompt "Why is the sky blue?" --int4'],
    "library": ["-o /opt/clave"],
    "bench": [
        "conv -N 32 -C 64 -K 64 --image 56,56 --filter 3,3 --pads 1 --type f16",
        "reduce --lengths 64,64,128,256 --axes 0,1,2 --op norm2",
        "gemm -M 4096 -N 4096 -K 4096 --transpose-b",
    ],
    "op": ["--list", "conv"],
    "devices": ["", "--check --device 1"],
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
        add_compiling(sub).add_argument(
            "--enable-offload-copy", action="store_true", help="make perf count host transfers"
        )
        _add_precision(sub)
        return sub

    _add_writing(
        on_model("read", "writing:read", "print or convert a model"), "C++ that builds the graph"
    )
    on_model("params", "writing:params", "list a model's inputs and outputs")
    compile_ = on_model("compile", "writing:compile_", "compile a model, and print or save it")
    _add_writing(compile_, "a standalone CMake project, in the folder -o")
    _add_exporting(compile_)
    _add_running(on_model("run", "running:run", "run a model, and summarise its outputs"))
    _add_verifying(on_model("verify", "verifying:verify", "compare a model with the reference"))
    _add_timing(on_model("perf", "timing:perf", "time a model and its kernels"))
    _add_mapping(
        on_model("map", "mapping:map_", "run a model on each input in a folder, with Dask")
    )
    _add_generating(command("generate", "generating:generate", "stream a language model's text"))
    library = command(
        "library", "exporting:library", "build libclave, and print its compiler flags"
    )
    add_path(
        library, "-o", "--output", help="the folder (by default share/clave under Python's prefix)"
    )
    add_operators(command("bench", "bench.running:bench", "check and time one operator"))
    op = command("op", "listing:op", "describe the ops of the dialects")
    op.add_argument("name", nargs="?", help="such as conv or kernel.load")
    add_load_argument(op)
    op.add_argument("-l", "--list", action="store_true", help="a line on each op")
    devices = command("devices", "listing:devices", "list the OpenCL devices, or check one")
    devices.add_argument("--check", action="store_true", help="try every schedule, and time a few")
    devices.add_argument("--device", help="an index or part of a name, in place of the default")
    cache = command("cache", "listing:cache", "show or clear the cache of kernels and programs")
    cache.add_argument("action", nargs="?", type=str.lower, choices=["show", "clear"])
    completion = command("completion", "listing:completion", "print a shell's completion script")
    completion.add_argument("shell", type=str.lower, choices=shtab.SUPPORTED_SHELLS)
    return parser


def _examples(*names: str) -> str:
    return "examples:" + "".join(f"\n  clave {n} {line}" for n in names for line in EXAMPLES[n])


def _add_loading(parser: ArgumentParser) -> None:
    add_path(parser, "file", nargs="?", help=".onnx, .pb, .pbtxt, .mlir, .clave or .json")
    add_model_arguments(parser)
    parser.add_argument("-t", "--trim", type=whole, metavar="N", help="drop the last N ops")
    parser.add_argument(
        "-O", "--optimize", action="store_true", help="optimise the graph, as compiling always does"
    )


def _add_precision(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("precision (inputs and outputs keep their types)")
    choice = partial(group.add_mutually_exclusive_group().add_argument, action="store_const")
    for name, meaning in ("fp16", "float16"), ("bf16", "bfloat16"), ("int8", "8-bit integers"):
        choice(f"--{name}", dest="precision", const=name, help=f"turn float32 into {meaning}")
    choice("--int4", dest="precision", const="int4", help="pack weights into 4 bits, in blocks")
    repeated = partial(group.add_argument, default=[])
    repeated(
        "--quantize-ops", action="extend", type=words, metavar="A,B", help="only these kinds of op"
    )
    repeated("--keep-float32", action="append", metavar="NODE", help="may be repeated")

    group = parser.add_argument_group("with --int8")
    action = group.add_argument(
        "--calibration",
        action="extend",
        nargs="+",
        type=Path,
        metavar="PATH",
        help=".npz files, test-data folders, or folders of those",
    )
    vars(action)["complete"] = shtab.FILE
    group.add_argument(
        "--calibration-method", metavar="NAME", help="mse (the default), minmax or percentile"
    )
    number = partial(group.add_argument, type=_bound)
    number("--percentile", metavar="P", help="of the values that a range covers (99.999)")
    number("--min-similarity", metavar="S", help="keep the worst layers in float32 until it is met")
    flag = partial(group.add_argument, action="store_true")
    flag("--static-dots", help="calibrate dots too, instead of scaling each row at run time")
    flag("--int8-report", help="rank the layers by the error that they add")


def _add_writing(parser: ArgumentParser, cpp: str) -> None:
    add_path(
        parser,
        "-o",
        "--output",
        help=".mlir, .clave, .json, .onnx or .dot, unless a flag says which",
    )
    form = partial(
        parser.add_mutually_exclusive_group().add_argument, action="store_const", dest="form"
    )
    form("--text", const="text", help="IR; a file gets its weights beside it")
    form("--json", const="json", help="a saved program as JSON")
    form("--binary", const="binary", help="a saved program, as in a .clave file")
    form("--cpp", const="cpp", help=cpp)
    form("-g", "--graphviz", const="graphviz", help="a drawing for Graphviz")
    parser.add_argument("--brief", action="store_true", help="draw only the ops' names")


def _add_exporting(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("with --cpp (and with --portable alone, --like gpu)")
    group.add_argument(
        "--like",
        type=str.lower,
        choices=NAMED_DEVICES,
        help="for such a device, which need not be here",
    )
    group.add_argument("--name", help="of the files and the symbols (by default the folder's)")
    group.add_argument("--embed-weights", action="store_true", help="put them into the library")


def _add_mapping(parser: ArgumentParser) -> None:
    add = partial(parser.add_argument, type=Path, metavar="FOLDER", required=True)
    add("--inputs", help="of .npz or .npy files, or of test-data folders")
    add("-o", "--output", help="for a .npz file each; a job takes up those that are there")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--scheduler", metavar="ADDRESS", help="of a Dask cluster, in place of this machine")
    where("--workers", type=positive, metavar="N", help="by default one for each device")


def _add_generating(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="from optimum, or onnxruntime-genai's builder")
    add("--prompt", required=True, metavar="TEXT", help="a user's message, or else text to go on")
    add("--raw", action="store_true", help="do not use the folder's chat template")
    add("-n", "--max-new-tokens", type=whole, default=256, metavar="N", help="default 256")
    add = parser.add_argument_group("sampling (by default the likeliest token)").add_argument
    add("--temperature", type=_bound, metavar="T", help="divides the logits")
    add("--top-k", type=positive, metavar="K", help="only the K likeliest tokens")
    add("--top-p", type=_bound, metavar="P", help="only the likeliest that together reach P")
    add("--seed", type=whole, metavar="N", help="to get the same text again")
    precision = add_target(parser).add_mutually_exclusive_group().add_argument
    for name in "int4", "fp16", "bf16":
        meaning = f"quantise the model to {name}"
        precision(f"--{name}", action="store_const", dest="precision", const=name, help=meaning)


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
    add_path(parser, "-o", "--output", help="save the outputs as .npz, or a single one as .npy")


def _add_verifying(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    bound = partial(parser.add_argument, type=_bound, metavar="T")
    bound("--tolerance", help="RMS error over the largest magnitude, in float32 epsilons (80)")
    bound("--rtol", help="bound each error by atol + rtol * |expected| instead")
    bound("--atol", help="whichever of the two is left out is 0")
    add_path(parser, "--against", help="onnxruntime, stored outputs, or the source model")
    flag = partial(parser.add_argument, action="store_true")
    flag("-i", "--per-instruction", help="check each op and each fused kernel alone")
    flag("-r", "--reduce", help="find the first wrong value, and write a reproducer")
    add_path(parser, "-o", "--output", help="the reproducer (by default MODEL.reduced.mlir)")


def _add_timing(parser: ArgumentParser) -> None:
    _add_inputs(parser)
    parser.add_argument(
        "-n", "--iterations", type=positive, default=100, metavar="N", help="default 100"
    )
    add_path(parser, "-o", "--output", help="write the report: .txt, .json or .html")
    form = partial(
        parser.add_mutually_exclusive_group().add_argument, action="store_const", dest="form"
    )
    form("--text", const="text", help="the report as tables")
    form("--json", const="json", help="the report as JSON")
    add_path(parser, "--html", help="also write a page with a roofline plot")
    add_path(parser, "--trace", help="also write a trace for Perfetto")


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
