"""Building kernels, from a binary where there is one."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl._cl import _Program  # pyright: ignore[reportPrivateUsage]

from ..support.dtypes import Array
from ..support.errors import BuildError
from ..support.manifest import Manifest
from . import cache
from .devices import Device
from .scrubbing import scrubbed
from .signals import keeping_signal_handlers


@keeping_signal_handlers()
def build(
    device: Device, manifest: Manifest, kernels: Iterable[str], binaries: Mapping[str, Array]
) -> cl.Program:
    """`binaries` are cache entries that came with a saved program."""
    source, options, key = _recipe(device, manifest, kernels)
    if binary := binaries[key].tobytes() if key in binaries else cache.recall(key):
        with suppress(cl.Error, BuildError):
            return _built(_Program(device.context, [device.handle], [binary]), device, options)

    try:
        program = _built(_Program(device.context, source), device, options)
        if manifest.binary_edits:
            binary = program.binaries[0]
            for old, new in manifest.binary_edits:
                binary = binary.replace(old.encode(), new.encode())
            program = _built(_Program(device.context, [device.handle], [binary]), device, options)
    except (cl.Error, BuildError) as error:
        raise BuildError(f"the driver failed to build kernels for {device}: {error}") from None
    with suppress(cl.Error):
        cache.store(key, scrubbed(program.binaries[0]))
    return program


@keeping_signal_handlers()
def binaries_of(
    device: Device, manifest: Manifest, binaries: Mapping[str, Array]
) -> Mapping[str, Array]:
    """`binaries`, with an entry for all the manifest's kernels on this device."""
    *_, key = _recipe(device, manifest, manifest.launched)
    found = {name: binary.tobytes() for name, binary in binaries.items()}
    if key not in found and manifest.kernels:
        found[key] = cache.recall(key) or build(device, manifest, manifest.launched, {}).binaries[0]
    return {name: np.frombuffer(scrubbed(binary), np.uint8) for name, binary in found.items()}


def _built(handle: Any, device: Device, options: Iterable[str]) -> cl.Program:
    """pyopencl's own `build` keeps a second cache, and warns of the line that some drivers log."""
    try:
        handle._build(options=" ".join(options).encode(), devices=[device.handle])
    except cl.Error as error:
        log = handle.get_build_info(device.handle, cl.program_build_info.LOG)
        raise BuildError(f"{error}\n{log}") from None
    return cl.Program(handle)


def _recipe(
    device: Device, manifest: Manifest, kernels: Iterable[str]
) -> tuple[str, tuple[str, ...], str]:
    """The source, the build options, and the cache key of what they give."""
    source, options = manifest.source(kernels), manifest.build_options + device.build_options
    identity = repr((str(device), device.handle.platform.version, options, source))
    return source, options, hashlib.sha256(identity.encode()).hexdigest()
