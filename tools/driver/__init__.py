"""`clave`: reads, compiles, runs, verifies and times models."""

from importlib import import_module

from ...support.user_code import run_file
from ..console import run_command
from .arguments import build_parser


def main() -> None:
    arguments = build_parser().parse_args()

    def command() -> int:
        """Each command loads only what it needs, since the compiler is slow to import."""
        for path in vars(arguments).get("load") or ():
            run_file(path)
        module, function = arguments.handler.split(":")
        return getattr(import_module(f".{module}", __name__), function)(arguments) or 0

    run_command("clave", command)
