"""The host dialect: which work goes to the device, in what order, and on which buffers."""

from xdsl.ir import Dialect

from ..definition import defined_ops
from .attributes import (
    DeviceAttr,
    ScheduleAttr,
    ScheduleChoice,
    asked_worker_size,
    device_of,
    extents_of,
    is_resident,
    only_if,
    resident_if,
    set_device,
    set_extents,
    set_only_if,
    set_resident,
    target_device,
)
from .buffers import (
    AllocOp,
    CacheOp,
    CallOp,
    DownloadOp,
    LaunchOp,
    PlaceOp,
    ReadSizeOp,
    StatusOp,
    UploadOp,
)
from .control import AppendOp, ChainOp, ClearOp, CopyOp, IfOp, WhileOp
from .dispatch import DispatchOp, JoinOp, YieldOp

Host = Dialect(
    "host", [ChainOp, DispatchOp, IfOp, WhileOp, *defined_ops("host")], [DeviceAttr, ScheduleAttr]
)

__all__ = [
    "AllocOp",
    "AppendOp",
    "CacheOp",
    "CallOp",
    "ChainOp",
    "ClearOp",
    "CopyOp",
    "DeviceAttr",
    "DispatchOp",
    "DownloadOp",
    "Host",
    "IfOp",
    "JoinOp",
    "LaunchOp",
    "PlaceOp",
    "ReadSizeOp",
    "ScheduleAttr",
    "ScheduleChoice",
    "StatusOp",
    "UploadOp",
    "WhileOp",
    "YieldOp",
    "asked_worker_size",
    "device_of",
    "extents_of",
    "is_resident",
    "only_if",
    "resident_if",
    "set_device",
    "set_extents",
    "set_only_if",
    "set_resident",
    "target_device",
]
