"""A program whose kernels are built, and whose weights are on the device."""

import dataclasses
import os
import re
from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, nullcontext
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy.typing as npt
import pyopencl as cl

from ..support.custom_ops import registered
from ..support.dtypes import Array, DType
from ..support.errors import DeviceError
from ..support.manifest import Manifest
from .building import binaries_of
from .compiled import CompiledProgram
from .device_state import DeviceState
from .devices import Device, Kind, choose_device
from .drivers import driver_errors
from .execution import ExecutionContext
from .forking import require_own_driver
from .memory import read
from .saved import Executable, save
from .sharing import SharedKernel, SharedWeights, shared_kernels, shared_weights
from .signals import keeping_signal_handlers
from .state import State

if TYPE_CHECKING:
    from pyopencl.array import Array as DeviceArray

_OUT_OF_MEMORY = "ALLOCATION_FAILURE|OUT_OF_HOST_MEMORY|OUT_OF_RESOURCES"

T = TypeVar("T")


class _Loaded(NamedTuple):
    device: Device
    kernels: dict[str, SharedKernel]
    weights: dict[str, SharedWeights]


class DeviceProgram(CompiledProgram):
    def __init__(self, device: Device, executable: Executable) -> None:
        self.__setstate__((str(device), executable))
        self._load(device)
        self._idle.put(self.new_context())

    def __getstate__(self) -> tuple[str, Executable]:
        return self.device, self.executable()

    def __setstate__(self, state: tuple[str, Executable]) -> None:
        """It leaves the driver alone, since a process pool loses a task that fails to unpickle."""
        device, self._executable = state
        self.manifest, self.ir = self._executable.manifest, self._executable.ir
        super().__init__(device, self.manifest.signature)
        self._loaded: _Loaded | None = None
        self._idle: SimpleQueue[ExecutionContext] = SimpleQueue()
        self._has_run = False

    @property
    def target(self) -> Device:
        return self._load().device

    @property
    def queue(self) -> cl.CommandQueue:
        return self.target.queue

    @property
    def weights(self) -> dict[str, SharedWeights]:
        """By digest."""
        return self._load().weights

    def executable(self) -> Executable:
        """The weights come back from the device, so that the host need not keep them."""
        executable, loaded = self._executable, self._loaded
        if loaded is None:
            return executable
        with self._reporting("reading weights"):
            weights = {
                digest: read(self.queue, loaded.weights[digest].buffer, spec)
                for digest, spec in self.manifest.weights.items()
            }
            binaries = binaries_of(loaded.device, self.manifest, executable.binaries)
        return dataclasses.replace(executable, weights=weights, binaries=binaries)

    def save(self, path: str | os.PathLike[str]) -> None:
        save(self.executable(), path)

    def new_state(self, constants: Mapping[str, npt.ArrayLike] = {}) -> State:
        device, kernels, weights = self._load()
        return DeviceState(device, self.manifest, kernels, weights, constants, self._reporting)

    def new_context(self, profiling: bool = False) -> ExecutionContext:
        device, kernels, weights = self._load()
        with self._reporting("preparing to run"):
            return ExecutionContext(device, self.manifest, kernels, weights, profiling)

    def _load(self, device: Device | None = None) -> _Loaded:
        """Once, or harmlessly again if two threads are the first to use an unpickled program."""
        require_own_driver()
        executable, manifest = self._executable, self.manifest
        if self._loaded is not None:
            return self._loaded
        device = device or device_for(manifest, self.device)
        self._device = str(device)
        _require_room(device, manifest.allocations)
        _require_fit(device, executable)
        for operator in manifest.custom_operators:
            registered(operator)
        with self._reporting("loading the program"):
            kernels = shared_kernels(device, manifest, executable.binaries)
            weights = shared_weights(device, executable.weights)
        self._loaded = _Loaded(device, kernels, weights)
        self._executable = dataclasses.replace(executable, weights={})
        return self._loaded

    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        return self._in_context(ExecutionContext.run, inputs)

    def _run_on_device(self, inputs: dict[str, Any]) -> "dict[str, DeviceArray]":
        return self._in_context(ExecutionContext.run_on_device, inputs)

    def _in_context(self, run: Callable[[ExecutionContext, Any], T], inputs: object) -> T:
        """After the first run it enters no context manager, which would outlast a small one."""
        if not self._has_run:
            with self._borrowed_context() as context:
                return run(context, inputs)
        context = self._idle_context()
        try:
            outputs = run(context, inputs)
        except Exception:
            with self._reporting("running"):
                raise
        self._idle.put(context)
        return outputs

    def _idle_context(self) -> ExecutionContext:
        require_own_driver()
        try:
            return self._idle.get_nowait()
        except Empty:
            return self.new_context()

    @contextmanager
    def _repeatable(self, inputs: dict[str, Array]) -> Generator[Callable[[], object]]:
        with self._borrowed_context() as context:
            context.upload(inputs)
            yield context.launch_and_wait
            context.download()

    @contextmanager
    def _borrowed_context(self) -> Generator[ExecutionContext]:
        """A context that a run leaves by an error is dropped, with whatever state it holds."""
        context = self._idle_context()
        # A driver may generate code at a kernel's first launch.
        guard = nullcontext() if self._has_run else keeping_signal_handlers()
        with self._reporting("running"), guard:
            yield context
        self._has_run = True
        self._idle.put(context)

    @contextmanager
    def _reporting(self, doing: str) -> Generator[None]:
        """Drivers allocate lazily, so memory can run out at any step."""
        try:
            with driver_errors(f"{doing} on {self.device}"):
                yield
        except (DeviceError, MemoryError) as error:
            if isinstance(error, DeviceError) and not re.search(_OUT_OF_MEMORY, str(error)):
                raise
            needed = sum(self.manifest.allocations)
            raise DeviceError(
                f"out of memory: the program needs {needed:,} bytes; {error}"
            ) from None


