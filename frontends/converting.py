"""What importers share: their options, and what they do about nodes that they cannot convert."""

import os
from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from xdsl.utils.exceptions import VerifyException

from ..dialects import graph
from ..dialects.graph.custom import UNKNOWN
from ..support.dtypes import Array
from ..support.errors import Error, ImporterBugError, ModelError
from ..support.limits import checked_depth, checked_nodes
from ..support.sizes import OpenSizeError, highest
from .control_flow import DEFAULT_LOOP_LIMIT
from .model_builder import ModelBuilder
from .pieces import Value

T = TypeVar("T")
ConverterT = TypeVar("ConverterT", bound=Callable[[Any], Value | Sequence[Value]])

_PROSE = "doc_string", "producer_name", "producer_version", "value"


@dataclass(frozen=True)
class ImportOptions:
    batch: int = 1
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict[str, Sequence[int]])
    dimensions: Mapping[str, int] = field(default_factory=dict[str, int])
    outputs: Sequence[str] | None = None
    skip_unknown_operators: bool = False
    loop_limit: int = DEFAULT_LOOP_LIMIT
    open_sizes: Mapping[str, Sequence[int | None]] | None = None
    """Unless it is None, dimensions stay open. It has `(low, high[, typical])` for some."""
    typical_shapes: Mapping[str, tuple[int, ...]] = field(
        default_factory=dict[str, tuple[int, ...]]
    )
    """What inputs with open sizes are like. Where one has a 0, that dimension may be 0."""
    fixes_trivial_sizes: bool = False
    """Whether a dimension that is typically 0 or 1 is fixed at that."""
    fixed_inputs: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """Inputs that become constants."""
    whole_caches: bool = False
    """Whether a cache that would slide keeps all its rows instead. Other results stay the same."""

    def __post_init__(self) -> None:
        if isinstance(self.outputs, str):  # a name, and not its letters
            object.__setattr__(self, "outputs", [self.outputs])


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


class Attributes(Mapping[str, T]):
    """A node's attributes. One that its converter never reads might have changed the result."""

    def __init__(self, values: Mapping[str, T]) -> None:
        self._values, self._read = values, set[str]()

    def __getitem__(self, name: str) -> T:
        self._read.add(name)
        return self._values[name]

    def __contains__(self, name: object) -> bool:
        """To ask whether it is there is not to read it."""
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def ignore(self, *names: str) -> None:
        """Says that these cannot change this node's result."""
        self._read.update(names)

    def refuse_unread(self, is_harmless: Callable[[str, T], bool]) -> None:
        for name, value in self._values.items():
            if name not in self._read and not is_harmless(name, value):
                raise ModelError(f"its attribute {name!r} is not supported")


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
        raise ModelError(f"unsupported operator{'s' if len(names) > 1 else ''}: {listed}")


def refuse_too_many(
    nodes: Iterable[Hashable], body_of: Callable[[Any], Iterable[Hashable]]
) -> None:
    """Counts what inlining would give, without doing it. `body_of` gives what a node calls."""
    sizes: dict[Hashable, int] = {}

    def size(node: Hashable, depth: int) -> int:
        if node not in sizes:
            sizes[node] = 1 + sum(size(x, checked_depth(depth + 1)) for x in body_of(node))
        return sizes[node]

    checked_nodes(sum(size(node, 0) for node in nodes))


@contextmanager
def blaming(operator: str, name: str) -> Generator[None]:
    """Names the node in an error. `CLAVE_STRICT` lets one through that no check foresaw."""
    node = f"{operator} node {name!r}"
    try:
        yield
    except OpenSizeError as error:
        error.node = error.node or node
        raise
    except (Error, VerifyException, MemoryError, RecursionError, ValueError) as error:
        kind = ImporterBugError if isinstance(error, ImporterBugError) else ModelError
        raise kind(f"{node}: {error}") from error
    except (LookupError, ArithmeticError, TypeError, AttributeError, RuntimeError) as error:
        if os.environ.get("CLAVE_STRICT"):
            raise
        cause = f"{type(error).__name__}: {error}"
        if isinstance(error, LookupError | ArithmeticError):
            message = f"{node}: its inputs and attributes do not fit together ({cause})"
            raise ModelError(message) from error
        message = f"{node}: Clave's importer failed, which is a bug in Clave ({cause})"
        raise ImporterBugError(message) from error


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


def with_length(values: Sequence[T], length: int, name: str) -> Sequence[T]:
    if len(values) != length:
        raise ModelError(f"{name} should have {length} values, not {len(values)}")
    return values


def matched(**lists: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Zips lists of a node's that must be equally long."""
    if len({*map(len, lists.values())}) > 1:
        counts = ", ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise ModelError(f"these should be equally many: {counts}")
    return list(zip(*lists.values()))


def with_rank(tensor: graph.Tensor, rank: int, name: str = "the input") -> graph.Tensor:
    if tensor.rank != rank:
        raise ModelError(f"{name} should have rank {rank}, not {tensor.rank}")
    return tensor


def with_least_rank(tensor: graph.Tensor, rank: int, name: str = "the input") -> graph.Tensor:
    if tensor.rank < rank:
        raise ModelError(f"{name} should have rank {rank} or more, not {tensor.rank}")
    return tensor


def positive(number: int, name: str) -> int:
    """An open size passes if it can be positive, and stays as open as it was."""
    if highest(number) < 1:
        raise ModelError(f"{name} should be positive, not {number}")
    return number


def single(values: Array, name: str) -> Any:
    if values.size != 1:
        raise ModelError(f"{name} should be one number, not {values.size}")
    return values.item()


def from_front(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


def require_text(message: Any, file: str) -> None:
    """In place of a name that is not UTF-8, protobuf gives bytes."""
    for described in message.DESCRIPTOR.fields:
        is_text = described.type == described.TYPE_STRING and described.name not in _PROSE
        if not is_text and described.type != described.TYPE_MESSAGE:
            continue
        value: Any = getattr(message, described.name)
        is_single = isinstance(value, str | bytes) or hasattr(value, "DESCRIPTOR")
        if is_single:
            value = [value] if message.HasField(described.name) else []
        for each in value:
            if isinstance(each, bytes):
                raise ModelError(f"{file} is damaged: the name {each[:40]!r} is not UTF-8")
            if not is_text:
                require_text(each, file)
