"""The types of kernel values: scalars, vectors, memory and register tiles."""

from dataclasses import dataclass
from functools import cache
from typing import Literal, cast, get_args

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...support.dtypes import DType
from ...support.sizes import Size, highest
from ..sizes import parse_size, print_size
from ..types import ELEMENT_TYPES, element_dtype

WIDTHS = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Lanes:
    """A scalar or a vector. Half and storage types exist only in memory, and widen once loaded."""

    dtype: DType
    width: int = 1


@cache
def lanes_type(lanes: Lanes) -> Attribute:
    if lanes.width not in WIDTHS or lanes.dtype.widened is not lanes.dtype:
        raise VerifyException(f"there are no values of {lanes.width} × {lanes.dtype}")
    element = ELEMENT_TYPES[lanes.dtype]
    return element if lanes.width == 1 else VectorType(element, [lanes.width])


def lanes_of(value: SSAValue | Attribute) -> Lanes:
    type_ = value if isinstance(value, Attribute) else value.type
    if type(type_) is VectorType:
        return Lanes(element_dtype(type_.element_type), type_.element_count())
    return Lanes(element_dtype(type_))


Space = Literal["global", "local", "private"]


@dataclass(frozen=True)
class Memory:
    space: Space
    size: Size
    dtype: DType


@irdl_attr_definition
class MemoryType(Data[Memory], TypeAttribute):
    """A flat array that the device, a work-group or a work-item owns."""

    name = "kernel.memory"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Memory:
        with parser.in_angle_brackets():
            space = cast(Space, parser.parse_keyword_in(get_args(Space)))
            size, element = _parse_array(parser)
            return Memory(space, size, element_dtype(element))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.space} ")
        print_size(printer, self.data.size)
        printer.print_string(f" x {self.data.dtype}>")


@dataclass(frozen=True)
class Tile:
    size: int
    lanes: Lanes


@irdl_attr_definition
class TileType(Data[Tile], TypeAttribute):
    """Variables that stay in registers. Their indices must be known once loops are unrolled."""

    name = "kernel.tile"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Tile:
        with parser.in_angle_brackets():
            size, element = _parse_array(parser)
            return Tile(int(size), lanes_of(element))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.size} x {lanes_type(self.data.lanes)}>")


def memory_of(value: SSAValue | Attribute) -> Memory:
    type_ = value if isinstance(value, Attribute) else value.type
    if not isinstance(type_, MemoryType):
        raise VerifyException(f"expected memory, not {type_}")
    return type_.data


def tile_of(value: SSAValue | Attribute) -> Tile:
    type_ = value if isinstance(value, Attribute) else value.type
    if not isinstance(type_, TileType):
        raise VerifyException(f"expected a tile, not {type_}")
    return type_.data


def _parse_array(parser: AttrParser) -> tuple[int, Attribute]:
    if highest(size := parse_size(parser)) < 0:
        parser.raise_error("a size should not be negative")
    parser.parse_keyword("x")
    return size, parser.parse_type()
