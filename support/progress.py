"""Progress bars for long steps."""

import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(items: Collection[T], description: str) -> Iterable[T]:
    """Iterates over `items`, with a bar on standard error if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm

    layout = "{desc} {bar:30} {n_fmt}/{total_fmt} [{elapsed}]"
    return tqdm(items, description, leave=False, delay=0.3, bar_format=layout)
