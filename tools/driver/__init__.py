"""`clave`: reads, runs, verifies and times models."""

import argparse
from importlib.metadata import version
from pathlib import Path

from ..console import add_fast_math_argument, add_model_arguments, positive, run_command

EXAMPLES = """examples:
  clave verify --model resnet50
  clave perf model.onnx --batch 32 --gpu
  clave run model.onnx --input-shape ids=1,128 --input ids=ids.npy -o outputs.npz
  clave read model.onnx -O -o model.mlir"""


def main() -> None:
    arguments = _parser().parse_args()

    def command() -> int:
        from . import commands  # slow to import, and not needed for --help

        return getattr(commands, arguments.command)(arguments)

    run_command("clave", command)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "clave",
        description="Compiles neural networks to OpenCL kernels.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.add_argument("file", nargs="?", type=Path, help="a .onnx or .mlir file")
        add_model_arguments(sub)
        _add_target_arguments(sub)
        add_fast_math_argument(sub)
        sub.add_argument(
            "-O",
            "--optimize",
            action="store_true",
            help="optimise the graph; compiling always does",
        )
        return sub

    read = command("read", "print a model as graph IR")
    read.add_argument(
        "-o", "--output", type=Path, metavar="FILE.mlir", help="write it, with its weights"
    )

    run = command("run", "run a model, and summarise its outputs")
    run.add_argument("-o", "--output", type=Path, metavar="FILE.npz", help="save the outputs")

    verify = command("verify", "compare the compiled model with the NumPy reference")
    verify.add_argument(
        "--tolerance",
        type=float,
        metavar="T",
        help="bound on the RMS error over the largest magnitude, in float32 epsilons (default 80)",
    )

    perf = command("perf", "time a model, with its inputs already on the device")
    perf.add_argument(
        "-n", "--iterations", type=positive, default=100, metavar="N", help="default 100"
    )
    perf.add_argument("--kernels", action="store_true", help="also time each kernel")

    for running in run, verify, perf:
        running.add_argument(
            "--input",
            action="append",
            default=[],
            metavar="NAME=FILE.npy",
            help="an input, or a .npz file of several; the others are seeded at random",
        )
    commands.add_parser("devices", help="list the OpenCL devices")
    return parser


def _add_target_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("target (by default a GPU, or else a CPU)")
    targets = group.add_mutually_exclusive_group()
    for name, meaning in ("gpu", "an OpenCL GPU"), ("cpu", "an OpenCL CPU"), ("ref", "NumPy"):
        targets.add_argument(
            f"--{name}", dest="target", action="store_const", const=name, help=meaning
        )
    parser.set_defaults(target="auto")
    group.add_argument("--device", help="an index or part of a name, from `clave devices`")


class _Version(argparse.Action):
    """Looks the version up only when asked."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"clave {version('clave')}")
        parser.exit()
