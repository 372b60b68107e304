"""The device description of a module, how its functions run, and the schedule of a region."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects.builtin import IntegerAttr, ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Data, Operation
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ...support.device import FEATURES, DeviceDescription
from ...support.sizes import Size
from ..definition import require
from ..settings import parse_named_setting, print_named_setting
from ..sizes import SizeAttr, SizesAttr

_DEVICE = "host.device"
_EXTENTS = "host.extents"
_ONLY_IF = "host.only_if"
_RESIDENT = "host.resident"
_RESIDENT_IF = "host.resident_if"
_WORKER_SIZE = "host.worker_size"


@irdl_attr_definition
class DeviceAttr(Data[DeviceDescription]):
    """`#host.device<kind = cpu, compute_units = 2, ...>`. Fields left out have their default."""

    name = "host.device"

    def verify(self) -> None:
        kind, *numbers, features = dataclasses.astuple(self.data)[:8]
        *optional, is_emulated = dataclasses.astuple(self.data)[8:]
        are_counts = all(type(n) is int and n >= 0 for n in optional)
        require(are_counts and type(is_emulated) is bool, "registers should be counted in integers")
        require(kind in ("cpu", "gpu"), "the device's kind should be cpu or gpu")
        require(
            all(type(n) is int and n > 0 for n in numbers), "limits should be positive integers"
        )
        is_known = isinstance(features, tuple) and set(self.data.features) <= set(FEATURES)
        require(is_known, f"the features should be a list of {', '.join(FEATURES)}")
        require(self.data.vector_width in (1, 2, 4, 8, 16), "there are no such vectors")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DeviceDescription:
        known = dataclasses.asdict(DeviceDescription())
        fields: list[tuple[str, Any]] = parser.parse_comma_separated_list(
            parser.Delimiter.ANGLE, lambda: parse_named_setting(parser, known)
        )
        return DeviceDescription(**dict(fields))

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            fields = [field for field in dataclasses.asdict(self.data).items() if field[1]]
            printer.print_list(fields, lambda field: print_named_setting(printer, *field))


def device_of(module: ModuleOp) -> DeviceDescription | None:
    attribute = module.attributes.get(_DEVICE)
    return attribute.data if isinstance(attribute, DeviceAttr) else None


def target_device(op: Operation) -> DeviceDescription:
    """Of the module around `op`. One that names no device is lowered for the portable GPU."""
    module = op.get_toplevel_object()
    return (isinstance(module, ModuleOp) and device_of(module)) or DeviceDescription()


def set_device(module: ModuleOp, device: DeviceDescription) -> None:
    module.attributes[_DEVICE] = DeviceAttr(device)


def extents_of(module: ModuleOp) -> tuple[Size, ...]:
    """The open sizes that kernels count up to in 32 bits, which each run therefore checks."""
    attribute = module.attributes.get(_EXTENTS)
    return attribute.data if isinstance(attribute, SizesAttr) else ()


def set_extents(module: ModuleOp, sizes: Sequence[Size]) -> None:
    module.attributes[_EXTENTS] = SizesAttr(tuple(sizes))


def only_if(function: FuncOp) -> Size:
    """1 at the sizes at which it runs, and 0 where another variant of the model does."""
    attribute = function.attributes.get(_ONLY_IF)
    return attribute.data if isinstance(attribute, SizeAttr) else 1


def set_only_if(function: FuncOp, condition: Size) -> None:
    function.attributes[_ONLY_IF] = SizeAttr(condition)


def is_resident(op: Operation | None) -> bool:
    """Whether the function at or around `op` should run in one launch, on a GPU."""
    return _of_function(op, _RESIDENT) is not None


def resident_if(function: FuncOp) -> Size:
    """1 at the sizes at which a resident function runs in one launch, and 0 at the others."""
    attribute = function.attributes.get(_RESIDENT_IF)
    return attribute.data if isinstance(attribute, SizeAttr) else 1


def asked_worker_size(op: Operation) -> int | None:
    """The work-items of each group of the resident launch around `op`, if its function says."""
    attribute = _of_function(op, _WORKER_SIZE)
    return attribute.value.data if isinstance(attribute, IntegerAttr) else None


def set_resident(function: FuncOp, worker_size: int | None = None, only_if: Size = 1) -> None:
    function.attributes[_RESIDENT] = UnitAttr()
    if worker_size is not None:
        function.attributes[_WORKER_SIZE] = IntegerAttr(worker_size, 64)
    if only_if != 1:
        function.attributes[_RESIDENT_IF] = SizeAttr(only_if)


def _of_function(op: Operation | None, name: str) -> Attribute | None:
    while op is not None and not isinstance(op, FuncOp):
        op = op.parent_op()
    return None if op is None else op.attributes.get(name)


@dataclass(frozen=True)
class ScheduleChoice:
    kind: str
    parameters: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        return ", ".join([self.kind, *(f"{name} = {value}" for name, value in self.parameters)])


@irdl_attr_definition
class ScheduleAttr(Data[ScheduleChoice]):
    """`#host.schedule<register_tile, rows = 6, ...>`: a kind of schedule and its parameters."""

    name = "host.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> ScheduleChoice:
        with parser.in_angle_brackets():
            kind = parser.parse_identifier()
            parameters: list[tuple[str, int]] = []
            while parser.parse_optional_punctuation(","):
                name = parser.parse_identifier()
                parser.parse_punctuation("=")
                parameters.append((name, parser.parse_integer(allow_negative=False)))
            return ScheduleChoice(kind, tuple(parameters))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")
