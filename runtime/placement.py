"""Which memory each buffer has during a run. It is worked out once for each set of sizes."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import pyopencl as cl

from ..support.dtypes import Array, TensorSpec
from ..support.manifest import Manifest
from ..support.sizes.values import SizeValues
from .blocks import Tenants
from .devices import Device
from .packing import HostMemory, Pack, slot_sizes
from .run_sizes import RunSizes
from .sharing import SharedWeights


@dataclass
class Placement:
    blocks: list[list[int]] = field(default_factory=list[list[int]])
    """The buffers that share each block of scratch memory."""
    block_sizes: list[int] = field(default_factory=list[int])
    fixed: dict[int, cl.Buffer] = field(default_factory=dict[int, cl.Buffer])
    """Those that lie elsewhere: in a pack, or in an input's default."""

    def binds_like(self, other: "Placement") -> bool:
        """Whether the same blocks would give each buffer the same memory."""
        return self is other or (self.blocks, self.fixed) == (other.blocks, other.fixed)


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
        device: Device,
        queue: cl.CommandQueue,
        manifest: Manifest,
        weights: Mapping[str, SharedWeights],
        stages: Sequence[Sequence[Tenants]],
        sizes: RunSizes,
        memory: HostMemory,
    ) -> None:
        self._device, self._queue, self._manifest = device, queue, manifest
        self._defaults = {name: weights[digest] for name, digest in manifest.defaults.items()}
        self._stages, self._sizes = stages, sizes
        self._defaulted = [Tenants.of(manifest, [manifest.inputs[x]]) for x in manifest.defaults]
        self._memory: HostMemory = memory
        self._lendable = _lendable_outputs(manifest, stages[0])
        self._input_slots = slot_sizes(manifest, manifest.inputs.values())
        self._output_slots = slot_sizes(manifest, self._lendable)
        self._first = WeakKeyDictionary[SizeValues, dict[tuple[bool, ...], FirstPlacement]]()
        self._later = WeakKeyDictionary[SizeValues, dict[int, Placement]]()

    @cached_property
    def input_pack(self) -> Pack:
        return Pack(self._device, self._queue, self._input_slots, self._memory)

    @cached_property
    def output_pack(self) -> Pack:
        return Pack(self._device, self._queue, self._output_slots, self._memory)

    def first(self, given: Container[str], packing: bool) -> FirstPlacement:
        known = self._first.setdefault(self._sizes.values, {})
        key = packing, *map(given.__contains__, self._manifest.defaults)
        if key not in known:
            known[key] = self._new_first(given, packing)
        return known[key]

    def later(self, stage: int) -> Placement:
        """For the buffers that waited on a size."""
        known = self._later.setdefault(self._sizes.values, {})
        if stage not in known:
            self._add_blocks(placement := Placement(), self._stages[stage])
            known[stage] = placement
        return known[stage]

    def _new_first(self, given: Container[str], packing: bool) -> FirstPlacement:
        manifest, spec, new = self._manifest, self._sizes.spec, FirstPlacement()

        def fits(number: int, slots: Mapping[int, int]) -> bool:
            return packing and number in slots and spec(number).room <= slots[number]

        for name, number in manifest.inputs.items():
            if name not in given:  # no kernel writes to an input
                new.fixed[number] = self._defaults[name].buffer
            elif fits(number, self._input_slots):
                new.fixed[number] = self.input_pack.slots[number]
                new.packed_inputs[name] = self.input_pack.view(number, spec(number))
            else:
                new.loose_inputs[name] = number
        for name, number in manifest.outputs.items():
            if fits(number, self._output_slots):
                new.fixed[number] = self.output_pack.slots[number]
                new.packed_outputs[name] = self.output_pack.view(number, spec(number))
            else:
                new.loose_outputs[name] = number
        new.lendable_outputs = {n: spec(n) for n in self._lendable if n not in new.fixed}
        loose = *new.loose_inputs.values(), *new.lendable_outputs
        new.largest_loose = max((spec(n).nbytes for n in loose), default=0)
        self._add_blocks(new, [*self._stages[0], *self._defaulted])
        return new

    def _add_blocks(self, placement: Placement, blocks: Sequence[Tenants]) -> None:
        for tenants in blocks:
            is_whole = placement.fixed.keys().isdisjoint(numbers := tenants.numbers)
            if left := numbers if is_whole else [n for n in numbers if n not in placement.fixed]:
                placement.blocks.append(left)
                placement.block_sizes.append(max(map(self._sizes.values, tenants.rooms)))


def _lendable_outputs(manifest: Manifest, first_stage: Sequence[Tenants]) -> list[int]:
    """Those that kernels write, under one name only, and whose size is known from the start."""
    numbers = list(manifest.outputs.values())
    known = {n for tenants in first_stage for n in tenants.numbers}
    written = (n for n in numbers if manifest.buffers[n].offset is not None)
    return [n for n in written if n in known and numbers.count(n) == 1]
