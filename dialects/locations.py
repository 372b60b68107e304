"""Locations: which nodes of the source model an op came from."""

from collections.abc import Iterable
from typing import cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    LocationAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation


def node_location(name: str) -> NameLoc:
    return NameLoc(StringAttr(name), NoneAttr())


def fused_location(ops: Iterable[Operation]) -> LocationAttr:
    parts = list(dict.fromkeys(part for op in ops for part in _parts(op.location)))
    if len(parts) > 1:
        return FusedLoc(ArrayAttr[Attribute](parts), NoneAttr())
    return parts[0] if parts else UnknownLoc()


def node_names(op: Operation) -> tuple[str, ...]:
    """The source nodes of `op`, or its place in a file of IR."""
    return tuple(
        part.desc.data
        if isinstance(part, NameLoc)
        else f"{part.filename.data}:{part.line.data}:{part.column.data}"
        for part in _parts(op.location)
    )


def describe(op: Operation) -> str:
    """Names `op` in a message."""
    names = node_names(op)
    return f"{op.name} (from {', '.join(map(repr, names))})" if names else op.name


def _parts(location: Attribute) -> list[NameLoc | FileLineColLoc]:
    if isinstance(location, FusedLoc):
        return [part for inner in cast(ArrayAttr, location.locations) for part in _parts(inner)]
    return [location] if isinstance(location, NameLoc | FileLineColLoc) else []
