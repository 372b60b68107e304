"""A program whose kernels are built, and whose weights are on the device."""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from ..support.dtypes import Array, DType
from ..support.errors import DeviceError
from ..support.manifest import Manifest
from .compiled import CompiledProgram
from .devices import Device
from .drivers import driver_errors
from .execution import ExecutionContext
from .sharing import shared_kernels, shared_weights


class DeviceProgram(CompiledProgram):
    def __init__(self, device: Device, manifest: Manifest, weights: Mapping[str, Array]) -> None:
        inputs, outputs = (
            {name: manifest.buffers[number].spec for name, number in named.items()}
            for named in (manifest.inputs, manifest.outputs)
        )
        super().__init__(str(device), inputs, outputs, manifest.defaults)
        uses_doubles = any(buffer.spec.dtype is DType.FLOAT64 for buffer in manifest.buffers)
        if uses_doubles and "cl_khr_fp64" not in device.handle.extensions:
            raise DeviceError(f"the model uses float64, which {device} does not have")
        self.manifest, self._target = manifest, device
        self._weights = {key: shared_weights(device, key, array) for key, array in weights.items()}
        self._kernels = shared_kernels(device, manifest)
        self._idle: SimpleQueue[ExecutionContext] = SimpleQueue()
        self._idle.put(self.new_context())

    def new_context(self, profiling: bool = False) -> ExecutionContext:
        with driver_errors(f"preparing to run on {self._target}"):
            return ExecutionContext(
                self._target, self.manifest, self._kernels, self._weights, profiling
            )

    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        with self._borrowed_context() as context:
            context.upload(inputs)
            context.launch()
            return context.download()

    @contextmanager
    def _repeatable(self, inputs: dict[str, Array]) -> Generator[Callable[[], object]]:
        with self._borrowed_context() as context:
            context.upload(inputs)
            yield context.launch_and_wait
            context.download()

    @contextmanager
    def _borrowed_context(self) -> Generator[ExecutionContext]:
        """A context that a run leaves by an error is dropped, with whatever state it holds."""
        try:
            context = self._idle.get_nowait()
        except Empty:
            context = self.new_context()
        with driver_errors(f"running on {self._target}"):
            yield context
        self._idle.put(context)
