"""Assembling a model's function, for every importer."""

from collections import Counter
from collections.abc import Container, Sequence
from contextlib import AbstractContextManager
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.interpreter import evaluate
from ..dialects.locations import node_location
from ..dialects.types import spec_of, tensor_type
from ..support.dtypes import Array, DType, TensorSpec
from ..support.errors import ModelError
from ..support.limits import checked_folding, checked_nodes
from ..support.sizes import LARGEST, OpenSizeError, Size, Symbol, highest, is_open, symbols_of
from ..support.sizes.matching import is_solvable
from .assumptions import Assumptions
from .shape_reader import ShapeReader

TYPICAL_COUNT = 128
"""What kernels are chosen for, where a size depends on data."""


class UndecidedError(Exception):
    """A size depends on a value that only a run can give."""

    def __init__(self, value: SSAValue, node: str, held: Sequence[SSAValue]) -> None:
        self.value, self.node = value, node
        self.held = held
        """The values that the importer still holds, and so may use again."""


class VariesError(Exception):
    """A size depends on data inside a branch or a loop, which therefore cannot be a region."""


class ModelBuilder(graph.GraphBuilder):
    """A graph builder that also keeps the inputs, and marks each op with its source node.

    `answers` are the values that earlier runs have found for `value_of`, in the order of asking.
    With `assumptions`, sizes may be open.
    """

    def __init__(
        self, answers: Sequence[Array] = (), assumptions: Assumptions | None = None
    ) -> None:
        self.body, self.assumptions = Block(), assumptions
        self._shapes, self._size_names = ShapeReader(self.body), Counter[str]()
        self.names: dict[BlockArgument, str] = {}
        self.has_whole_caches = False
        """See `ImportOptions.whole_caches`."""
        self.node, self._count = "", 0
        self._location: LocationAttr = UnknownLoc()
        self._defaults: dict[SSAValue, Array] = {}
        self._known: dict[SSAValue, Array] = {}
        self._symbols: dict[SSAValue, tuple[Symbol, ...]] = {}
        """For each value that depends on open sizes, their symbols."""
        self._answers = iter(answers)
        self._held: WeakValueDictionary[int, graph.Tensor] = WeakValueDictionary()
        builder = Builder(InsertPoint.at_end(self.body), operation_insertion_handler=[self._mark])
        super().__init__(builder, fold_weights=False)

    @property
    def optional_inputs(self) -> list[str]:
        return [name for x, name in self.names.items() if x in self._defaults]

    def enter_node(self, name: str) -> None:
        self.node, self._location = name, node_location(name)

    def outermost(self) -> AbstractContextManager[None]:
        """Inserts outside any region, where all that follows can see it."""
        return self.inside(self.body)

    def tensor(self, value: SSAValue) -> graph.Tensor:
        tensor = super().tensor(value)
        self._held[id(tensor)] = tensor
        return tensor

    def input(self, name: str, spec: TensorSpec, default: Array | None = None) -> graph.Tensor:
        try:
            argument = self.body.insert_arg(tensor_type(spec), len(self.body.args))
        except ModelError as error:
            raise ModelError(f"input {name!r}: {error}") from None
        self.names[argument] = name
        if default is not None:
            self._defaults[argument] = default
        return self.tensor(argument)

    def is_known(self, tensor: graph.Tensor) -> bool:
        """Whether `value_of` needs neither a run nor an input's default."""
        return tensor.value not in self._symbols and not self._sources(tensor.value)

    def sizes_of(self, tensor: graph.Tensor, most: Size = LARGEST) -> list[Size]:
        """Like `value_of`, for integers that may stay open. They are in row-major order.

        One that depends on data becomes a symbol, which each run checks to be from 0 to `most`.
        """
        if self.assumptions is not None and not self.is_known(tensor):
            if (sizes := self._shapes.derived(tensor.value)) is not None:
                return sizes
            has_symbols = tensor.value in self._symbols
            varies = has_symbols or not self._sources(tensor.value) <= self._defaults.keys()
            if varies and tensor.dtype.is_integer:
                bind = partial(self._bind, self.assumptions, highest(most))
                return [
                    self._shapes.element(tensor.value, n, bind) for n in range(tensor.spec.size)
                ]
        return _as_integers(self.value_of(tensor))

    def integers_of(self, tensor: graph.Tensor) -> list[Size]:
        """Like `sizes_of`, for integers that may be negative, and so cannot depend on data."""
        sizes = self._shapes.derived(tensor.value) if tensor.value in self._symbols else None
        return _as_integers(self.value_of(tensor)) if sizes is None else sizes

    def value_of(self, tensor: graph.Tensor) -> Array:
        """Computes a tensor that decides a shape. An input it needs is fixed at its default."""
        value, sources = tensor.value, self._sources(tensor.value)
        if sources <= self._defaults.keys():
            if value in self._symbols:
                derived = self._shapes.derived(value)
                if derived is None or is_open(derived):
                    symbols = symbols_of(derived) if derived else self._symbols[value]
                    raise OpenSizeError("it needs their values", sum(x.size for x in symbols))
                return np.array(derived, tensor.dtype.numpy).reshape(tensor.shape)
            self._known |= {source: self._defaults[source] for source in sources}
            array = self._compute(value)
            checked_folding(array.size)
            return array
        self._require_outermost(value)
        if (answer := next(self._answers, None)) is None:
            raise UndecidedError(value, self.node, [x.value for x in self._held.values()])
        self._known[value] = answer
        return answer

    def finish(self, outputs: Sequence[tuple[str, graph.Tensor]]) -> ModuleOp:
        defaults = {x: array for x, array in self._defaults.items() if x not in self._known}
        fixed: dict[SSAValue, SSAValue] = {}
        for argument in self.body.args:
            if argument in self._defaults and argument not in defaults:
                constant = graph.ConstantOp(self._defaults[argument])
                Builder(InsertPoint.at_start(self.body)).insert(constant)
                argument.replace_all_uses_with(constant.result)
                self.body.erase_arg(argument)
                fixed[argument] = constant.result
        module = graph.model_module(
            self.body,
            [self.names[argument] for argument in self.body.args],
            [(name, fixed.get(tensor.value, tensor.value)) for name, tensor in outputs],
            {
                name: graph.FrozenArray(defaults[x])
                for x, name in self.names.items()
                if x in defaults
            },
        )
        region_dce(module.body)
        return module

    def _bind(self, assumptions: Assumptions, most: int, value: SSAValue, position: int) -> Size:
        self._require_outermost(value)
        self._size_names[self.node] += 1
        name = f"{self.node}:{self._size_names[self.node]}"
        size = assumptions.computed(Symbol(name, 0, min(most, LARGEST), TYPICAL_COUNT))
        with self.outermost():
            count = self.tensor(value).reshape([-1]).take(0, position).cast(DType.INT64).value
            # What has been assumed of the symbol is then checked, as in `min(name, limit)`.
            own = [x.size for x in symbols_of([size]) if x.name == name and not is_solvable(size)]
            for each in *own, size:
                self.insert_all(graph.BindOp(count, each))
        return size

    def _require_outermost(self, value: SSAValue) -> None:
        owner = value.owner
        if (owner if isinstance(owner, Block) else owner.parent) is not self.body:
            raise VariesError

    def _sources(self, value: SSAValue) -> set[SSAValue]:
        """The inputs of the function, or of a region, on which an unknown value depends."""
        return {x for x in cone([value], self._known.keys()) if isinstance(x, BlockArgument)}

    def _compute(self, value: SSAValue) -> Array:
        pending = [value]
        while pending:
            op = pending[-1].owner
            if pending[-1] in self._known or isinstance(op, Block):
                pending.pop()
            elif missing := [operand for operand in op.operands if operand not in self._known]:
                pending += missing
            else:
                for result in (x for inner in op.walk() for x in inner.results):
                    checked_folding(0 if graph.is_constant(result) else spec_of(result).size)
                operands = [self._known[operand] for operand in op.operands]
                self._known.update(zip(op.results, evaluate(op, operands)))
        return self._known[value]

    def _mark(self, op: Operation) -> None:
        op.location, self._count = self._location, checked_nodes(self._count + 1)
        if self.assumptions is not None:
            own = symbols_of(size for inner in op.walk() for size in graph.open_sizes_of(inner))
            inherited = (symbol for x in op.operands for symbol in self._symbols.get(x, ()))
            if symbols := tuple(dict.fromkeys((*own, *inherited))):
                self._symbols.update(dict.fromkeys(op.results, symbols))


def cone(values: Sequence[SSAValue], given: Container[SSAValue]) -> set[SSAValue]:
    """All that must be computed or supplied on the way to `values`, apart from what is given."""
    found: set[SSAValue] = set()
    pending = list(values)
    while pending:
        if (value := pending.pop()) not in found and value not in given:
            found.add(value)
            if isinstance(op := value.owner, Operation):
                found.update(op.results)
                pending += op.operands
    return found


def _as_integers(values: Array) -> list[Size]:
    """Some operators take their sizes as floats."""
    if DType.of(values.dtype).is_float and not np.isfinite(values).all():
        raise ModelError("a size should be finite")
    return [int(value) for value in values.flat]
