"""What `verify` compares with: the reference, another runtime, or stored outputs."""

from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from ...api.array_files import holds_arrays, read_arrays
from ...passes.joining import without_joined
from ...runtime.saved import Executable
from ...support.dtypes import Array
from ...support.errors import InputError
from ...support.formats import format_of
from ..models import imported, open_file
from .jobs import Job, Model, is_open, runnable


def expected_outputs(job: Job, arguments: Namespace, names: Sequence[str]) -> dict[str, Array]:
    """For some or all of the outputs `names`."""
    against: Path | None = arguments.against
    if against is None:
        return _reference(job.source, job.inputs, arguments.file)
    if str(against).lower() == "onnxruntime":
        found = _onnxruntime(job, arguments)
    elif holds_arrays(against):
        found = read_arrays([str(against)], names, "output")
    else:
        found = _reference(_other_model(against, job, arguments), job.inputs, against)
    if found.keys().isdisjoint(names):
        theirs, ours = (", ".join(map(repr, each)) or "nothing" for each in (found, names))
        raise InputError(f"{against} gives {theirs}, but the outputs are {ours}")
    return {name: found[name] for name in names if name in found}


def _other_model(path: Path, job: Job, arguments: Namespace) -> Model:
    """Beside an open program, it takes its sizes from the inputs, as it may name them otherwise."""
    own = Namespace(**vars(arguments) | {"model": None, "kind": None})
    shapes = {name: array.shape for name, array in job.inputs.items()}
    if not is_open(job.model):
        return imported(open_file(path, own), own, shapes)
    vars(own).update(open_sizes=False, dim=[], input_shape=[], batch=None)
    vars(own).update(trim=None, tf32=False, disable_fast_math=False)
    return runnable(open_file(path, own), own, shapes)


def _reference(model: Model, inputs: dict[str, Array], name: object) -> dict[str, Array]:
    if isinstance(model, Executable):
        raise InputError(
            f"{name} is compiled, so it has no reference: "
            "give --against its source model, or stored outputs"
        )
    with without_joined():
        return model.compile("ref", False).run(inputs)


def _onnxruntime(job: Job, arguments: Namespace) -> dict[str, Array]:
    file: Path | None = arguments.file
    if file and (arguments.kind or format_of(file)) != "onnx":
        raise InputError(f"onnxruntime cannot run {file}, which is not an ONNX model")
    try:
        onnxruntime: Any = import_module("onnxruntime")
    except ImportError:
        raise InputError("onnxruntime is not installed: pip install onnxruntime") from None
    onnxruntime.set_default_logger_severity(4)
    model = None if file and not arguments.output_name else _with_outputs(file, arguments)
    try:
        session = onnxruntime.InferenceSession(model or file, providers=["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, job.inputs)))
    except Exception as error:  # its errors have no base of their own
        raise InputError(f"onnxruntime cannot run the model: {error}") from None


def _with_outputs(file: Path | None, arguments: Namespace) -> bytes:
    import onnx

    from ...frontends.builtin import generate

    model = onnx.load(file, "protobuf") if file else generate(arguments.model)  # pyright: ignore[reportUnknownMemberType]
    for name in {*arguments.output_name} - {output.name for output in model.graph.output}:
        model.graph.output.add(name=name)
    return model.SerializeToString()
