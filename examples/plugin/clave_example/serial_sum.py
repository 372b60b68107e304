"""A schedule for one of Clave's own ops, which competes with Clave's."""

from dataclasses import dataclass

from clave import DType, extend
from clave.dialects import graph

LONGEST_ROW = 8


@dataclass(frozen=True)
class SerialSum(extend.Schedule):
    """A work-item adds up a whole row, which suits short ones."""

    name = "serial_sum"
    unroll: int = 0

    @classmethod
    def accepts(cls, region: extend.Region) -> bool:
        op = region.anchor
        is_sum = isinstance(op, graph.ReduceOp) and op.kind == "add"
        return is_sum and op.axes == (op.spec.rank,) and op.spec.dtype is DType.FLOAT32

    @classmethod
    def propose(cls, region: extend.Region, device: extend.DeviceDescription) -> "SerialSum | None":
        length = graph.shape_of(region.anchor.input)[-1]
        return cls() if extend.typical(length) <= LONGEST_ROW else None

    def alternatives(self, region: extend.Region, device: extend.DeviceDescription) -> list:
        return [] if region.is_open else [SerialSum(unroll=1)]

    def emit(self, launches: extend.Launches) -> None:
        x = launches.region.anchor.input
        *rows, length = graph.shape_of(x)
        with launches.kernel() as k, extend.each_position(k, launches.device, rows) as row:
            total = k.tile("total", k.constant(0, DType.FLOAT32))
            with k.loop(length, unroll=bool(self.unroll)) as column:
                total.assign(total.value + k.load(x, (*row, column)))
            k.store(row, total.value)
