"""The `pack-weights` pass."""

import dataclasses
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph, host
from ..dialects.graph.deferred import SMALLEST_DEFERRED, DeferredArray
from ..dialects.graph.folding import detached
from ..dialects.interpreter import interpret
from ..dialects.locations import describe
from ..support.dtypes import Array, DType
from ..support.errors import IRError
from .region import regions, view_chain
from .schedules import PackingSchedule, schedule_of
from .schedules.base import Packing

_Made = dict[Hashable, graph.FrozenArray]
"""Packed arrays, by their source and the ops that make them."""
PIECE = 65536
"""Weights that are compared at a time. The first usually tell."""


@dataclass(frozen=True)
class PackWeights(ModulePass):
    """Stores constant weights in the layout that their schedule reads.

    The region gets the views that undo the packing, so it still means the same. Regions that read
    a constant in the same layout share one array, even across functions. Where a schedule gains by
    it, float32 weights that a half type holds exactly are stored in that type. Most exported
    language models have such weights, since they were trained in one.
    """

    name = "pack-weights"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        dispatches: list[host.DispatchOp] = []
        made: _Made = {}
        for region in regions(op):
            schedule = schedule_of(region)
            if not isinstance(schedule, PackingSchedule) or schedule.packed:
                continue
            if packings := schedule.packings(region):
                for layer, packing in packings:
                    _pack(region.dispatch, layer, packing, schedule.reads_halves(region), made)
                region.dispatch.schedule = dataclasses.replace(schedule, packed=1).as_attribute()
                dispatches.append(region.dispatch)
        region_dce(op.body)
        for dispatch in dispatches:
            _drop_unused_inputs(dispatch)
        region_dce(op.body)


def _pack(
    dispatch: host.DispatchOp, layer: Operation, packing: Packing, narrows: bool, made: _Made
) -> None:
    chain = view_chain(layer.operands[1])
    source = chain and dispatch.inputs[chain[0].index].owner
    if chain is None or not isinstance(source, graph.ConstantOp):
        raise IRError(f"{describe(layer)} has no constant weights to pack")
    views = chain[1]

    recipe = Block(arg_types=[layer.operands[1].type])
    b = graph.GraphBuilder(Builder(InsertPoint.at_end(recipe)))
    weights = b.tensor(recipe.args[0])
    if narrows and (half := _exact_half_type(source.value.data)):
        weights = weights.cast(half)
    recipe.add_op(host.YieldOp([packing(weights).value]))
    key = source.value, *map(_meaning, (*views, *recipe.ops))
    if key not in made:
        made[key] = _packed(source.value.data, views, recipe)
    packed = graph.ConstantOp(made[key])
    packed.location = source.location
    Builder(InsertPoint.before(dispatch)).insert(packed)
    dispatch.operands = [*dispatch.inputs, packed.result]

    body = dispatch.body.block
    b = graph.GraphBuilder(Builder(InsertPoint.before(layer)))
    unpacked = b.tensor(body.insert_arg(packed.result.type, len(body.args)))
    for step in reversed(recipe.ops):
        unpacked = _undo(step, unpacked)
    layer.operands[1] = unpacked.value


def _exact_half_type(weights: graph.FrozenArray) -> DType | None:
    if weights.spec.dtype is not DType.FLOAT32 or weights.spec.nbytes < SMALLEST_DEFERRED:
        return None
    array = weights.array.ravel("K")
    with np.errstate(over="ignore"):
        for half in DType.BFLOAT16, DType.FLOAT16:
            pieces = (array[start : start + PIECE] for start in range(0, array.size, PIECE))
            if all((x.astype(half.numpy).astype(np.float32) == x).all() for x in pieces):
                return half
    return None


def _meaning(op: Operation) -> Hashable:
    return op.name, tuple(op.properties.items()), tuple(op.result_types)


def _packed(
    source: graph.FrozenArray, views: Sequence[graph.ViewOp], recipe: Block
) -> graph.FrozenArray:
    """A large array waits for its reader, so that the module does not hold the weights twice."""
    steps = list(map(detached, views))

    def compute() -> Array:
        weights = source.array
        for view in steps:
            weights = view.evaluate(weights)
        return interpret(recipe, [weights])[0].copy()

    spec = graph.spec_of(cast(Operation, recipe.last_op).operands[0])
    keeps_all = not source.is_splat and graph.spec_of(recipe.args[0]).size == source.spec.size
    is_deferred = keeps_all and spec.nbytes >= SMALLEST_DEFERRED
    return DeferredArray(spec, compute) if is_deferred else graph.FrozenArray(compute())


def _undo(step: Operation, x: graph.Tensor) -> graph.Tensor:
    match step:
        case graph.ReshapeOp():
            return x.reshape(graph.shape_of(step.input))
        case graph.TransposeOp():
            return x.transpose(graph.inverse_permutation(step.permutation))
        case graph.CastOp():
            return x.cast(graph.dtype_of(step.operands[0]))
        case graph.PadOp():
            return x.pad([(-low, -high) for low, high in step.widths])
        case graph.ConstantOp() | host.YieldOp():
            return x
        case _:
            raise IRError(f"weights cannot be packed with {describe(step)}, which has no inverse")


def _drop_unused_inputs(dispatch: host.DispatchOp) -> None:
    body = dispatch.body.block
    dispatch.operands = [value for value, arg in zip(dispatch.inputs, body.args) if arg.uses]
    for argument in reversed(body.args):
        if not argument.uses:
            body.erase_arg(argument)
