"""How Clave's ops are declared.

An op lists its operands and settings as annotated fields, like a dataclass. From those it gets a
constructor, accessors that return plain Python values, checks, and this assembly format:

    %result = dialect.name leading-setting %operand, %operand, setting = value : result-type
"""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from enum import Enum, EnumType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast, dataclass_transform

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..support import plugins
from ..support.errors import InputError
from ..support.sizes import Dim, OpenSizeError, typical
from .settings import (
    SettingAttr,
    as_setting,
    open_sizes_in,
    parse_named_setting,
    parse_setting,
    print_named_setting,
    print_setting,
)


def require(condition: object, message: str) -> None:
    """States a rule of an op."""
    if not condition:
        raise VerifyException(message)


@dataclass
class SettingField:
    default: Callable[[Any], object] | None = None
    from_type: Callable[[Attribute], object] | None = None
    leading: bool = False
    kw_only: bool = False
    holds_sizes: bool = False
    hint: Any = None

    @property
    def is_named(self) -> bool:
        return not self.leading and self.from_type is None


def setting_field(
    *,
    default: object = None,
    default_factory: Callable[[Any], object] | None = None,
    from_type: Callable[[Attribute], object] | None = None,
    leading: bool = False,
    kw_only: bool = False,
    holds_sizes: bool = False,
) -> Any:
    """Declares a setting.

    `default_factory` computes the default from the op. `from_type` reads the setting off the result
    type, for one that would otherwise be spelled twice. A `leading` setting follows the op's name,
    without a name of its own. The integers in one that `holds_sizes` may be open.
    """
    factory = default_factory if default is None else _always(default)
    return SettingField(factory, from_type, leading, kw_only, holds_sizes or from_type is not None)


def _always(value: object) -> Callable[[Any], object]:
    return lambda _: value


def operand_field(kind: type[Attribute] = Attribute) -> Any:
    """Like xDSL's `operand_def`, which a type checker would leave out of the constructor."""
    return operand_def(kind)


def operands_field(kind: type[Attribute] = Attribute) -> Any:
    return var_operand_def(kind)


def optional_operand_field(*, default: None) -> Any:
    return opt_operand_def()


if TYPE_CHECKING:

    @dataclass(eq=False)
    class _Operation(IRDLOperation):
        """Keeps xDSL's own fields out of the constructors that a type checker derives."""

        _operands: SSAValues = dataclass_field(init=False)
        _operand_uses: tuple[Use, ...] = dataclass_field(init=False)
        results: SSAValues[OpResult] = dataclass_field(init=False)
        _successors: tuple[Block, ...] = dataclass_field(init=False)
        _successor_uses: tuple[Use, ...] = dataclass_field(init=False)
        properties: dict[str, Attribute] = dataclass_field(init=False)
        attributes: dict[str, Attribute] = dataclass_field(init=False)
        location: LocationAttr = dataclass_field(init=False)
        regions: tuple[Region, ...] = dataclass_field(init=False)
        parent: Block | None = dataclass_field(init=False)
        _next_op: Operation | None = dataclass_field(init=False)
        _prev_op: Operation | None = dataclass_field(init=False)
else:
    _Operation = IRDLOperation


