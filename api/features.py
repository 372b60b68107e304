"""Which of a device's likely features really work: each has to compute a small problem."""

import dataclasses
from functools import cache

import numpy as np

from ..dialects import graph, host
from ..frontends.model_builder import ModelBuilder
from ..lowering.pipeline import form_regions
from ..lowering.region import regions
from ..lowering.schedules import Schedule
from ..lowering.schedules.gpu.tiles import LocalTile, MmaTile, WgmmaTile
from ..lowering.schedules.rows import Rows
from ..passes.joining import without_joined
from ..runtime.devices import Device
from ..support.device import DeviceDescription
from ..support.dtypes import DType, TensorSpec
from ..support.errors import DeviceError
from .building import built

_SIZE = 64
_STAGE_BYTES = 8192
_PROBES: dict[str, Schedule] = {
    "shuffle": Rows(width=2, threads=32, teams=1),
    "async_copy": LocalTile(32, 32, 32, 32, depth=16, stages=3),
    "mma": MmaTile(32, 32, 32, 32, depth=16, stages=3),
    "wgmma": WgmmaTile(64, 64, 64, 64, depth=16, stages=3),
}


@cache
@without_joined()
def described(device: Device) -> DeviceDescription:
    """The portable description, with all that the probes confirm."""
    found = device.description
    if "ptx" not in device.likely_features:  # the driver or the processor lists the others itself
        return dataclasses.replace(found, features=device.likely_features)
    for feature in filter(device.likely_features.__contains__, _PROBES):
        hoped = dataclasses.replace(found, features=(*(found.features or ("ptx",)), feature))
        found = hoped if _works(device, hoped, _PROBES[feature], _SIZE) else found
    if "mma" in found.features:  # the fences that it needs are older than those tensor cores
        found = dataclasses.replace(found, features=(*found.features, "resident"))
    if found.features and device.likely_local_memory > found.local_memory:
        stages = device.likely_local_memory // _STAGE_BYTES
        hoped = dataclasses.replace(found, local_memory=stages * _STAGE_BYTES)
        filling = LocalTile(32, 32, 32, 32, depth=32, stages=stages)
        found = hoped if _works(device, hoped, filling, 32 * stages) else found
    return found


def _works(device: Device, hoped: DeviceDescription, schedule: Schedule, depth: int) -> bool:
    b, dtype = ModelBuilder(), DType.FLOAT16
    dtype = dtype if isinstance(schedule, MmaTile | WgmmaTile) else DType.FLOAT32
    lhs, rhs = np.random.default_rng(0).integers(-2, 3, (2, _SIZE, depth)).astype(dtype.numpy)
    x = b.input("x", TensorSpec.of(lhs))
    if isinstance(schedule, Rows):
        y, expected = x.apply(graph.SoftmaxOp, 1), np.exp(lhs) / np.exp(lhs).sum(1, keepdims=True)
    else:
        y, expected = x @ b.constant(rhs.T), lhs.astype(np.float32) @ rhs.T
    module = b.finish([("y", y)])
    host.set_device(module, hoped)
    form_regions(module)
    regions(module)[0].dispatch.schedule = schedule.as_attribute()
    try:
        return np.allclose(built(module, device).run({"x": lhs})["y"], expected, 1e-4, 0)
    except DeviceError:
        return False
