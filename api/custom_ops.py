"""Registering operators of one's own."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from ..support.custom_ops import REGISTERED, CustomOperator, Function, as_list
from ..support.dtypes import Array, TensorSpec
from ..support.errors import InputError

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp


@dataclass(frozen=True)
class OpenCLKernel:
    """Its kernel takes a buffer for each input, and then one for each output.

    Attributes that are numbers become macros. Without a `global_size`, which takes what a shape
    function does, there is a work-item for each element of the first output.
    """

    source: str
    name: str
    global_size: Callable[..., Sequence[int]] | None = None
    local_size: Sequence[int] | None = None


def register_op(
    name: str,
    shape: Function | None = None,
    compute: Function | None = None,
    *,
    device_compute: Function | None = None,
    decompose: Function | None = None,
    kernel: OpenCLKernel | None = None,
    onnx: tuple[str, str] | None = None,
) -> None:
    """Defines a pure operator, in place of any other of that name.

    Beside `device_compute`, `decompose` or `kernel`, a `compute` serves as the reference. `onnx` is
    the domain and type of the nodes that it stands for; by default, `name` split at its last dot.
    """
    ways = [way for way in (device_compute, decompose, kernel) if way is not None]
    if len(ways) > 1 or not (ways or compute):
        raise InputError(f"{name!r} needs compute, or one of device_compute, decompose and kernel")
    if decompose is not None:
        shape = (
            partial(_traced_if_open, shape, decompose)
            if shape
            else partial(_traced_specs, decompose)
        )
    if shape is None:
        raise InputError(f"{name!r} needs a shape function")
    if kernel is not None:
        from ..runtime.custom_calls import KernelCall

        device_compute = KernelCall(
            kernel.source, kernel.name, kernel.global_size, kernel.local_size
        )
    reference = compute or (decompose and partial(_interpreted, decompose))
    reference = reference or partial(_through_device, name)
    domain, op_type = onnx or name.rpartition(".")[::2]
    operator = op_type if domain in ("", "ai.onnx") else f"{domain}.{op_type}"
    REGISTERED.pop(name, None)
    REGISTERED[name] = CustomOperator(name, operator, shape, reference, device_compute, decompose)


def _traced(decompose: Function, specs: Sequence[TensorSpec], attributes: Any) -> "ModuleOp":
    from ..frontends.model_builder import ModelBuilder

    b = ModelBuilder()
    results = decompose(*(b.input(str(n), spec) for n, spec in enumerate(specs)), **attributes)
    return b.finish([(str(n), result) for n, result in enumerate(as_list(results))])


def _traced_specs(
    decompose: Function, /, *specs: TensorSpec, **attributes: Any
) -> list[TensorSpec]:
    from .program import Program

    return list(Program(_traced(decompose, specs, attributes)).outputs.values())


def _traced_if_open(
    shape: Function, decompose: Function, /, *specs: TensorSpec, **attributes: Any
) -> Any:
    """A decomposition that needs a size must say so while the importer can still fix it."""
    if any(spec.is_open for spec in specs):
        _traced(decompose, specs, attributes)
    return shape(*specs, **attributes)


def _interpreted(decompose: Function, /, *arrays: Array, **attributes: Any) -> list[Array]:
    from .reference import ReferenceProgram

    program = ReferenceProgram(_traced(decompose, list(map(TensorSpec.of, arrays)), attributes))
    return list(program.run(dict(zip(program.inputs, arrays))).values())


def _through_device(name: str, /, *arrays: Array, **attributes: Any) -> list[Array]:
    from ..runtime.custom_calls import on_default_device

    return on_default_device(REGISTERED[name], arrays, json.dumps(attributes))
