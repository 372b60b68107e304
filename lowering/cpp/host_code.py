"""The statements that create a program's buffers, and that run it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

from ...support.chains import COUNTERS, counter_bytes, launch_arguments
from ...support.errors import ModelError
from ...support.manifest import Branch, Call, Copy, Launch, Loop, Manifest, Step
from .spelling import braced, indented, string_literal


class HostCode:
    """`offsets` says where each constant lies among the weights, by its digest."""

    def __init__(self, manifest: Manifest, offsets: Mapping[str, int]) -> None:
        self._manifest, self._offsets = manifest, offsets
        self._bindings: list[str] = []
        self.steps = [*self._uploads(), *self._steps(manifest.steps, 0), *self._downloads()]
        self.setup = [*self._buffers(), *self._bindings]
        self.members = [
            f"cl_mem buffer[{len(manifest.buffers)}] = {{}};",
            *(f"cl_mem default{n} = nullptr;" for n in self._defaults()),
            "std::vector<Launch> launches;",
        ]

    def _defaults(self) -> dict[int, str]:
        return {self._manifest.inputs[name]: key for name, key in self._manifest.defaults.items()}

    def _size(self, number: int) -> int:
        return self._manifest.buffers[number].spec.nbytes

    def _buffers(self) -> Iterator[str]:
        manifest = self._manifest
        made: dict[int | str, str] = {}
        for offset, size in manifest.blocks.items():
            made[offset] = f"block{len(made)}"
            yield f"const cl_mem {made[offset]} = allocate({size});"
        for number, buffer in enumerate(manifest.buffers):
            size, key = self._size(number), buffer.weights or buffer.offset
            if key is not None and key in made:
                source = made[key]
            elif buffer.weights:
                source = f"constant(weights, {self._offsets[buffer.weights]}, {size})"
                made[buffer.weights] = f"buffer[{number}]"
            else:
                source = f"allocate({size})"
            yield f"buffer[{number}] = {source};  // {buffer.spec}"
        for number, key in self._defaults().items():
            offset, size = self._offsets[key], self._size(number)
            yield f"default{number} = constant(weights, {offset}, {size});"
        if size := counter_bytes(manifest):
            yield f"const cl_mem counters = zeros({size});"

    def _uploads(self) -> Iterator[str]:
        for position, (name, n) in enumerate(self._manifest.inputs.items()):
            size, source = self._size(n), f"inputs[{position}]"
            if name in self._manifest.defaults:
                yield f"if (!{source}) copy(buffer[{n}], default{n}, {size});"
            prefix = "else " * (name in self._manifest.defaults)
            yield f"{prefix}write(buffer[{n}], {source}, {size});  // {string_literal(name)}"
        for n, buffer in enumerate(self._manifest.buffers):
            if buffer.faults:
                yield f"fill(buffer[{n}], cl_int{{0}}, {self._size(n)});"

    def _downloads(self) -> Iterator[str]:
        for position, (name, n) in enumerate(self._manifest.outputs.items()):
            read = f"read(outputs[{position}], buffer[{n}], {self._size(n)});"
            yield f"{read}  // {string_literal(name)}"
        for n, buffer in enumerate(self._manifest.buffers):
            if buffer.faults:
                yield f"check_status(buffer[{n}], {braced(map(string_literal, buffer.faults))});"
        yield "finish();"

    def _steps(self, steps: Sequence[Step], depth: int) -> Iterator[str]:
        for step in steps:
            match step:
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
                case Call():
                    raise ModelError(f"the custom operator {step.operator!r} cannot be exported")

    def _loop(self, loop: Loop, depth: int) -> Iterator[str]:
        done = f"done{depth}"
        ending = f"throw std::out_of_range({string_literal(loop.fault)})" if loop.fault else "break"
        yield f"for (cl_long {done} = 0;; {done}++) {{"
        yield f"  fill(buffer[{loop.counter}], {done}, sizeof {done});"
        if loop.condition is not None:
            yield f"  if (!holds(buffer[{loop.condition}])) break;"
        yield f"  if ({done} == {loop.limit}) {ending};"
        yield from indented(self._steps(loop.body, depth))
        yield "}"

    def _launch(self, launch: Launch) -> Iterator[str]:
        kernel = self._manifest.kernels[launch.kernel]
        integers, numbers = launch_arguments(launch)
        buffers = ["counters" if n == COUNTERS else f"buffer[{n}]" for n in numbers]
        sizes = f'"{launch.kernel}", {kernel.groups}, {kernel.group_size}'
        binding = f"launches.push_back(bind({sizes}, {braced(integers)}, {braced(buffers)}));"
        for part in launch.parts or [launch]:
            yield f"// {part.kernel}: {', '.join(map(string_literal, part.nodes))}".rstrip(": ")
        yield f"launch(launches[{len(self._bindings)}]);"
        self._bindings.append("\n".join(textwrap.wrap(binding, 96, subsequent_indent=" " * 8)))
