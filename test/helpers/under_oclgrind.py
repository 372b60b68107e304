"""A pytest plug-in that lets Oclgrind 21.10 tell what is initialised, and sharpens its checks."""

from functools import cache

import numpy as np
import pyopencl as cl

from clave.dialects import kernel
from clave.lowering.opencl import spelling
from clave.runtime import execution, packing, scratch
from clave.runtime.blocks import Tenants
from clave.runtime.memory import allocate

_KEPT = []
_blocks_by_stage, _expression = execution.blocks_by_stage, spelling.expression
_enqueue_copy = cl.enqueue_copy
_COPY = """kernel void copy(global uchar *target, global const uchar *source, ulong offset) {
  target[offset + get_global_id(0)] = source[get_global_id(0)];
}"""


class KeptBuffer(cl.Buffer):
    """Oclgrind would mistake a new buffer for the freed one at its address."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        _KEPT.append(self)

    def release(self):
        pass


def outside_the_arena(manifest):
    """There, a tensor would have room to spare, and hold what the last one left."""
    if any(each.calls for each in manifest.kernels.values()):  # one argument stands for a block
        return _blocks_by_stage(manifest)
    return [
        [Tenants.of(manifest, [number]) for tenants in stage for number in tenants.numbers]
        for stage in _blocks_by_stage(manifest)
    ]


def fresh_buffers(self, sizes):
    """A block from the pool would have room to spare too, and hold what another run left."""
    return [allocate(self._device, size) for size in sizes]


def copy_by_kernel(queue, target, source, **options):
    """After a copy between buffers at an offset, Oclgrind takes all the target for undefined."""
    if not isinstance(source, cl.Buffer) or "dst_offset" not in options:
        return _enqueue_copy(queue, target, source, **options)
    copy, offset = _copy_kernel(queue.context), np.uint64(options["dst_offset"])
    return copy(queue, (options["byte_count"],), None, target, source, offset)


@cache  # a program's constants are buffers too, which must not be freed
def _copy_kernel(context):
    return cl.Kernel(cl.Program(context, _COPY).build(), "copy")


def lane_by_lane(op, operands):
    """Oclgrind loses track of the lanes in `v.s4567`, and crashes on `(int4)(pair, pair)`."""
    if not isinstance(op, kernel.ExtractOp | kernel.JoinOp) or _width(op.result) == 1:
        return _expression(op, operands)
    lanes = [x for operand in operands for x in spelling.lanes_in(operand, _width(op.operands[0]))]
    lanes = lanes[getattr(op, "start", 0) :][: _width(op.result)]
    return f"({spelling.type_name(kernel.lanes_of(op.result))})({', '.join(lanes)})"


def _width(value):
    return kernel.lanes_of(value).width


cl.Buffer, execution.blocks_by_stage = KeptBuffer, outside_the_arena
scratch.Scratch.buffers = fresh_buffers
packing.SLOT_BYTES = -1  # in a pack, too, a tensor would have room to spare
cl.enqueue_copy, spelling.expression = copy_by_kernel, lane_by_lane
execution.lend = lambda device, array: None  # it takes the host's own memory for undefined
