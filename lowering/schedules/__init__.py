"""Schedules: the ways in which a dispatch region becomes kernels."""

import dataclasses
from typing import TypeVar

from ...dialects import host
from ...dialects.locations import describe
from ...support import plugins
from ...support.errors import InputError, IRError
from ..region import Region
from .append import Append
from .base import Launches, PackingSchedule, Schedule
from .cpu.attention import RegisterAttention
from .cpu.line_buffered import LineBuffered
from .cpu.packed_dot import PackedDot
from .cpu.register_tile import RegisterTile
from .cpu.split_attention import SplitAttention
from .cpu.suppression import Suppression
from .cpu.winograd import Winograd
from .depthwise import Depthwise
from .gpu.attention import LocalAttention, MmaAttention, WgmmaAttention
from .gpu.direct_tile import DirectTile
from .gpu.group_norm import GroupNorm
from .gpu.matvec import MatVec
from .gpu.one_query import OneQuery
from .gpu.tiles import LocalTile, MmaTile, RowMmaTile, WgmmaTile
from .merge_sort import MergeSort
from .pointwise import Naive, Vectorized
from .reduction import Reduction
from .rows import Rows
from .scatter import Scatter

SCHEDULES: dict[str, type[Schedule]] = {
    schedule.name: schedule
    for schedule in (
        LineBuffered,
        Depthwise,
        PackedDot,
        RegisterTile,
        Winograd,
        RegisterAttention,
        SplitAttention,
        MatVec,
        OneQuery,
        DirectTile,
        WgmmaTile,
        MmaTile,
        RowMmaTile,
        LocalTile,
        WgmmaAttention,
        MmaAttention,
        LocalAttention,
        Rows,
        GroupNorm,
        Reduction,
        Scatter,
        Append,
        MergeSort,
        Suppression,
        Vectorized,
        Naive,
    )
}
"""In order of preference."""

ScheduleT = TypeVar("ScheduleT", bound=Schedule)

_POWERS_OF_TWO = {"width": 16, "threads": 1024}
_LARGEST = {
    "vectors": 32,
    "last_vectors": 32,
    "pixels": 256,
    "fan_in": 64,
    "rows": 1024,
    "strips": 32,
    "heads": 64,
}


def register_schedule(kind: type[ScheduleT]) -> type[ScheduleT]:
    """A plug-in's schedule is asked before Clave's own, and a tuner tries it beside them."""
    if kind.name in SCHEDULES and plugins.is_ours(SCHEDULES[kind.name]):
        raise InputError(f"Clave has a schedule {kind.name!r} already: choose another name")
    others = {name: other for name, other in SCHEDULES.items() if name != kind.name}
    SCHEDULES.clear()
    SCHEDULES.update({kind.name: kind, **others})
    plugins.ADDED.add(kind.name)
    return kind


def schedule_of(region: Region) -> Schedule:
    """Reads the schedule that the region's attribute spells."""
    dispatch: host.DispatchOp = region.dispatch
    if dispatch.schedule is None:
        raise IRError(f"{describe(dispatch)} has no schedule: run choose-schedules first")
    choice = dispatch.schedule.data
    if (kind := SCHEDULES.get(choice.kind)) is None:
        raise IRError(f"there is no schedule {choice.kind!r}; there are: {', '.join(SCHEDULES)}")
    fields = {field.name: field.default for field in dataclasses.fields(kind)}
    try:
        schedule = kind(**dict(choice.parameters))
    except TypeError:
        raise IRError(f"schedule<{choice}> should have: {', '.join(fields) or 'nothing'}") from None
    schedule.require(kind.can_compute(region), f"it cannot compute {describe(dispatch)}")
    for name, value in choice.parameters:
        schedule.require(value > 0 or value == fields[name], f"{name} should be positive")
        schedule.require(value <= (most := _LARGEST.get(name) or 2**31), f"{name} is over {most}")
        if limit := _POWERS_OF_TWO.get(name):
            fits = value.bit_count() == 1 and value <= limit
            schedule.require(fits, f"{name} should be a power of two, up to {limit}")
    return schedule


__all__ = [
    "SCHEDULES",
    "Launches",
    "PackingSchedule",
    "Schedule",
    "register_schedule",
    "schedule_of",
]