def device_for(
    manifest: Manifest, built_for: str, kind: Kind | None = None, wanted: str | int | None = None
) -> Device:
    """For a program that is compiled already."""
    if kind is None and wanted is None and "chains" in manifest.features:
        kind = "cpu"  # no GPU could run it
    return choose_device(kind, wanted, built_for)


def _require_room(device: Device, allocations: list[int]) -> None:
    largest, most = max(allocations, default=0), device.handle.max_mem_alloc_size
    if largest > most:
        raise DeviceError(
            f"the program needs a buffer of {largest:,} bytes; {device} allows {most:,}"
        )
    if (needed := sum(allocations)) > (room := device.handle.global_mem_size):
        raise DeviceError(f"the program needs {needed:,} bytes of memory; {device} has {room:,}")


def _require_fit(device: Device, executable: Executable) -> None:
    """Kernels are portable source, but their sizes were chosen for one device's limits."""
    buffers, kernels = executable.manifest.buffers, executable.manifest.kernels.values()
    uses_doubles = any(buffer.spec.dtype is DType.FLOAT64 for buffer in buffers)
    if uses_doubles and "cl_khr_fp64" not in device.handle.extensions:
        raise DeviceError(f"the model uses float64, which {device} does not have")
    if device.miscompiles_barriers and any(x.group_size > 1 and x.local_bytes for x in kernels):
        raise DeviceError(
            f"the program has a GPU's schedules, whose barriers {device} builds wrongly: "
            "compile it again from its model, or use PoCL 7"
        )
    limits, features = device.description, executable.manifest.features
    local_memory = device.likely_local_memory
    shortfalls = {
        "other instructions": not set(features) <= set(device.likely_features),
        "larger work-groups": any(each.group_size > limits.max_group_size for each in kernels),
        "more local memory": any(each.local_bytes > local_memory for each in kernels),
    }
    if needs := [need for need, is_short in shortfalls.items() if is_short]:
        raise DeviceError(
            f"the program was built for {executable.device}, and needs {' and '.join(needs)} "
            f"than {device} has: compile it again from its model"
        )
