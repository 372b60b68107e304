"""Which of a device's likely features really work: each has to compute a small problem."""

import dataclasses
from functools import cache

import numpy as np

from ..dialects import graph, host
from ..frontends.model_builder import ModelBuilder
from ..lowering.pipeline import form_regions
from ..lowering.region import regions
from ..lowering.schedules import Schedule
from ..lowering.schedules.gpu.attention import LocalAttention
from ..lowering.schedules.gpu.tiles import LocalTile, MmaTile, RowMmaTile, WgmmaTile
from ..lowering.schedules.rows import Rows
from ..passes.joining import without_joined
from ..runtime.devices import Device
from ..support.device import BYTE_DOTS, DeviceDescription
from ..support.dtypes import DType, TensorSpec
from ..support.errors import DeviceError
from .executables import built
from .reference import ReferenceProgram

_SIZE = 64
_STAGE_BYTES = 8192
_PROBES: dict[str, Schedule] = {
    "shuffle": Rows(width=2, threads=32, teams=1),
    "async_copy": LocalTile(32, 32, 32, 32, depth=16, stages=3),
    "mma": MmaTile(32, 32, 32, 32, depth=16, stages=3),
    "wgmma": WgmmaTile(64, 64, 64, 64, depth=16, stages=3),
    **dict.fromkeys(BYTE_DOTS, LocalTile(32, 32, 32, 32, depth=32, stages=2)),
    **dict.fromkeys(["wmma", "dpas"], RowMmaTile(32, 64, 32, 32, depth=32, stages=2)),
    **dict.fromkeys(
        ["khr_shuffle", "intel_shuffle", "amd_shuffle"], LocalAttention(rows=8, teams=4, keys=16)
    ),
}


@cache
@without_joined()
def described(device: Device) -> DeviceDescription:
    """The portable description, with all that the probes confirm."""
    found, likely = device.description, device.likely_features
    if not any(map(_PROBES.__contains__, likely)):
        features = tuple(name for name in likely if _works_on_a_cpu(device, name))
        return dataclasses.replace(found, features=features)
    basis = ("ptx",) if "ptx" in likely else ()
    for feature in filter(_PROBES.__contains__, likely):
        hoped = dataclasses.replace(found, features=(*(found.features or basis), feature))
        are_bytes = feature in BYTE_DOTS
        found = hoped if _works(device, hoped, _PROBES[feature], _SIZE, are_bytes) else found
    if "mma" in found.features:  # the fences that it needs are older than those tensor cores
        found = dataclasses.replace(found, features=(*found.features, "resident"))
    if found.features and device.likely_local_memory > found.local_memory:
        stages = device.likely_local_memory // _STAGE_BYTES
        hoped = dataclasses.replace(found, local_memory=stages * _STAGE_BYTES)
        filling = LocalTile(32, 32, 32, 32, depth=32, stages=stages)
        found = hoped if _works(device, hoped, filling, 32 * stages) else found
    return found


def _works_on_a_cpu(device: Device, feature: str) -> bool:
    """A processor lists its own features, but a driver's assembler may not know the newer ones."""
    if feature not in ("avx_vnni", "neon_dot", "neon_i8mm"):
        return True
    basis = ["x86"] if feature == "avx_vnni" else []
    hoped = dataclasses.replace(device.description, features=(*basis, feature))
    return _works(device, hoped, None, _SIZE, are_bytes=True)


def _works(
    device: Device,
    hoped: DeviceDescription,
    schedule: Schedule | None,
    depth: int,
    are_bytes: bool = False,
) -> bool:
    """Its operands are small integers, so that products are exact in every type."""
    is_half = isinstance(schedule, MmaTile | RowMmaTile | WgmmaTile)
    dtype = DType.UINT8 if are_bytes else DType.FLOAT16 if is_half else DType.FLOAT32
    numbers, weights = np.random.default_rng(0).integers(-2, 3, (2, _SIZE, depth))
    b, lhs = ModelBuilder(), numbers.astype(dtype.numpy)
    x = b.input("x", TensorSpec.of(lhs))
    if isinstance(schedule, Rows):
        y = x.apply(graph.SoftmaxOp, 1)
    elif isinstance(schedule, LocalAttention):
        y = x.apply(graph.AttentionOp, b.constant(weights, dtype).value, abs(x).value, scale=0.1)
    else:
        rhs = b.constant(weights.T, DType.INT8 if are_bytes else dtype)
        y = x.apply(graph.DotOp, rhs.value, integer=are_bytes)
    module = b.finish([("y", y)])
    expected = ReferenceProgram(module.clone()).run({"x": lhs})["y"]
    host.set_device(module, hoped)
    form_regions(module)
    regions(module)[-1].dispatch.schedule = schedule and schedule.as_attribute()
    try:
        return np.allclose(built(module, device).run({"x": lhs})["y"], expected, 1e-4, 0)
    except DeviceError:
        return False
