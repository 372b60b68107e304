"""Which memory each buffer has during a run. It is worked out once for each set of sizes."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from weakref import WeakKeyDictionary

import pyopencl as cl

from ..support.dtypes import Array, TensorSpec
from ..support.manifest import Manifest
from ..support.sizes.spelling import as_tuple_function
from ..support.sizes.values import SizeValues
from .blocks import Tenants
from .packing import Packs
from .run_sizes import RunSizes
from .sharing import SharedWeights

MOST_LAYOUTS = 64


class Layout:
    """Which buffers share each block of scratch memory. Many sets of sizes have the same."""

    def __init__(self, blocks: Sequence[Tenants], fixed: Mapping[int, cl.Buffer]) -> None:
        self.fixed = fixed
        """Those that lie elsewhere: in a pack, or in an input's default."""
        needed = [tenants for tenants in blocks if set(tenants.numbers) - fixed.keys()]
        self.blocks = [[n for n in tenants.numbers if n not in fixed] for tenants in needed]
        self._rooms = as_tuple_function([room for tenants in needed for room in tenants.rooms])
        self._spans = [*pairwise(accumulate((len(x.rooms) for x in needed), initial=0))]

    def block_sizes(self, values: SizeValues) -> list[int]:
        rooms = self._rooms(values.symbols)
        return [max(rooms[start:end]) for start, end in self._spans]


@dataclass
class Placement:
    layout: Layout
    block_sizes: list[int]


@dataclass
class FirstPlacement(Placement):
    """That from the start of a run, with the way that each array takes."""

    packed_inputs: dict[str, Array] = field(default_factory=dict[str, Array])
    packed_outputs: dict[str, Array] = field(default_factory=dict[str, Array])
    """Both are views of their pack."""
    loose_inputs: dict[str, int] = field(default_factory=dict[str, int])
    loose_outputs: dict[str, int] = field(default_factory=dict[str, int])
    lendable_outputs: dict[int, TensorSpec] = field(default_factory=dict[int, TensorSpec])
    """The loose ones that kernels can write straight into the caller's memory."""
    largest_loose: int = 0
    """In bytes, of the inputs and the lendable outputs."""


class Placements:
    """For one execution context, at the sizes that it has now."""

    def __init__(
        self,
        manifest: Manifest,
        weights: Mapping[str, SharedWeights],
        stages: Sequence[Sequence[Tenants]],
        sizes: RunSizes,
        packs: Packs,
    ) -> None:
        self._manifest, self._sizes, self._packs = manifest, sizes, packs
        self._defaults = {name: weights[digest] for name, digest in manifest.defaults.items()}
        defaulted = [Tenants.of(manifest, [manifest.inputs[x]]) for x in manifest.defaults]
        self._first_blocks = [*stages[0], *defaulted]
        self._lendable = lendable_outputs(manifest, stages[0])
        self._first_layouts: dict[tuple[object, ...], Layout] = {}
        self._later_layouts = [Layout(stage, {}) for stage in stages[1:]]
        self._first = WeakKeyDictionary[SizeValues, dict[tuple[bool, ...], FirstPlacement]]()

    def first(self, given: Container[str], packing: bool) -> FirstPlacement:
        values, key = self._sizes.values, (packing, *map(given.__contains__, self._defaults))
        if (placement := self._first.get(values, {}).get(key)) is None:
            placement = self._new_first(given, packing)
            self._first.setdefault(values, {})[key] = placement
        return placement

    def later(self, stage: int) -> Placement:
        """For the buffers that waited on a size."""
        layout = self._later_layouts[stage - 1]
        return Placement(layout, layout.block_sizes(self._sizes.values))

    def _new_first(self, given: Container[str], packing: bool) -> FirstPlacement:
        manifest, packs, spec = self._manifest, self._packs, self._sizes.spec
        if packing and packs.widen(self._sizes.values):
            self._first.clear()
            self._first_layouts.clear()
        packed = packs.fitting(self._sizes.values) if packing else ()
        layout = self._first_layout(packed, tuple(x for x in self._defaults if x not in given))
        new = FirstPlacement(layout, layout.block_sizes(self._sizes.values))
        for name, number in manifest.inputs.items():
            if name in given and number in packed:
                new.packed_inputs[name] = packs.inputs.view(number, spec(number))
            elif name in given:
                new.loose_inputs[name] = number
        for name, number in manifest.outputs.items():
            if number in packed and number in self._lendable:
                new.packed_outputs[name] = packs.outputs.view(number, spec(number))
            else:
                new.loose_outputs[name] = number
        new.lendable_outputs = {n: spec(n) for n in self._lendable if n not in packed}
        loose = *map(spec, new.loose_inputs.values()), *new.lendable_outputs.values()
        new.largest_loose = max((each.nbytes for each in loose), default=0)
        return new

    def _first_layout(self, packed: tuple[int, ...], left_out: tuple[str, ...]) -> Layout:
        if (layout := self._first_layouts.get((packed, left_out))) is None:
            if len(self._first_layouts) == MOST_LAYOUTS:
                self._first_layouts.clear()
            # No kernel writes to an input, so all contexts share its default.
            defaults = {self._manifest.inputs[x]: self._defaults[x].buffer for x in left_out}
            layout = Layout(self._first_blocks, self._packs.buffers(packed) | defaults)
            self._first_layouts[packed, left_out] = layout
        return layout


def lendable_outputs(manifest: Manifest, first_stage: Sequence[Tenants]) -> list[int]:
    """Those that kernels write, under one name only, and whose size is known from the start."""
    numbers = list(manifest.outputs.values())
    known = {n for tenants in first_stage for n in tenants.numbers}
    written = (n for n in numbers if manifest.buffers[n].offset is not None)
    return [n for n in written if n in known and numbers.count(n) == 1]
