"""Progress on a terminal, during long steps."""

import sys
import threading
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import TypeVar

TICK_SECONDS = 0.5

T = TypeVar("T")


@contextmanager
def activity(description: str) -> Generator[None]:
    """Shows what is going on and for how long, if standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from tqdm import tqdm

    done = threading.Event()
    with tqdm(
        desc=description, leave=False, delay=TICK_SECONDS, bar_format="{desc} [{elapsed}]"
    ) as bar:

        def tick() -> None:
            while not done.wait(TICK_SECONDS):
                bar.update()

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()


def counted(description: str, items: Iterable[T], total: int | None) -> Iterable[T]:
    """Shows a bar while the items come, if standard error is a terminal."""
    from tqdm import tqdm

    return tqdm(items, description, total, leave=False, disable=None)
