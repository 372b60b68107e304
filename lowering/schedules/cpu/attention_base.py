"""What a CPU's schedules for attention have in common."""

from abc import abstractmethod

from ....dialects import graph
from ....support.device import DeviceDescription
from ...region import Region
from ..attention_runs import is_float32_with_fixed_heads
from ..base import Schedule


class CpuAttention(Schedule):
    @staticmethod
    @abstractmethod
    def suits(op: graph.AttentionOp, device: DeviceDescription) -> bool:
        """Whether it would be fast there."""

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        return isinstance(op, graph.AttentionOp) and cls.suits(op, device)

    @classmethod
    def accepts(cls, region: Region) -> bool:
        op = region.anchor
        return isinstance(op, graph.AttentionOp) and is_float32_with_fixed_heads(op)
