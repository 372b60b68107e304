"""Finding OpenCL drivers, and saying how to get one."""

import atexit
import os
import platform
import shutil
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from tempfile import mkdtemp

import pyopencl as cl
from platformdirs import user_cache_path

from ..support.errors import DeviceError
from .forking import claim_driver, driver_is_inherited, require_own_driver

_INTEL_LIBRARIES = ("libintelocl.so", "intelocl64.dll")
_PACKAGES = {
    "debian": "sudo apt install pocl-opencl-icd",
    "fedora": "sudo dnf install pocl",
    "arch": "sudo pacman -S pocl",
    "suse": "sudo zypper install pocl",
    "alpine": "sudo apk add pocl",
}
_scratch_caches: list[str] = []
"""The folder that PoCL was given, if it cannot write into its own."""


@contextmanager
def starting_drivers() -> Generator[list[cl.Platform]]:
    """Drivers read their settings while their devices are first listed, so these last that long."""
    claim_driver()
    # PoCL reads this one at each kernel's first launch, and would otherwise compile that again.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    if not _is_writable(user_cache_path("pytools")):  # pyopencl would fail to make a kernel
        cl._PYOPENCL_NO_CACHE = True  # pyright: ignore[reportPrivateUsage]
    settings = _settings()
    earlier = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield _platforms()
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(earlier)


def _settings() -> dict[str, str]:
    settings: dict[str, str] = {}
    if _owns_all_cores() and "POCL_AFFINITY" not in os.environ:
        settings["POCL_AFFINITY"] = "1"
    if not _is_writable(pocl_cache_folder()):  # PoCL would list no device
        _scratch_caches.append(_scratch_folder())
        settings["POCL_CACHE_DIR"] = _scratch_caches[-1]
    if library := _intel_runtime():
        listed = [library, os.environ.get("OCL_ICD_FILENAMES")]
        settings["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, listed))
    return settings


def _platforms() -> list[cl.Platform]:
    try:
        return list(cl.get_platforms())
    except cl.Error:
        return []


def installation_advice() -> str:
    """What to install on this system."""
    options: list[str] = []
    if sys.platform == "linux":
        with suppress(OSError):
            release = platform.freedesktop_os_release()
            family = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
            options += [f"`{_PACKAGES[name]}`" for name in family if name in _PACKAGES][:1]
    if platform.machine().lower() in ("x86_64", "amd64") and sys.platform != "darwin":
        options.append("`pip install intel-opencl-rt intel-cmplr-lib-rt` (Clave's `cpu` extra)")
    cpu = " or ".join(options) or "`conda install -c conda-forge pocl`"
    return f"For a GPU, install its maker's driver. For the CPU, run {cpu}."


@contextmanager
def driver_errors(doing: str) -> Generator[None]:
    require_own_driver()
    try:
        yield
    except cl.Error as error:
        raise DeviceError(f"the OpenCL driver failed while {doing}: {error}") from None


def pocl_cache_folder() -> str:
    """Spelled as PoCL spells it."""
    if _scratch_caches:
        return _scratch_caches[0]
    caches = os.environ.get("XDG_CACHE_HOME") or f"{os.environ.get('HOME', '/tmp')}/.cache"
    return os.environ.get("POCL_CACHE_DIR") or f"{caches}/pocl/kcache"


def _intel_runtime() -> str | None:
    """The library from the `cpu` extra, whose own registration file is broken."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("intel-opencl-rt") or ():
            if file.name in _INTEL_LIBRARIES:
                return os.path.normpath(str(file.locate()))
    return None


def _is_writable(folder: str | Path) -> bool:
    """Whether it is, or can be made."""
    nearest = next(filter(os.path.exists, [folder, *Path(folder).absolute().parents]))
    return Path(nearest).is_dir() and os.access(nearest, os.W_OK)


def _scratch_folder() -> str:
    """It is removed when this process ends, but not when a forked child does."""
    folder = mkdtemp(prefix="clave-pocl-")
    atexit.register(lambda: driver_is_inherited() or shutil.rmtree(folder, ignore_errors=True))
    return folder


def _owns_all_cores() -> bool:
    """PoCL is much faster with pinned threads, but pins them to cores 0, 1, ... regardless."""
    return sys.platform == "linux" and len(os.sched_getaffinity(0)) == os.cpu_count()
