"""Timing several things fairly, and printing the results."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

ROUNDS = 7
ROUND_SECONDS = 0.4
REST_SECONDS = 0.1


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def alternating(
    runs: Sequence[Callable[[], object]], rounds: int = ROUNDS, round_seconds: float = ROUND_SECONDS
) -> list[float]:
    """The median seconds of each. They take turns, so that a busy machine slows all alike."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for run, own in zip(runs, times):
            time.sleep(REST_SECONDS)  # until the previous one's threads stop spinning
            run()
            end = time.perf_counter() + round_seconds
            while time.perf_counter() < end:
                own.append(seconds(run))
    return [statistics.median(own) for own in times]


def error(actual: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    """The largest error of any output, over that output's largest magnitude."""
    errors = [
        np.abs(a.astype(np.float64) - e).max(initial=0) / (np.abs(e).max() if e.size else 1)
        if a.shape == e.shape
        else np.inf
        for a, e in zip(actual, expected, strict=True)
    ]
    return float(np.max(errors))


def centred_cosines(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For each row, less its mean. Uncentred, the logits of any two images look alike."""
    a, e = (x - x.mean(-1, keepdims=True, dtype=np.float64) for x in (actual, expected))
    return (a * e).sum(-1) / np.sqrt((a * a).sum(-1) * (e * e).sum(-1))


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    first, *rest = map(str, cells)
    print(f"| {first:<40} |", *(f"{cell:>12} |" for cell in rest), flush=True)
