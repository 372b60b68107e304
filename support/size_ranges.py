"""Open dimensions, as users see them."""

from collections.abc import Iterable
from typing import NamedTuple

from .sizes import LARGEST, Symbol


class SizeRange(NamedTuple):
    """In the order that `open_sizes` takes. Without an upper bound, `high` is None."""

    low: int
    high: int | None
    typical: int


def ranges_of(symbols: Iterable[Symbol]) -> dict[str, SizeRange]:
    return {
        x.name: SizeRange(x.low, None if x.high == LARGEST else x.high, x.like) for x in symbols
    }


def listed_sizes(values: dict[str, int]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values.items())
