"""`clave read`, `params` and `compile`."""

import sys
from argparse import Namespace
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ...runtime.saved import Executable, SavedGraph
from ...support.errors import InputError
from ...support.files import replacing
from ...support.sizes import symbols_of
from ..models import as_program, open_file, warn_of_fixed_batch, with_flagged_sizes
from ..size_flags import open_symbols
from .jobs import adjusted, after_passes, compiled

if TYPE_CHECKING:
    from ...api.program import Program

FORMS = {
    ".mlir": "text",
    ".txt": "text",
    ".clave": "binary",
    ".json": "json",
    ".onnx": "onnx",
    ".cpp": "cpp",
    ".dot": "graphviz",
    ".gv": "graphviz",
}


def read(arguments: Namespace) -> None:
    form, model = _form(arguments), after_passes(_loaded(arguments), arguments)
    if arguments.optimize and not isinstance(model, Executable):
        model = model.optimize()
    _write(model, form, arguments)


def params(arguments: Namespace) -> None:
    model = after_passes(_loaded(arguments), arguments)
    if isinstance(model, Executable):
        inputs, outputs = model.manifest.signature.inputs, model.manifest.signature.outputs
    else:
        # Past an unknown operator, there are no shapes.
        inputs, outputs = model.inputs, {} if arguments.skip_unknown_operators else model.outputs
    for role, specs in ("input", inputs), ("output", outputs):
        sys.stdout.writelines(f"{role:<7}{name}: {spec}\n" for name, spec in specs.items())
    shapes = (spec.shape for spec in (*inputs.values(), *outputs.values()))
    given = open_symbols(inputs)
    for symbol in symbols_of(size for shape in shapes for size in shape):
        source = f"typically {symbol.like}" if symbol in given else "from data"
        print(f"{'size':<7}{symbol.name} {symbol.range}, {source}")


def compile_(arguments: Namespace) -> None:
    form = _form(arguments)
    if form == "cpp" and (arguments.form is None or arguments.output is None):
        raise InputError("a C++ project needs --cpp, and a folder to go into: name one with -o")
    if form != "cpp" and (arguments.like or arguments.name or arguments.embed_weights):
        raise InputError("--like, --name and --embed-weights need --cpp")
    model = _loaded(arguments)
    if form == "cpp":
        from .exporting import write_project

        write_project(model, arguments)
    elif isinstance(model, Executable):
        _write(model, form, arguments)
    elif arguments.target == "ref":
        compiled(model, arguments, optimize=False)  # refuses a model that cannot run
        _write(as_program(after_passes(model, arguments)).optimize(), form, arguments)
    else:
        from ...runtime.device_program import DeviceProgram

        program = compiled(model, arguments)
        assert isinstance(program, DeviceProgram)
        _write(program.executable(), form, arguments)


def form_of(path: Path | None, flag: str | None, forms: Mapping[str, str]) -> str:
    """A flag decides, and failing that the extension. Standard output gets text."""
    if flag or path is None or not path.suffix:
        return flag or "text"
    if path.suffix.lower() not in forms:
        raise InputError(
            f"cannot tell what to write into {path}: use {', '.join(forms)}, or a flag"
        )
    return forms[path.suffix.lower()]


@contextmanager
def destination(path: Path | None) -> Generator[BinaryIO]:
    if path is None or str(path) == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
    else:
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file


def _loaded(arguments: Namespace) -> "Program | Executable":
    opened = open_file(arguments.file, arguments)
    model = adjusted(with_flagged_sizes(opened, arguments), arguments)
    if vars(arguments).get("output") and _form(arguments) != "graphviz":
        warn_of_fixed_batch(opened, arguments)
    return model


def _form(arguments: Namespace) -> str:
    form = form_of(arguments.output, arguments.form, FORMS)
    if form == "binary" and arguments.output is None and sys.stdout.isatty():
        raise InputError("a terminal cannot show --binary: name a file with -o")
    return form


def _write(model: "Program | Executable", form: str, arguments: Namespace) -> None:
    path: Path | None = None if str(arguments.output) == "-" else arguments.output
    if form == "onnx" and path:
        as_program(model).save(path)
        return
    if form == "text" and path:
        from ...dialects.storage import write_ir

        write_ir(path, as_program(model).to_module())
        return
    with destination(path) as file:
        if form == "text":
            file.write(str(as_program(model)).encode())
        elif form == "cpp":
            from .exporting import rebuilding_source

            file.write(rebuilding_source(model, path).encode())
        elif form == "graphviz":
            from .drawing import drawing

            file.write(drawing(as_program(model).to_module(), arguments.brief).encode())
        else:
            container = _saved(model).to_container()
            (container.write_json if form == "json" else container.write_binary)(file)


def _saved(model: "Program | Executable") -> SavedGraph | Executable:
    if isinstance(model, Executable):
        return model
    from ...api.reference import saved_graph

    return saved_graph(model.to_module())