class Op(_Operation):
    """The base of ops that `op_definition` declares."""

    FIELDS: ClassVar[Mapping[str, object]] = {}
    SETTINGS: ClassVar[Mapping[str, SettingField]] = {}
    LATER_SETTINGS: ClassVar[tuple[str, ...]] = ()
    """Those that the first release did not have."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(list(self.FIELDS)[: len(args)], args, strict=True)) | kwargs
        if unknown := given.keys() - self.FIELDS.keys():
            raise TypeError(f"{self.name} has no field {unknown.pop()!r}")
        operands: list[SSAValue] = []
        for name in self.FIELDS:
            if name not in self.SETTINGS and (value := given.pop(name, None)) is not None:
                operands += [value] if isinstance(value, SSAValue) else value
        settings = {name: SettingAttr(as_setting(value)) for name, value in given.items()}
        Operation.__init__(self, operands=operands, properties=settings)
        try:
            self._check_settings(given)
            self._apply_defaults()
            types = self.infer_types()
        except VerifyException as error:
            self.drop_all_references()
            raise VerifyException(f"{self.name}: {error}") from None
        except OpenSizeError:
            self.drop_all_references()
            raise
        self.results = SSAValues(OpResult(type_, self, i) for i, type_ in enumerate(types))

    @classmethod
    def create(cls, **fields: Any) -> Self:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Generic IR from an earlier release lacks the settings that were added since."""
        op = super().create(**fields)
        for name in cls.LATER_SETTINGS:
            if name not in op.properties and (default := cls.SETTINGS[name].default):
                op.properties[name] = SettingAttr(as_setting(default(op)))
        return op

    def infer_types(self) -> Sequence[Attribute]:
        """The op's type rule: checks operands and settings, and returns the result types."""
        raise NotImplementedError

    def with_(self, **changes: Any) -> Self:
        """A new op like this one and from the same source node, with some fields changed."""
        copy = type(self)(**{name: getattr(self, name) for name in self.FIELDS} | changes)
        copy.location = self.location
        return copy

    def with_operands(self, operands: Sequence[SSAValue]) -> Self:
        """Like `with_`, with other values for its first operands."""
        remaining, changes = iter(operands), dict[str, Any]()
        for name in (name for name in self.FIELDS if name not in self.SETTINGS):
            if isinstance(old := getattr(self, name), SSAValue):
                changes[name] = next(remaining, cast(SSAValue, old))
            elif old is not None:
                changes[name] = [next(remaining, x) for x in cast(Sequence[SSAValue], old)]
        return self.with_(**changes)

    def verify_(self) -> None:
        self._check_settings(self.SETTINGS)
        for written, inferred in zip(self.result_types, self.infer_types()):
            if written != inferred:
                raise VerifyException(f"the result should be {inferred}, not {written}")

    def _check_settings(self, names: Iterable[str]) -> None:
        for name in names:
            value, field = getattr(self, name), self.SETTINGS[name]
            if isa(value, field.hint):
                continue
            if not isa(_with_typical_sizes(value), field.hint):
                kind = inspect.formatannotation(field.hint)
                raise VerifyException(f"{name} = {value!r} is not of type {kind}")
            if not field.holds_sizes:
                next(open_sizes_in(value)).refuse()

    def complete_settings(self) -> None:
        """For an op that was made without its constructor: those in its type, and the defaults."""
        for name, field in self.SETTINGS.items():
            if field.from_type is not None:
                self.properties[name] = SettingAttr(
                    as_setting(field.from_type(self.result_types[0]))
                )
        self._apply_defaults()

    def _apply_defaults(self) -> None:
        for name, field in self.SETTINGS.items():
            if name not in self.properties:
                if field.default is None:
                    raise VerifyException(f"the setting '{name}' is missing")
                self.properties[name] = SettingAttr(as_setting(field.default(self)))

    def print(self, printer: Printer) -> None:
        for name, field in self.SETTINGS.items():
            if field.leading:
                printer.print_string(" ")
                print_setting(printer, getattr(self, name))
        separator = " "
        for operand in self.operands:
            printer.print_string(separator)
            printer.print_operand(operand)
            separator = ", "
        for name, field in self.SETTINGS.items():
            value = getattr(self, name)
            is_default = field.default is not None and value == as_setting(field.default(self))
            if field.is_named and not is_default:
                printer.print_string(separator)
                print_named_setting(printer, name, value)
                separator = ", "
        printer.print_op_attributes(self.attributes)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        definition = cls.get_irdl_definition()
        settings = {name: parse_setting(parser) for name, f in cls.SETTINGS.items() if f.leading}
        spelled = {name: field for name, field in cls.SETTINGS.items() if field.is_named}
        operands: list[SSAValue] = []
        first = parser.pos
        while definition.operands or spelled:
            if (operand := parse_optional_operand(parser)) is not None:
                operands.append(operand)
            elif parser.pos == first and parser.lexer.input.at(first) == ":":
                break
            else:
                settings.update([parse_named_setting(parser, spelled)])
            if not parser.parse_optional_punctuation(","):
                break
        attributes = parser.parse_optional_attr_dict()
        types: list[Attribute] = []
        if definition.results:
            parser.parse_punctuation(":", " and the result type")
            types.append(parser.parse_type())
        op = cls.create(operands=operands, result_types=types, attributes=attributes)
        try:
            op.properties.update({name: SettingAttr(value) for name, value in settings.items()})
            op.complete_settings()
        except VerifyException as error:
            parser.raise_error(f"{cls.name}: {error}", start)
        return op


