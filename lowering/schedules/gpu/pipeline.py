"""A loop that works on one staged tile while the next ones are on their way."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from ....dialects import kernel
from ....support.device import DeviceDescription
from ....support.sizes import highest
from ...codegen.builder import KernelBuilder
from ...codegen.coordinates import Mask
from ...codegen.index import Index
from .feeds import Feed


class Pipeline:
    """Fetches `ahead` steps in advance. The feeds need a stage for each of those, and for each
    step that is still being worked on. With none ahead, each step waits for its own fetch.

    It takes all the `steps`, or only the `count` from `first` on.
    """

    def __init__(
        self,
        k: KernelBuilder,
        device: DeviceDescription,
        feeds: Sequence[Feed],
        steps: int,
        ahead: int,
        is_wide: bool,
        first: Index | int = 0,
        count: Index | None = None,
    ) -> None:
        self.k, self.feeds, self.steps, self.ahead = k, feeds, steps, ahead
        self.first, self.count = Index.of(first), Index(steps) if count is None else count
        self._copies, self._is_wide = "async_copy" in device.features, is_wide

    def start(self, feeds: Sequence[Feed] | None = None, commits: bool = True) -> None:
        """For all the feeds, or some. Without `commits`, their copies join the next batch."""
        if self.ahead:
            with self.k.loop(self.ahead, "first") as turn:
                self.bring(feeds or self.feeds, self.known(self.first + turn))
                if commits:
                    self.commit()

    @contextmanager
    def loop(self) -> Generator[Index]:
        """After `start`. The body calls `fetch_ahead` once, at the point that suits it."""
        k = self.k
        with k.loop(self.count, "step") as turn:
            step = self.known(self.first + turn)
            if not self.ahead:
                k.barrier()
                self.bring(self.feeds, step)
                self.commit()
            self.await_copies(max(self.ahead - 1, 0))
            yield step
            if 0 < self.ahead < highest(self.steps):
                with k.when(self.exists(step + self.ahead)):
                    for feed in self.feeds:
                        feed.stash(step + self.ahead)

    def fetch_ahead(self, step: Index) -> None:
        if 0 < self.ahead < highest(self.steps):
            with self.k.when(self.exists(step + self.ahead)):
                coming = self.known(step + self.ahead)
                for feed in self.feeds:
                    feed.fetch(coming)
        self.commit()

    def exists(self, step: Index) -> Mask:
        return Mask.of(self.first + self.count - 1 - step)

    def known(self, step: Index) -> Index:
        """A step that exists, with a range that says so."""
        return self.k.below(step, self.steps)

    def bring(self, feeds: Sequence[Feed], step: Index) -> None:
        """Only the copies in the background are still on their way afterwards."""
        for feed in feeds:
            feed.fetch(step)
        for feed in feeds:
            feed.stash(step)

    def commit(self) -> None:
        if self._copies:
            self.k.insert(kernel.CommitOp())

    def await_copies(self, pending: int = 0) -> None:
        """For those of the whole work-group, except its last `pending` batches."""
        if self._copies:
            self.k.insert(kernel.AwaitCopiesOp(pending))
        self.barrier()

    def barrier(self) -> None:
        """Between writes to staged tiles and the products that read them."""
        if self._is_wide:
            self.k.insert(kernel.PublishOp())
        self.k.barrier()
