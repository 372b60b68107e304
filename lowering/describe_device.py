"""The `describe-device` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import host
from ..support.device import NAMED_DEVICES
from ..support.errors import InputError


@dataclass(frozen=True)
class DescribeDevice(ModulePass):
    """Says which device to lower for: `like=gpu`, `h100`, `a100`, `radeon-780m`, `radeon-7900`,
    `mi210`, `iris-xe`, `arc-a770`, `mali-g52`, `adreno-630`, `avx512`, `zen4`, `avx2`, `zen3`,
    `alder-lake`, `neon` or `cortex-a76`."""

    name = "describe-device"
    like: str = "gpu"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if (device := NAMED_DEVICES.get(self.like.lower())) is None:
            raise InputError(f"there is no device {self.like!r}; choose {', '.join(NAMED_DEVICES)}")
        host.set_device(op, device)