def _with_typical_sizes(value: object) -> object:
    if isinstance(value, tuple):
        return tuple(map(_with_typical_sizes, cast(tuple[object, ...], value)))
    return typical(value) if isinstance(value, Dim) else value


def parse_optional_operand(parser: Parser) -> SSAValue | None:
    """An operand without its type, which is known since it must be defined earlier."""
    if (operand := parser.parse_optional_unresolved_operand()) is None:
        return None
    defined = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(defined):
        parser.raise_error(f"{operand.span.text} is not defined before this use", operand.span)
    return defined[operand.index]


def parse_operand(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_optional_operand(parser), "expected an operand")


OpT = TypeVar("OpT", bound=Op)

_DEFINED: list[type[Op]] = []
PLUGGED_IN: dict[str, type[Op]] = {}
"""By name, the ops that were defined outside Clave. Each new context knows them."""


def defined_ops(dialect: str) -> list[type[Op]]:
    """The ops that `op_definition` has declared for a dialect."""
    return [op for op in _DEFINED if op.dialect_name() == dialect]


@dataclass_transform(
    eq_default=False,
    field_specifiers=(operand_field, operands_field, optional_operand_field, setting_field),
)
def op_fields(cls: type[OpT]) -> type[OpT]:
    """Collects the fields of a base class that several ops share."""
    fields = dict(cls.FIELDS)
    for name, hint in inspect.get_annotations(cls).items():
        if not name.isupper():
            fields[name] = field = vars(cls)[name]
            delattr(cls, name)
            if isinstance(field, SettingField):
                field.hint = hint
    cls.FIELDS = dict(sorted(fields.items(), key=lambda item: getattr(item[1], "kw_only", False)))
    cls.SETTINGS = {name: f for name, f in cls.FIELDS.items() if isinstance(f, SettingField)}
    # xDSL accepts a constant on an op only where the same class declares it.
    cls.__annotations__ = {name: ClassVar for name in vars(cls) if name.isupper()}
    return cls


@dataclass_transform(
    eq_default=False,
    field_specifiers=(operand_field, operands_field, optional_operand_field, setting_field),
)
def op_definition(cls: type[OpT]) -> type[OpT]:
    """Declares an op: `irdl_op_definition`, with settings that read as plain values."""
    for name, field in op_fields(cls).FIELDS.items():
        setattr(cls, name, prop_def(SettingAttr) if name in cls.SETTINGS else field)
    cls = irdl_op_definition(cls)
    for name, setting in cls.SETTINGS.items():
        setattr(cls, name, _accessor(name, setting.hint))
    if plugins.is_ours(cls):
        _DEFINED.append(cls)
    elif "." not in cls.name or any(cls.name == op.name for op in _DEFINED):
        raise InputError(f"{cls.name!r} cannot name an op: it should be new, and like dialect.name")
    else:
        PLUGGED_IN[cls.name] = cls
        plugins.ADDED.add(cls.name)
    return cls


def _accessor(name: str, hint: object) -> property:
    if isinstance(hint, EnumType):
        members: dict[object, object] = {m.value: m for m in cast(type[Enum], hint)}
        return property(lambda op: members.get(op.properties[name].data))
    return property(lambda op: op.properties[name].data)
