"""The host dialect: which work goes to the device, in what order, and on which buffers."""

from xdsl.ir import Dialect

from ..definition import defined_ops
from .attributes import DeviceAttr, ScheduleAttr, ScheduleChoice, device_of, set_device
from .buffers import AllocOp, DownloadOp, LaunchOp, PlaceOp, StatusOp, UploadOp
from .dispatch import DispatchOp, YieldOp

Host = Dialect("host", [DispatchOp, *defined_ops("host")], [DeviceAttr, ScheduleAttr])

__all__ = [
    "AllocOp",
    "DeviceAttr",
    "DispatchOp",
    "DownloadOp",
    "Host",
    "LaunchOp",
    "PlaceOp",
    "ScheduleAttr",
    "ScheduleChoice",
    "StatusOp",
    "UploadOp",
    "YieldOp",
    "device_of",
    "set_device",
]
