"""Putting values in place of symbols."""

from collections.abc import Mapping
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation
from xdsl.rewriter import Rewriter

from ..support.errors import InputError
from ..support.sizes import Dim, Size, bound
from . import graph
from .settings import Setting, SettingAttr
from .sizes import SizeAttr, count_attribute
from .types import buffer_type, open_sizes_of_type, spec_of, tensor_type

OpT = TypeVar("OpT", bound=Operation)


def bind_sizes(module: ModuleOp, values: Mapping[str, int]) -> None:
    """Fixes some of the module's symbols. Every op stays where it is."""
    declared = {symbol.name: symbol for symbol in graph.symbols(module)}
    for name, value in values.items():
        if (symbol := declared.get(name)) is None:
            listed = ", ".join(map(repr, declared)) or "none"
            raise InputError(f"there is no open dimension {name!r}; there are {listed}")
        if not symbol.low <= value <= symbol.high:
            raise InputError(f"dimension {name!r} should be {symbol.range}, not {value}")
    _bind(module, values)
    graph.declare_symbols(module)


def bound_op(op: OpT, values: Mapping[str, int]) -> OpT:
    """A copy that stands apart from any function, with new values as its operands."""
    operands = Block(arg_types=[_bound_type(x.type, values) for x in op.operands]).args
    copy = op.clone(dict(zip(op.operands, operands)))
    _bind(copy, values)
    return copy


def _bind(root: Operation, values: Mapping[str, int]) -> None:
    for op in root.walk(region_first=True):
        arguments = (x for region in op.regions for block in region.blocks for x in block.args)
        for value in (*op.results, *arguments):
            if open_sizes_of_type(value.type):
                Rewriter.replace_value_with_new_type(value, _bound_type(value.type, values))
        for name, attribute in op.properties.items():
            if isinstance(attribute, SettingAttr):
                op.properties[name] = SettingAttr(_bound_setting(attribute.data, values))
            elif isinstance(attribute, SizeAttr):
                op.properties[name] = count_attribute(bound(attribute.data, values))
        if isinstance(op, FuncOp) and not op.is_declaration:
            op.update_function_type()


def _bound_type(type_: Attribute, values: Mapping[str, Size]) -> Attribute:
    if not open_sizes_of_type(type_):
        return type_
    spec = spec_of(type_).bound(values)
    return tensor_type(spec) if isinstance(type_, TensorType) else buffer_type(spec)


def _bound_setting(value: Setting, values: Mapping[str, Size]) -> Setting:
    if isinstance(value, tuple):
        return tuple(_bound_setting(item, values) for item in value)
    return bound(value, values) if isinstance(value, Dim) else value
