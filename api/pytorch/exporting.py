"""A PyTorch module as a program."""

import warnings
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

from ...frontends.converting import ImportOptions
from ...support.errors import DynamicShapeError, InputError, ModelError
from ...support.progress import activity
from ..loading import import_model, open_model
from ..program import Program


def from_torch(module: Any, example_inputs: Any, dynamic_shapes: Any = None) -> Program:
    """The module as it runs in evaluation mode, with its weights as they are now.

    `example_inputs` is a tensor, a tuple of arguments or a dict of keyword arguments. The
    dimensions in `dynamic_shapes`, which is as for `torch.export`, stay open.
    """
    torch = import_torch()
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"the module should be a torch.nn.Module, not {type(module).__name__}")
    given: Any = example_inputs
    arguments: tuple[Any, ...] = ()
    keywords = dict(cast(Mapping[str, Any], given)) if isinstance(given, Mapping) else {}
    if not isinstance(given, Mapping):
        is_listed = isinstance(given, list | tuple)
        arguments = tuple(cast(Sequence[Any], given)) if is_listed else (given,)
    with activity("Exporting from PyTorch"), _evaluating(module):
        proto = _exported(torch, module, arguments, keywords, dynamic_shapes)
    model = open_model(proto, "onnx")
    leaves = import_module("torch.utils._pytree").tree_leaves((arguments, keywords))
    shapes = [tuple(x.shape) for x in leaves if isinstance(x, torch.Tensor)]
    typical = dict(zip(model.inputs, shapes)) if len(shapes) == len(model.inputs) else {}
    try:
        if dynamic_shapes is None:
            return import_model(model, ImportOptions())
    except DynamicShapeError:
        pass  # sizes that depend on data stay open too
    return import_model(model, ImportOptions(open_sizes={}, typical_shapes=typical))


def import_torch() -> Any:
    try:
        import_module("onnxscript")
        return import_module("torch")
    except ImportError as error:
        raise InputError(f"{error.name} is not installed: install Clave's `torch` extra") from None


@contextmanager
def _evaluating(module: Any) -> Generator[None]:
    modes = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, is_training in modes.items():
            each.training = is_training


def _exported(
    torch: Any, module: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], shapes: Any
) -> Any:
    options = {"kwargs": keywords, "dynamic_shapes": shapes, "dynamo": True, "verbose": False}
    try:
        # The exporter's warnings are about its own code.
        with torch.no_grad(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            exported = torch.onnx.export(module, arguments, **options)
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())[:400]
        raise ModelError(f"PyTorch cannot export {type(module).__name__}: {cause}") from error
    signature = exported.exported_program.graph_signature
    for name in (*signature.buffers_to_mutate.values(), *signature.user_inputs_to_mutate.values()):
        raise ModelError(
            f"{type(module).__name__} changes {name!r} in place, which a program cannot"
        )
    return exported.model_proto
