"""How much a kernel computes and moves, for profiles. Open sizes count as typical."""

import math

from xdsl.dialects.builtin import IntegerAttr, StringAttr
from xdsl.ir import Attribute, SSAValue

from ..dialects import graph, kernel
from ..support.dtypes import DType
from ..support.manifest import Work
from ..support.sizes import typical
from .cliffs import cliff_of
from .codegen.region_kernel import RegionKernel, Slot
from .region import Region
from .schedules.contraction import contraction_of

ROW_OPERATIONS = 5
"""For each element of a softmax or a norm."""


def work_attributes(k: RegionKernel) -> dict[str, Attribute]:
    """The region's arithmetic counts for its main kernel. Any other only prepares for that."""
    region = k.region
    is_main, schedule = k.name == region.title, region.dispatch.schedule
    moved = sum(_bytes_moved(region, slot) for slot in k.arguments)
    notes = {"unit": _unit(k), "cliff": cliff_of(k) if is_main else ""}
    return {
        **{name: StringAttr(note) for name, note in notes.items() if note},
        "kind": StringAttr(_kind(region) if is_main else k.name),
        "schedule": StringAttr(str(schedule.data) if schedule else ""),
        "operations": IntegerAttr(
            min(typical(operations_of(region)), 2**63 - 1) if is_main else 0, 64
        ),
        "bytes": IntegerAttr(moved, 64),
    }


def work_of(function: kernel.FuncOp) -> Work:
    """Reads what `work_attributes` gave. A hand-written kernel may have none."""
    match [function.attributes.get(name) for name in ("kind", "schedule", "operations", "bytes")]:
        case [
            StringAttr(data=kind),
            StringAttr(data=schedule),
            IntegerAttr() as done,
            IntegerAttr() as moved,
        ]:
            notes = ((name, function.attributes.get(name)) for name in ("unit", "cliff"))
            given = {name: note.data for name, note in notes if isinstance(note, StringAttr)}
            return Work(kind, schedule, done.value.data, moved.value.data, **given)
        case _:
            return Work()


def _unit(k: RegionKernel) -> str:
    """Nothing, for plain multiply-adds."""
    for op in k.body.walk():
        if isinstance(op, kernel.MultiplyOp):
            return f"matrix {'tf32' if op.dtype is DType.FLOAT32 else op.dtype}"
        if isinstance(op, kernel.DotOp):
            return f"dot {'bf16' if op.kind == 'bf16' else 'ui8'}"
    return ""


def _kind(region: Region) -> str:
    if region.anchor:
        return region.anchor.name.removeprefix("graph.")
    return "gather" if region.indexed_ops else "copy" if region.title == "copy" else "elementwise"


def operations_of(region: Region) -> int:
    """A multiplication and an addition are two, and any other function of an element is one."""
    around = sum(op.spec.size for op in region.ops if isinstance(op, graph.ElementwiseOp))
    around += sum(2 * op.spec.size * contraction_of(op).k for op in region.producers)
    match anchor := region.anchor:
        case None | graph.AppendOp():
            return around
        case graph.DotOp() | graph.ConvOp():
            return around + 2 * anchor.spec.size * contraction_of(anchor).k
        case graph.WinogradConvOp():
            return around + 2 * math.prod(anchor.patches) * graph.spec_of(anchor.weights).size
        case graph.AttentionOp():
            *_, keys, depth = graph.shape_of(anchor.key)
            scores = anchor.spec.size // (width := anchor.spec.shape[-1]) * keys
            return around + scores * (2 * (depth + width) + ROW_OPERATIONS)
        case graph.PoolOp():
            return around + anchor.spec.size * math.prod(anchor.window_shape)
        case _:
            each = ROW_OPERATIONS if isinstance(anchor, graph.RowOp | graph.GroupNormOp) else 1
            return around + each * graph.spec_of((*anchor.operands, anchor.result)[0]).size


def _bytes_moved(region: Region, slot: Slot) -> int:
    dispatch = region.dispatch
    if slot.role == "input":
        return slot.spec.dtype.itemsize * _elements_read(dispatch.body.block.args[slot.position])
    written = graph.spec_of(dispatch.results[slot.position]) if slot.role == "output" else slot.spec
    return typical(written.nbytes)


def _elements_read(value: SSAValue) -> int:
    """Each counts once. A slice or a gather may leave most of its operand alone."""
    size, read = typical(graph.spec_of(value).size), 0
    for use in value.uses:
        op = use.operation
        picks = isinstance(op, graph.ViewOp | graph.GatherOp) and use.index == 0
        read += _elements_read(op.results[0]) if picks else size
    return min(size, read)
