"""Programs as they are stored, before any device is involved."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..support.blobs import Blobs
from ..support.container import Container, read_container
from ..support.dtypes import Array
from ..support.errors import InputError, ModelError
from ..support.files import replacing
from ..support.formats import ir_version
from ..support.manifest import Buffer, Launch, Manifest, Work
from ..support.sizes import OpenSizeError
from ..support.sizes.values import from_data, to_data
from .validation import validate

if TYPE_CHECKING:
    from cattrs import Converter


_MALFORMED = LookupError, TypeError, ValueError, RecursionError, ExceptionGroup, OpenSizeError


@dataclass(frozen=True)
class SavedGraph:
    ir: str
    weights: Mapping[str, Array]
    """By digest."""
    is_reference: bool = False
    """Whether it was compiled for the `ref` target."""

    def to_container(self) -> Container:
        kind = "reference" if self.is_reference else "graph"
        return _container({"kind": kind}, self.ir, weights=self.weights)


@dataclass(frozen=True)
class Executable:
    """All that a device needs to run a program."""

    manifest: Manifest
    ir: str
    """For people and tools. A run never parses it."""
    weights: Mapping[str, Array]
    device: str
    """What it was compiled for."""
    binaries: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """Entries of the kernel cache, which save a build on the same device."""

    def to_container(self) -> Container:
        manifest = _converter().unstructure(self.manifest)
        description = {"kind": "compiled", "device": self.device, "manifest": manifest}
        return _container(description, self.ir, weights=self.weights, binaries=self.binaries)


def checked_suffix(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in (".clave", ".json"):
        raise InputError(f"cannot save as {path}: the name should end in .clave or .json")
    return suffix


def save(saved: SavedGraph | Executable, path: str | os.PathLike[str]) -> None:
    suffix, container = checked_suffix(path), saved.to_container()
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        (container.write_json if suffix == ".json" else container.write_binary)(file)


def read_saved(path: Path, is_json: bool) -> SavedGraph | Executable:
    """Only an executable's weights still depend on the file, until a device has taken them."""
    container = read_container(path, is_json)
    description, blobs = container.description, cast(Blobs, container.blobs)
    try:
        if (kind := description["kind"]) != "compiled":
            ir = "\n".join(description["ir"])
            return SavedGraph(ir, dict(blobs.folder("weights")), kind == "reference")
        executable = executable_of(container)
        validate(executable.manifest, blobs.folder("weights").blanks())
        return executable
    except _MALFORMED as error:
        raise ModelError(f"{path} does not describe a program: {_first(error)}") from None


def _first(error: BaseException) -> BaseException:
    """cattrs wraps an error in a group for each level of the description."""
    grouped: tuple[BaseException, ...] = getattr(error, "exceptions", ())
    return _first(grouped[0]) if grouped else error


def executable_of(container: Container) -> Executable:
    description, blobs = container.description, cast(Blobs, container.blobs)
    return Executable(
        _converter().structure(description["manifest"], Manifest),
        "\n".join(description["ir"]),
        blobs.folder("weights"),
        str(description["device"]),
        dict(blobs.folder("binaries")),
    )


def _container(description: dict[str, Any], ir: str, **folders: Mapping[str, Array]) -> Container:
    blobs = {f"{name}/{key}": x for name, folder in folders.items() for key, x in folder.items()}
    return Container(description | {"ir": ir.split("\n")}, blobs, ir_version(ir))


@cache
def _converter() -> "Converter":
    """Inputs and outputs become lists of pairs, since the keys of JSON have no order."""
    from cattrs.gen import make_dict_unstructure_fn, override
    from cattrs.preconf.json import make_converter

    def is_numbered(hint: object) -> bool:
        return hint == dict[str, int]

    converter = make_converter()
    converter.register_unstructure_hook_func(lambda hint: hint is int, to_data)
    converter.register_structure_hook(int, lambda data, _: from_data(data))
    converter.register_structure_hook(bool, lambda data, _: bool(data))  # or it would be a size
    converter.register_unstructure_hook_func(is_numbered, lambda named: list(named.items()))
    converter.register_structure_hook_func(
        is_numbered, lambda pairs, _: {str(k): int(n) for k, n in pairs}
    )
    # A program of fixed sizes is written in format 1, which lacks these fields.
    newer = {Buffer: ["sizes"], Launch: ["first_part", "only_if"], Manifest: ["extents", "caches"]}
    for kind, names in ({Work: ["unit", "cliff"]} | newer).items():
        omitted: dict[str, Any] = dict.fromkeys(names, override(omit_if_default=True))
        converter.register_unstructure_hook(
            kind, make_dict_unstructure_fn(kind, converter, **omitted)
        )
    return converter
