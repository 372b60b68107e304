"""What importers share: their options, and what they do about nodes that they cannot convert."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from xdsl.utils.exceptions import VerifyException

from ..dialects import graph
from ..dialects.graph.custom import UNKNOWN
from ..support.errors import Error, ModelError
from .control_flow import DEFAULT_LOOP_LIMIT
from .model_builder import ModelBuilder
from .pieces import Value

ConverterT = TypeVar("ConverterT", bound=Callable[[Any], Value | Sequence[Value]])

DEEPEST_NESTING = 48
"""Of functions, branches and loops inside each other."""


@dataclass(frozen=True)
class ImportOptions:
    batch: int = 1
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]])
    dimensions: Mapping[str, int] = field(default_factory=dict[str, int])
    outputs: Sequence[str] | None = None
    skip_unknown_operators: bool = False
    loop_limit: int = DEFAULT_LOOP_LIMIT


class Registrar(Protocol):
    def __call__(self, *operators: str) -> Callable[[ConverterT], ConverterT]: ...


def registrar(converters: dict[str, Any]) -> Registrar:
    """Gives a decorator that makes a function the meaning of some operators."""

    def converts(*operators: str) -> Callable[[ConverterT], ConverterT]:
        def register(converter: ConverterT) -> ConverterT:
            converters.update(dict.fromkeys(operators, converter))
            return converter

        return register

    return converts


def refuse_unknown(nodes: Iterable[tuple[str, str]]) -> None:
    """Takes the operator and the name of each unknown node, and lists them in one error."""
    names: defaultdict[str, list[str]] = defaultdict(list)
    for operator, name in nodes:
        names[operator].append(name)
    if names:
        listed = ", ".join(
            f"{operator} ({len(own)} node{'s, such as' if own[1:] else ','} {own[0]!r})"
            for operator, own in names.items()
        )
        raise ModelError(f"unsupported operator{'s' * (len(names) > 1)}: {listed}")


@contextmanager
def blaming(operator: str, name: str) -> Generator[None]:
    try:
        yield
    except (Error, VerifyException, ValueError, TypeError, LookupError, ArithmeticError) as error:
        # A malformed node can break a converter's arithmetic in any of these ways.
        raise ModelError(f"{operator} node {name!r}: {error}") from error


def is_opaque(value: Value) -> bool:
    """Whether an unknown operator made it, so that it has no shape."""
    return isinstance(value, graph.Tensor) and value.value.type == UNKNOWN


def opaque(
    b: ModelBuilder, operator: str, inputs: Sequence[Value], count: int
) -> list[graph.Tensor]:
    tensors = [
        x for value in inputs if value for x in (value if isinstance(value, list) else [value])
    ]
    return b.insert_all(
        graph.CustomOp(operator, [x.value for x in tensors], [UNKNOWN] * max(count, 1))
    )


def from_front(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank
