"""An operand's way from global memory into local memory."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

from xdsl.ir import SSAValue

from ....dialects import graph
from ....support.device import DeviceDescription
from ...codegen.coordinates import Coordinates, Mask, unflatten
from ...codegen.index import Index, lanes, variable
from ...codegen.region_kernel import RegionKernel, stored_pieces
from ..base import ceil_div
from .staged_tiles import StagedTile

MOST_HELD = 32
"""Registers that a work-item can spare for an operand on its way."""

Locator = Callable[[Index, Index, Index], tuple[Coordinates, Mask]]
"""From a step, a row and a column of the tile to an element, which is zero if the mask fails."""


class Feed:
    """`fetch` starts to bring one step's tile, and `stash` ends that, after other work.

    Whole chunks are copied in the background if the device can. Anything else waits in registers.
    """

    def __init__(
        self,
        k: RegionKernel,
        device: DeviceDescription,
        item: Index,
        staged: StagedTile,
        tensor: SSAValue,
        steps: int,
        locate: Locator,
    ) -> None:
        self.k, self.item, self.staged, self.tensor, self.locate = k, item, staged, tensor, locate
        layout = staged.layout
        self._chunks = layout.height * layout.length // layout.chunk
        self._turns = ceil_div(self._chunks, k.group_size)

        width = lanes(layout.chunk)
        column = variable("chunk", layout.length // layout.chunk) * layout.chunk + width
        at, mask = locate(variable("step", steps), variable("row", layout.height), column)
        pieces = stored_pieces(tensor, at) or []
        is_whole = [(p.address - width).lane is None and p.mask.lane is None for p in pieces]
        self._along_rows = not all(is_whole)
        self._copies = (
            "async_copy" in device.features
            and graph.dtype_of(tensor).bits == layout.dtype.bits
            and mask.lane is None
            and bool(pieces)
            and all((piece.address - width).is_multiple_of(layout.chunk) for piece in pieces)
            and all(is_whole)
        )
        self._held = None
        if not self._copies and self._turns * min(layout.chunk, 8) <= MOST_HELD:
            zeros = k.constant(0, graph.dtype_of(tensor)).splat(layout.chunk)
            self._held = k.tile("held", zeros, self._turns)

    def fetch(self, step: Index) -> None:
        k, staged = self.k, self.staged.stage(step)
        with self._share(unroll=self._copies or self._held is not None) as (turn, row, column):
            width = lanes(staged.layout.chunk)
            at, mask = self.locate(step, row, column + (Index() if self._copies else width))
            if self._copies:
                for piece in stored_pieces(self.tensor, at) or ():
                    with k.when(piece.mask):
                        source = k.input_memory(piece.argument)
                        staged.memory.start_copy(
                            staged.address(row, column), source, piece.address, mask
                        )
            elif self._held is not None:
                self._held[turn] = k.load(self.tensor, at, mask, fill=0)
            else:
                value = k.load(self.tensor, at, mask, fill=0)
                staged.memory.store(staged.address(row, column + width), value)

    def stash(self, step: Index) -> None:
        if self._held is not None:
            staged = self.staged.stage(step)
            with self._share(unroll=True) as (turn, row, column):
                address = staged.address(row, column + lanes(staged.layout.chunk))
                staged.memory.store(address, self._held[turn])

    @contextmanager
    def _share(self, unroll: bool) -> Generator[tuple[Index, Index, Index]]:
        """Loops over this work-item's chunks. Neighbours take chunks that lie close in memory."""
        k, layout = self.k, self.staged.layout
        with k.loop(self._turns, "turn", unroll) as turn:
            number, across = turn * k.group_size + self.item, layout.line // layout.chunk
            if self._along_rows:
                chunk, row = divmod(number, layout.height)
            else:
                shape = layout.length // layout.line, layout.height, across
                block, row, chunk = unflatten(number, shape)
                chunk += block * across
            with k.when(Mask.below(number, self._chunks)):
                yield turn, row, chunk * layout.chunk
