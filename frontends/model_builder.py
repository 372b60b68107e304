"""Assembling a model's function, for every importer."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.interpreter import evaluate
from ..dialects.locations import node_location
from ..dialects.types import tensor_type
from ..support.dtypes import Array, TensorSpec
from ..support.errors import ModelError


class ModelBuilder(graph.GraphBuilder):
    """A graph builder that also keeps the inputs, and marks each op with its source node."""

    def __init__(self) -> None:
        self._body = Block()
        self._location: LocationAttr = UnknownLoc()
        self._names: dict[BlockArgument, str] = {}
        self._defaults: dict[BlockArgument, Array] = {}
        self._known: dict[SSAValue, Array] = {}
        builder = Builder(InsertPoint.at_end(self._body), operation_insertion_handler=[self._mark])
        super().__init__(builder, fold_weights=False)

    def enter_node(self, name: str) -> None:
        self._location = node_location(name)

    def input(self, name: str, spec: TensorSpec, default: Array | None = None) -> graph.Tensor:
        argument = self._body.insert_arg(tensor_type(spec), len(self._body.args))
        self._names[argument] = name
        if default is not None:
            self._defaults[argument] = default
        return self.tensor(argument)

    def value_of(self, tensor: graph.Tensor) -> Array:
        """Computes a tensor that decides a shape. An input it needs is fixed at its default."""
        pending = [tensor.value]
        while pending:
            value = pending[-1]
            if value in self._known:
                pending.pop()
            elif isinstance(value, BlockArgument):
                if value not in self._defaults:
                    raise ModelError(
                        "a shape or a setting depends on the values in input "
                        f"{self._names[value]!r}, but must be known at compile time"
                    )
                self._known[value] = self._defaults[value]
            elif isinstance(op := value.owner, Operation):
                missing = [operand for operand in op.operands if operand not in self._known]
                pending += missing
                if not missing:
                    operands = [self._known[operand] for operand in op.operands]
                    self._known.update(zip(op.results, evaluate(op, operands)))
        return self._known[tensor.value]

    def finish(self, outputs: Sequence[tuple[str, graph.Tensor]]) -> ModuleOp:
        fixed: dict[SSAValue, SSAValue] = {}
        for argument in [argument for argument in self._defaults if argument in self._known]:
            constant = graph.ConstantOp(self._defaults.pop(argument))
            Builder(InsertPoint.at_start(self._body)).insert(constant)
            argument.replace_all_uses_with(constant.result)
            self._body.erase_arg(argument)
            fixed[argument] = constant.result
        module = graph.model_module(
            self._body,
            [self._names[argument] for argument in self._body.args],
            [(name, fixed.get(tensor.value, tensor.value)) for name, tensor in outputs],
            {self._names[arg]: graph.FrozenArray(array) for arg, array in self._defaults.items()},
        )
        region_dce(module.body)
        return module

    def _mark(self, op: Operation) -> None:
        op.location = self._location
