"""What a schedule is."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

from ...dialects import graph, host
from ...support.device import DeviceDescription
from ...support.dtypes import DType, TensorSpec
from ...support.errors import IRError
from ...support.sizes import Size, maximum, minimum, typical
from ..codegen.functions import OWN_FUNCTIONS
from ..codegen.half_functions import HALF_FUNCTIONS
from ..codegen.region_kernel import RegionKernel, Slot
from ..kernel_limits import require_buildable
from ..region import Region

Packing = Callable[[graph.Tensor], graph.Tensor]


class Launches:
    """Collects the kernels that one region runs, in order."""

    def __init__(self, region: Region, device: DeviceDescription) -> None:
        self.region, self.device = region, device
        self.kernels: list[RegionKernel] = []
        self._scratch_count = 0

    @contextmanager
    def kernel(self, name: str | None = None, only_if: Size = 1) -> Generator[RegionKernel]:
        """Starts a kernel. The one that does the main work is named after the region.

        `only_if` is 1 at the sizes at which it is launched, and 0 at the others.
        """
        kernel = RegionKernel(self.region, name or self.region.title)
        if graph.allows_fast_math(self.region.dispatch):
            if self.device.kind == "cpu":
                kernel.functions = OWN_FUNCTIONS
            elif self.region.has_half_results:
                kernel.functions = HALF_FUNCTIONS
        yield kernel
        kernel.groups *= only_if
        require_buildable(kernel.body)
        self.kernels.append(kernel)

    def scratch(self, shape: tuple[int, ...], dtype: DType) -> Slot:
        """A buffer that carries data from one kernel to the next."""
        self._scratch_count += 1
        return Slot("scratch", self._scratch_count, TensorSpec(shape, dtype))


@dataclass(frozen=True)
class Schedule(ABC):
    """A way to run a region. Its integer fields are the parameters that appear in IR."""

    name: ClassVar[str]
    takes_several_layers: ClassVar[bool] = False
    """Whether it computes the `producers` of a region too."""

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        """Whether it will compute this op as it is. `decompose` spells out one that none will."""
        return False

    @classmethod
    @abstractmethod
    def accepts(cls, region: Region) -> bool:
        """Whether it can compute this region, at every value of its open sizes."""

    @classmethod
    def can_compute(cls, region: Region) -> bool:
        return (cls.takes_several_layers or not region.producers) and cls.accepts(region)

    @classmethod
    @abstractmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        """Good parameters for a region that it accepts, or None if it does not suit the device."""

    def alternatives(self, region: Region, device: DeviceDescription) -> "list[Schedule]":
        """For a proposed schedule: others that a tuner should try, the most promising first."""
        return []

    @abstractmethod
    def emit(self, launches: Launches) -> None:
        """Writes the kernels."""

    def require(self, condition: bool, message: str) -> None:
        """States a rule for the parameters, which a user may have written by hand."""
        if not condition:
            raise IRError(f"schedule<{self.as_attribute().data}>: {message}")

    def as_attribute(self) -> host.ScheduleAttr:
        values = ((field, getattr(self, field.name)) for field in dataclasses.fields(self))
        given = tuple((field.name, int(value)) for field, value in values if value != field.default)
        return host.ScheduleAttr(host.ScheduleChoice(self.name, given))


@dataclass(frozen=True)
class PackingSchedule(Schedule):
    """A schedule that wants the anchor's second operand in a layout of its own, if constant."""

    packed: int = dataclasses.field(default=0, kw_only=True)
    """Set once `pack-weights` has stored the operand that way."""

    def reads_halves(self, region: Region) -> bool:
        """Whether float32 weights should be stored in a half type, if that changes none of them."""
        return False

    def packings(self, region: Region) -> list[tuple[graph.GraphOp, Packing]]:
        """Each op whose second operand it wants packed, and how."""
        if region.anchor is None or not region.has_constant_weights:
            return []
        return [(region.anchor, partial(self.pack, region))]

    @abstractmethod
    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        """The layout, spelled with reshapes, transposes and pads at the end of an axis."""


def ceil_div(count: Size, step: Size) -> Size:
    return (count + step - 1) // step


def one_if_at_most(size: Size, most: int) -> Size:
    """And else 0."""
    return minimum(maximum(most + 1 - size, 0), 1)


def power_of_two_above(count: int) -> int:
    """The smallest power of two that is at least `count`, or what that typically is."""
    return 1 << max(typical(count) - 1, 0).bit_length()


def divisors(number: int, limit: int) -> list[int]:
    return [divisor for divisor in range(1, min(number, limit) + 1) if number % divisor == 0]
