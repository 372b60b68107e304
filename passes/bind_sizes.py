"""The `bind-sizes` pass."""

from dataclasses import dataclass
from typing import Self

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.arg_spec import ArgSpec

from ..dialects import graph
from ..dialects.binding import bind_sizes
from ..support.errors import InputError
from .driver import LossyPass


@dataclass(frozen=True)
class BindSizes(LossyPass):
    """Fixes open sizes, as in `bind-sizes{seq=128}`. With none named, it gives each size of an
    input its typical value."""

    name = "bind-sizes"
    values: tuple[tuple[str, int], ...] = ()

    @classmethod
    def from_spec(cls, spec: ArgSpec) -> Self:
        """The options are the module's own symbols, so they cannot be fields."""
        values: list[tuple[str, int]] = []
        for name, given in spec.parameters.items():
            if len(given) != 1 or type(given[0]) is not int:
                raise InputError(f"bind-sizes: {name} should be one whole number")
            values.append((name, given[0]))
        return cls(tuple(values))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        symbols = (x for function in graph.functions(op) for x in graph.input_symbols(function))
        bind_sizes(op, dict(self.values) or {symbol.name: symbol.like for symbol in symbols})
