"""Python's `range`, for sizes that may be open."""

from __future__ import annotations

from dataclasses import dataclass

from .algebra import LARGEST, Dim, Size, is_at_most, maximum, minimum, same


@dataclass(frozen=True)
class Span:
    """`count` positions from `start` on, `step` apart."""

    start: Size
    count: Size
    step: int = 1

    @staticmethod
    def of(positions: Span | range) -> Span:
        if isinstance(positions, Span):
            return positions
        return Span(positions.start, len(positions), positions.step)

    @staticmethod
    def between(start: Size, stop: Size, step: int = 1) -> Span:
        """Like `range(start, stop, step)`."""
        if same(step, 0):
            raise ValueError("a step cannot be 0")
        return Span(start, maximum(-((start - stop) // step), 0), step)

    @staticmethod
    def sliced(size: Size, start: Size | None, stop: Size | None, step: int = 1) -> Span:
        """Like `range(size)[start:stop:step]`."""
        low, high = (0, size) if step > 0 else (-1, size - 1)

        def position(given: Size | None, default: Size) -> Size:
            if given is None:
                return default
            if isinstance(size, Dim) and not isinstance(given, Dim) and abs(given) >= LARGEST:
                return high if given > 0 else low  # no open axis is so long
            return minimum(given, high) if given >= 0 else maximum(given + size, low)

        first, end = (low, high) if step > 0 else (high, low)
        return Span.between(position(start, first), position(stop, end), step)

    @property
    def last(self) -> Size:
        return self.start + (self.count - 1) * self.step

    @property
    def forward(self) -> Span:
        """The same positions in rising order, spelled in one way where they are few."""
        start = self.start if self.step > 0 else self.last
        start = 0 if is_at_most(self.count, 0) else start
        return Span(start, self.count, 1 if is_at_most(self.count, 1) else abs(self.step))

    def is_within(self, size: Size) -> bool:
        """Whether rising positions, if there are any, lie in `range(size)`."""
        # Scaled by the count, so that an empty span passes wherever it starts.
        margins = self.start, size - 1 - self.last
        return all(is_at_most(0, minimum(self.count, 1) * x) or x >= 0 for x in margins)

    def take(self, chosen: Span) -> Span:
        """Some of these positions, by their own numbers."""
        return Span(self.start + chosen.start * self.step, chosen.count, self.step * chosen.step)

    def part_within(self, origin: Size, size: Size) -> tuple[Size, Span]:
        """Of rising positions: how many lie before `origin`, and those that lie in the `size`
        places from there, counted from there."""
        before, until = (
            minimum(Span.between(self.start, end, self.step).count, self.count)
            for end in (origin, origin + size)
        )
        return before, Span(self.start + before * self.step - origin, until - before, self.step)

    def as_range(self) -> range:
        return range(self.start, self.start + self.count * self.step, self.step)
