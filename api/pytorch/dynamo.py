"""`torch.compile(model, backend="clave")`, for inference.

Dynamo hands over a graph that takes the weights as inputs. They become constants here, so a graph
is compiled again when it is called with other weights, or with ones that were changed in place.
"""

import copy
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from ...runtime.compiled import CompiledProgram
from ...support.dtypes import Array, DType
from ...support.sizes.matching import SizeMismatchError
from .exporting import from_torch, import_torch

_STATIC = "_dynamo_static_input_type"
MOST_PROGRAMS = 256
"""For one graph. The layers of a model may share it, each with weights of its own."""


def backend(
    graph: Any,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Sequence[Any]]:
    """`options` go to `Program.compile`, and the mode `"max-autotune"` tunes."""
    tuning = {"tune": True} if (mode or "").startswith("max-autotune") else {}
    graph, held = _with_weights_as_inputs(graph)
    compiled = _CompiledGraph(graph, [*held, *example_inputs], tuning | dict(options or {}))
    return lambda *inputs: compiled(*held, *inputs)


def _with_weights_as_inputs(module: Any) -> tuple[Any, list[Any]]:
    """Under Inductor's setting `freezing`, the graph holds its weights. They become inputs."""
    torch, graph = import_torch(), copy.deepcopy(module.graph)  # Dynamo goes on using its own
    held: list[Any] = []
    for node in graph.find_nodes(op="get_attr"):
        if torch.is_tensor(value := attrgetter(node.target)(module)):
            with graph.inserting_before(next(iter(graph.nodes))):
                given = graph.placeholder(f"held{len(held)}")
            given.meta = {"example_value": value, "tensor_dict": {_STATIC: True}}
            node.replace_all_uses_with(given)
            graph.erase_node(node)
            held.insert(0, value)
    return torch.fx.GraphModule(module, graph) if held else module, held


@dataclass(frozen=True)
class _Entry:
    compiled: CompiledProgram
    constants: Sequence[Any]
    """Kept, so that no other tensor gets the address of one."""
    identities: Hashable


class _CompiledGraph:
    def __init__(self, graph: Any, examples: Sequence[Any], options: Mapping[str, Any]) -> None:
        self._torch, self._graph, self._options = import_torch(), graph, options
        inputs = graph.graph.find_nodes(op="placeholder")
        self._traced = [node.meta["example_value"] for node in inputs]
        is_tensor = self._torch.is_tensor
        tensors = [n for n, x in enumerate(examples) if is_tensor(x)]
        self._fed = [n for n in tensors if not self._is_weight(examples[n], inputs[n])]
        axes = {
            str(size): (n, axis)
            for n in self._fed
            for axis, size in enumerate(self._traced[n].shape)
            if isinstance(size, self._torch.SymInt)
        }
        self._sizes = {
            n: axes[str(x)]
            for n, x in enumerate(self._traced)
            if n not in tensors and str(x) in axes
        }
        """For each input that is the size of an axis: that tensor's position, and the axis."""
        self._constants = [n for n in range(len(inputs)) if n not in {*self._fed, *self._sizes}]
        (results,) = graph.graph.output_node().args
        self._results = [node and node.meta["example_value"] for node in results]
        self._entries: dict[Hashable, _Entry] = {}
        self._compiling = threading.Lock()

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        key = _identities(inputs[n] for n in self._constants)
        arrays = [self._array(inputs[n]) for n in self._fed]
        try:
            outputs = self._run(key, inputs, arrays, is_open=True)
        except SizeMismatchError:  # the exporter or the importer has narrowed a size
            outputs = self._run((key, *(x.shape for x in arrays)), inputs, arrays, is_open=False)
        remaining = iter(outputs.values())
        return [None if x is None else self._result(next(remaining), x) for x in self._results]

    def _run(
        self, key: Hashable, inputs: Sequence[Any], arrays: Sequence[Array], is_open: bool
    ) -> dict[str, Array]:
        with self._compiling:
            if (entry := self._entries.get(key)) is None:
                self._forget_outdated()
                entry = self._entries[key] = self._compile(inputs, is_open)
        return entry.compiled.run(dict(zip(entry.compiled.inputs, arrays)))

    def _compile(self, inputs: Sequence[Any], is_open: bool) -> _Entry:
        torch, fed, sizes, graph = self._torch, self._fed, self._sizes, self._graph
        constants = {n: inputs[n] for n in self._constants}

        def forward(module: Any, *tensors: Any) -> list[Any]:
            given = {n: getattr(module, f"weight{n}", x) for n, x in constants.items()}
            given |= dict(zip(fed, tensors))
            given |= {n: given[tensor].shape[axis] for n, (tensor, axis) in sizes.items()}
            return [x for x in graph(*(given[n] for n in sorted(given))) if x is not None]

        module = type("CompiledGraph", (torch.nn.Module,), {"forward": forward})()
        module.graph = graph
        for n, x in constants.items():
            if torch.is_tensor(x):
                module.register_buffer(f"weight{n}", x.detach())
        shapes = tuple(self._open_axes(self._traced[n]) for n in fed)
        examples = tuple(inputs[n].detach() for n in fed)
        program = from_torch(module, examples, (shapes,) if is_open and any(shapes) else None)
        held = list(constants.values())
        return _Entry(program.compile(**self._options), held, _identities(held))

    def _forget_outdated(self) -> None:
        """Those whose weights have changed since, and the oldest if there are too many."""
        for key, entry in list(self._entries.items()):
            is_changed = _identities(entry.constants) != entry.identities
            if is_changed or len(self._entries) >= MOST_PROGRAMS:
                del self._entries[key]

    def _is_weight(self, tensor: Any, node: Any) -> bool:
        """A parameter, or a buffer, whose address Dynamo takes to be static."""
        marks = node.meta.get("tensor_dict", {})
        return isinstance(tensor, self._torch.nn.Parameter) or _STATIC in marks

    def _open_axes(self, traced: Any) -> dict[int, Any]:
        symbolic = (
            n for n, size in enumerate(traced.shape) if isinstance(size, self._torch.SymInt)
        )
        return dict.fromkeys(symbolic, self._torch.export.Dim.AUTO)

    def _array(self, tensor: Any) -> Array:
        tensor = tensor.detach().cpu()
        if tensor.dtype is self._torch.bfloat16:  # which PyTorch does not hand to NumPy
            return tensor.view(self._torch.int16).numpy().view(DType.BFLOAT16.numpy)
        return tensor.numpy()

    def _result(self, array: Array, traced: Any) -> Any:
        if not self._torch.is_tensor(traced):
            return array.item()
        bits = array.view(np.int16) if traced.dtype is self._torch.bfloat16 else array
        return self._torch.from_numpy(bits).view(traced.dtype).to(traced.device)


def _identities(values: Iterable[Any]) -> Hashable:
    """A tensor's version counts its changes in place, unless it was made in inference mode."""
    return tuple(
        (x.data_ptr(), 0 if x.is_inference() else x._version) if hasattr(x, "data_ptr") else x
        for x in values
    )
