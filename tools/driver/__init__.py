"""`clave`: reads, compiles, runs, verifies and times models."""

from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path

from ..console import run_command
from .arguments import build_parser


def _plugged_in(files: list[Path], pipelines: list[str]) -> AbstractContextManager[None]:
    if not files and not pipelines:
        return nullcontext()
    from ..plugins import Plugins

    return Plugins(files, pipelines, needs_code=False).in_effect(joins_steps=True)


def main() -> None:
    arguments = build_parser().parse_args()

    def command() -> int:
        """Each command loads only what it needs, since the compiler is slow to import."""
        module, function = arguments.handler.split(":")
        with _plugged_in(vars(arguments).get("load", []), vars(arguments).get("passes", [])):
            return getattr(import_module(f".{module}", __name__), function)(arguments) or 0

    run_command("clave", command)
