"""Branches and loops: regions where every size stays fixed, and otherwise spelled out."""

from collections.abc import Callable, Sequence

from xdsl.utils.exceptions import VerifyException

from ..dialects import graph
from ..dialects.graph import Tensor
from ..support.dtypes import DType
from ..support.errors import ImporterBugError, ModelError
from ..support.sizes import Size, is_open, maximum
from .model_builder import ModelBuilder, VariesError
from .pieces import Value

DEFAULT_LOOP_LIMIT = 10_000

Body = Callable[[Tensor, Sequence[Value]], tuple[Tensor, Sequence[Value], Sequence[Value]]]
"""Like `graph.LoopBody`, for a state that may hold sequences and change its shape."""


def choose(
    b: ModelBuilder,
    condition: Tensor,
    on_true: Callable[[], Sequence[Value]],
    on_false: Callable[[], Sequence[Value]],
) -> Sequence[Value]:
    condition = condition.reshape([])
    if not b.is_known(condition):
        try:
            return graph.branch(
                condition, lambda: _tensors(on_true()), lambda: _tensors(on_false())
            )
        except ImporterBugError:
            raise
        except (VariesError, VerifyException, ModelError):
            pass  # A branch that cannot be imported at these shapes may never be taken.
    return on_true() if b.value_of(condition) else on_false()


def repeat(
    b: ModelBuilder,
    body: Body,
    state: Sequence[Value],
    condition: Tensor,
    count: Tensor | None,
    limit: int,
) -> list[Value]:
    """The last state and the stacked rows, after `count` iterations or once the condition fails.

    To run more than `limit` times is an error, unless an open size gives the count.
    """
    known = None if count is None else _trip_count(b, count)
    is_short = known is not None and (is_open([known]) or known <= limit)

    def goes_on(flag: Tensor, done: Tensor) -> Tensor:
        flag = flag.reshape([])
        return flag if count is None or is_short else flag & (done < count.reshape([]))

    is_counted = is_short and b.is_known(condition) and bool(b.value_of(condition))

    def in_region(
        done: Tensor, current: list[Tensor]
    ) -> tuple[Tensor | bool, list[Tensor], list[Tensor]]:
        nonlocal is_counted
        flag, following, rows = body(done, current)
        is_counted = is_counted and b.is_known(flag) and bool(b.value_of(flag))
        return is_counted or goes_on(flag, done + 1), _tensors(following), _tensors(rows)

    zero = b.constant(0, DType.INT64)
    try:
        most = known if known is not None and is_short else limit
        first = goes_on(condition, zero)
        done, last, stacks = graph.loop(b, in_region, _tensors(state), most, first, not is_short)
    except (VariesError, VerifyException):
        steps = int(known) if known is not None and is_short else None
        return _unrolled(b, body, state, condition, goes_on, steps, limit)
    (size,) = [most] if is_counted or not stacks else b.sizes_of(done, most)
    return [*last, *(stack.narrow(0, 0, size) for stack in stacks)]


def _trip_count(b: ModelBuilder, count: Tensor) -> Size | None:
    """None if it depends on data."""
    if b.is_known(count):
        return max(b.value_of(count).item(), 0)
    sizes = graph.sizes_of(count.reshape([]).value) if b.assumptions else None
    return None if sizes is None else maximum(sizes[0], 0)


def _unrolled(
    b: ModelBuilder,
    body: Body,
    state: Sequence[Value],
    condition: Tensor,
    goes_on: Callable[[Tensor, Tensor], Tensor],
    count: int | None,
    limit: int,
) -> list[Value]:
    rows: list[list[Tensor]] = []
    while len(rows) != count and b.value_of(goes_on(condition, b.constant(len(rows), DType.INT64))):
        if len(rows) == limit:
            raise ModelError(f"it ran {limit} times without ending: raise the loop limit")
        condition, state, row = body(b.constant(len(rows), DType.INT64), state)
        rows.append(_tensors(row))
    samples = rows or [_tensors(body(b.constant(0, DType.INT64), state)[2])]
    return [*state, *(b.stack(column, 0).narrow(0, 0, len(rows)) for column in zip(*samples))]


def _tensors(values: Sequence[Value]) -> list[Tensor]:
    tensors = [value for value in values if isinstance(value, Tensor)]
    if len(tensors) < len(values):
        raise VerifyException("only tensors can pass through a region")
    return tensors
