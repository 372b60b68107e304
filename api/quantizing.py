"""Programs in half types or with 4-bit weights, and the choice of what to quantise."""

import difflib
from collections.abc import Iterable

from ..dialects.locations import node_names
from ..passes.optimize import Optimize
from ..passes.quantize_half import QuantizeBf16, QuantizeFp16, QuantizeHalf
from ..passes.quantize_int4 import QuantizeInt4
from ..support.errors import InputError
from .program import Program

Names = str | Iterable[str]


def quantize_fp16(program: Program, ops: Names = (), *, keep: Names = ()) -> Program:
    """A new program in float16: all of it, or the kinds of op in `ops`, such as `"dot"`.

    The nodes named in `keep` stay in float32. Inputs and outputs keep their types.
    """
    return _in_half(QuantizeFp16, program, ops, keep)


def quantize_bf16(program: Program, ops: Names = (), *, keep: Names = ()) -> Program:
    """Like `quantize_fp16`, in bfloat16."""
    return _in_half(QuantizeBf16, program, ops, keep)


def quantize_int4(
    program: Program, *, block: int = 32, wide_percent: int = 24, keep: Names = ()
) -> Program:
    """A new program whose dots and embeddings have weights of 4 bits, with a scale for each block.

    `wide_percent` of the weights, in the layers that lose the most, get 8 bits. The nodes named in
    `keep` stay as they are. It does not optimise first, which would part tied weights.
    """
    kept = heirs(program, program, listed(keep))
    return program.run_passes("eliminate-identity", QuantizeInt4(block, wide_percent, kept))


def _in_half(kind: type[QuantizeHalf], program: Program, ops: Names, keep: Names) -> Program:
    """Optimising comes first, so that weights are folded before they are rounded."""
    optimized, kept = program.run_passes(Optimize()), listed(keep)
    return optimized.run_passes(kind(listed(ops), heirs(program, optimized, kept)))


def heirs(source: Program, optimized: Program, nodes: tuple[str, ...]) -> tuple[str, ...]:
    """Where a node was folded away, those that do its work now: the nearest that are left."""
    if not nodes:
        return ()
    ops = list(source.to_module().walk())
    left = {name for op in optimized.to_module().walk() for name in node_names(op)}
    known = dict.fromkeys(name for op in ops for name in node_names(op))
    for name in (name for name in nodes if name not in known):
        close = difflib.get_close_matches(name, known, n=1)
        raise InputError(
            f"the model has no node {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )
    found = set(nodes)
    for op in ops:  # users follow what they use
        if not found.isdisjoint(names := node_names(op)) and left.isdisjoint(names):
            found.update(
                name for x in op.results for use in x.uses for name in node_names(use.operation)
            )
    return tuple(sorted(found))


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
