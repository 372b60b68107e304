"""A loop that works on one slab while the next ones are on their way."""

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
    step that is still being worked on."""

    def __init__(
        self,
        k: KernelBuilder,
        device: DeviceDescription,
        feeds: Sequence[Feed],
        steps: int,
        ahead: int,
        is_wide: bool,
    ) -> None:
        self.k, self.feeds, self.steps, self.ahead = k, feeds, steps, ahead
        self._copies, self._is_wide = "async_copy" in device.features, is_wide

    @contextmanager
    def loop(self) -> Generator[Index]:
        """The body calls `fetch_ahead` once, at the point that suits it."""
        k = self.k
        with k.loop(self.ahead, "first") as step:
            for feed in self.feeds:
                feed.fetch(step)
            for feed in self.feeds:
                feed.stash(step)
            self._commit()
        with k.loop(self.steps, "step") as step:
            if self._copies:
                k.insert(kernel.AwaitCopiesOp(self.ahead - 1))
            self.barrier()
            yield step
            if self.ahead < highest(self.steps):
                with k.when(Mask.below(step + self.ahead, self.steps)):
                    for feed in self.feeds:
                        feed.stash(step + self.ahead)

    def fetch_ahead(self, step: Index) -> None:
        if self.ahead < highest(self.steps):
            with self.k.when(Mask.below(step + self.ahead, self.steps)):
                coming = self.k.as_index(self.k.index(step + self.ahead), self.steps)
                for feed in self.feeds:
                    feed.fetch(coming)
        self._commit()

    def barrier(self) -> None:
        """Between writes to slabs and the products that read them."""
        if self._is_wide:
            self.k.insert(kernel.PublishOp())
        self.k.barrier()

    def _commit(self) -> None:
        if self._copies:
            self.k.insert(kernel.CommitOp())
