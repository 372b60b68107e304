"""The statements that create a program's buffers, and that run it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ...support.chains import COUNTERS, counter_bytes, launch_arguments
from ...support.errors import ModelError
from ...support.manifest import Branch, Call, Copy, Launch, Loop, Manifest, ReadSize, Step
from ...support.sizes import Dim, lowest
from .size_code import SizeCode, in_comment
from .spelling import braced, indented, string_literal, wrapped


class HostCode:
    """`offsets` says where each constant lies among the weights, by its digest."""

    def __init__(self, manifest: Manifest, offsets: Mapping[str, int]) -> None:
        self._manifest, self._offsets = manifest, offsets
        self._bindings: list[str] = []
        self._growing = _growing_blocks(manifest)
        self._copied = manifest.copied_buffers
        self.sizes = SizeCode(manifest)
        self.steps = [*self._uploads(), *self._steps(manifest.steps, 0)]
        self.checks = list(self._checks())
        self.setup = [*self._buffers(), *self._bindings]
        self.fitting = list(map(wrapped, self._fitting()))
        self.outputs = list(self._outputs())
        self.members = [
            *self.sizes.members,
            *map(wrapped, self._stepping()),
            *(f"cl_mem default{n} = nullptr;" for n in self._defaults()),
        ]

    def _defaults(self) -> dict[int, str]:
        return {self._manifest.inputs[name]: key for name, key in self._manifest.defaults.items()}

    def _size(self, number: int) -> str:
        return self.sizes.number(self._manifest.buffers[number].spec.nbytes)

    def _buffers(self) -> Iterator[str]:
        manifest = self._manifest
        growing = {manifest.buffers[number].offset for number in self._growing}
        made: dict[int | str, str] = {}
        yield f"buffer.resize({len(manifest.buffers)});"
        for offset, size in manifest.blocks.items():
            made[offset] = f"block{len(made)}"
            source = "growing()" if offset in growing else f"allocate({size})"
            yield f"const cl_mem {made[offset]} = {source};"
        for number, buffer in enumerate(manifest.buffers):
            size, key = self._size(number), buffer.weights or buffer.offset
            if key is not None and key in made:
                source = made[key]
            elif buffer.weights:
                source = f"constant(weights, {self._offsets[buffer.weights]}, {size})"
                made[buffer.weights] = f"buffer[{number}]"
            else:
                source = "growing()" if number in self._growing else f"allocate({size})"
            yield f"buffer[{number}] = {source};  // {in_comment(buffer.spec)}"
        for number, key in self._defaults().items():
            offset, size = self._offsets[key], self._size(number)
            yield f"default{number} = constant(weights, {offset}, {size});"
        if size := counter_bytes(manifest):
            yield f"const cl_mem counters = zeros({size});"

    def _fitting(self) -> Iterator[str]:
        if self._manifest.extents:
            yield f"check_extents({braced(map(self.sizes, self._manifest.extents))});"
        for number, buffer in enumerate(self._manifest.buffers):
            if buffer.sizes:
                yield f"write_table(buffer[{number}], {braced(map(self.sizes, buffer.sizes))});"
        caches = {cache.buffer for cache in self._manifest.caches}
        for number, tenants in self._growing.items():
            rooms = dict.fromkeys(map(self._room, tenants))
            grow = "grow_keeping" if number in caches else "grow"
            yield f"{grow}(buffer[{number}], {braced(rooms)});"

    def _room(self, number: int) -> str:
        room = self.sizes(self._manifest.buffers[number].spec.room)
        return f"is_stepping ? Size(0) : {room}" if number in self._copied else room

    def _stepping(self) -> Iterator[str]:
        """For each input that is a past, its axis. For each output, whether it is a present."""
        caches, manifest = self._manifest.caches, self._manifest
        axes, presents = {x.past: x.axis for x in caches}, {x.present for x in caches}
        numbers = (axes.get(name, -1) for name in manifest.inputs)
        yield f"const std::vector<int> past_axes = {braced(numbers)};"
        flags = (str(name in presents).lower() for name in manifest.outputs)
        yield f"const std::vector<bool> is_present = {braced(flags)};"

    def _outputs(self) -> Iterator[str]:
        for position, (name, n) in enumerate(self._manifest.outputs.items()):
            spec = self._manifest.buffers[n].spec
            fields = f"buffer[{n}]", braced(map(self.sizes, spec.shape)), self.sizes(spec.nbytes)
            yield f"case {position}: return {braced(fields)};  // {string_literal(name)}"

    def _uploads(self) -> Iterator[str]:
        for position, (name, n) in enumerate(self._manifest.inputs.items()):
            size, source = self._size(n), f"inputs[{position}]"
            prefix = "if (!is_stepping) " if n in self._copied else ""
            if name in self._manifest.defaults:
                yield f"if (!{source}) copy(buffer[{n}], default{n}, {size});"
                prefix = "else "
            elif self._manifest.caches and not prefix:
                prefix = f"if (!is_kept[{position}]) "
            yield f"{prefix}write(buffer[{n}], {source}, {size});  // {string_literal(name)}"
        for n, buffer in enumerate(self._manifest.buffers):
            if buffer.faults:
                yield f"fill(buffer[{n}], cl_int{{0}}, {self._size(n)});"

    def _checks(self) -> Iterator[str]:
        for n, buffer in enumerate(self._manifest.buffers):
            if buffer.faults:
                yield f"check_status(buffer[{n}], {braced(map(string_literal, buffer.faults))});"

    def _steps(self, steps: Sequence[Step], depth: int) -> Iterator[str]:
        for step in steps:
            match step:
                case Launch() if not self._copied.isdisjoint(step.buffers):
                    yield "if (!is_stepping) {"
                    yield from indented(self._launch(step))
                    yield "}"
                case Launch():
                    yield from self._launch(step)
                case Copy(source=int(source)):
                    size = f"{self._size(source)}{f', done{depth}' * step.into_row}"
                    yield f"copy(buffer[{step.target}], buffer[{source}], {size});"
                case Copy():
                    yield f"fill(buffer[{step.target}], cl_char{{0}}, {self._size(step.target)});"
                case Branch():
                    yield f"if (holds(buffer[{step.condition}])) {{"
                    yield from indented(self._steps(step.on_true, depth))
                    yield "} else {"
                    yield from indented(self._steps(step.on_false, depth))
                    yield "}"
                case Loop():
                    yield from self._loop(step, depth + 1)
                case ReadSize():
                    yield from self._read_size(step)
                case Call():
                    raise ModelError(f"the custom operator {step.operator!r} cannot be exported")

    def _read_size(self, step: ReadSize) -> Iterator[str]:
        measured = f"read_size(buffer[{step.count}], {string_literal(step.place)})"
        yield self.sizes.learning(step.size, measured)
        yield "fit();"

    def _loop(self, loop: Loop, depth: int) -> Iterator[str]:
        done = f"done{depth}"
        ending = f"throw std::out_of_range({string_literal(loop.fault)})" if loop.fault else "break"
        yield f"for (cl_long {done} = 0;; {done}++) {{"
        yield f"  fill(buffer[{loop.counter}], {done}, sizeof {done});"
        if loop.condition is not None:
            yield f"  if (!holds(buffer[{loop.condition}])) break;"
        yield f"  if ({done} == {self.sizes.number(loop.limit)}) {ending};"
        yield from indented(self._steps(loop.body, depth))
        yield "}"

    def _launch(self, launch: Launch) -> Iterator[str]:
        """An open number is bound at its lowest, and set before each launch."""
        kernel, bound = self._manifest.kernels[launch.kernel], f"launches[{len(self._bindings)}]"
        integers, numbers = launch_arguments(launch)
        buffers = ["counters" if n == COUNTERS else f"buffer[{n}]" for n in numbers]
        sizes = f'"{launch.kernel}", {lowest(kernel.groups)}, {kernel.group_size}'
        arguments = f"{braced(map(lowest, integers))}, {braced(buffers)}"
        self._bindings.append(wrapped(f"launches.push_back(bind({sizes}, {arguments}));"))
        for part in launch.parts or [launch]:
            yield f"// {part.kernel}: {', '.join(map(string_literal, part.nodes))}".rstrip(": ")
        for position, integer in enumerate(integers):
            if isinstance(integer, Dim):
                yield f"set_argument({bound}, {position}, {self.sizes(integer)});"
        groups = f", {self.sizes(kernel.groups)}" if isinstance(kernel.groups, Dim) else ""
        guard = "" if launch.only_if == 1 else f"if ({self.sizes.number(launch.only_if)}) "
        yield f"{guard}launch({bound}{groups});"


def _growing_blocks(manifest: Manifest) -> dict[int, list[int]]:
    """The tenants of each allocation whose size is open, by the number of its first buffer."""
    first_at: dict[int, int] = {}
    blocks = defaultdict[int, list[int]](list)
    for number, buffer in enumerate(manifest.buffers):
        first = number if buffer.offset is None else first_at.setdefault(buffer.offset, number)
        blocks[first].append(number)
    is_open = [buffer.spec.is_open for buffer in manifest.buffers]
    return {first: own for first, own in blocks.items() if any(is_open[n] for n in own)}
