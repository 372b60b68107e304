"""The buffers in which kernels report an index that is out of range."""

from collections.abc import Sequence
from itertools import compress

from ..support.dtypes import Array
from ..support.errors import InputError
from ..support.manifest import Manifest
from .devices import Device
from .memory import aligned_array, allocate, over


class Statuses:
    """Of one execution context. In coherent memory, the host sees them without a transfer."""

    def __init__(self, device: Device, manifest: Manifest, is_coherent: bool) -> None:
        described = {n: buffer for n, buffer in enumerate(manifest.buffers) if buffer.faults}
        self._faults = [buffer.faults for buffer in described.values()]
        self._images = [aligned_array(buffer.spec) for buffer in described.values()]
        for image in self._images:
            image.fill(0)
        self.buffers = {
            n: over(device, image) if is_coherent else allocate(device, image.nbytes, image)
            for n, image in zip(described, self._images)
        }
        self.to_read = () if is_coherent else tuple(described)

    def check(self, read: Sequence[Array]) -> None:
        """After a run, with the contents of the buffers in `to_read`."""
        for faults, flags in zip(self._faults, read or self._images):
            for fault in compress(faults, flags.tolist()):
                raise InputError(fault)
