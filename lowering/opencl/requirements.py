"""What each op's spelling needs from the preamble, by the names that `preamble.py` gives."""

from collections.abc import Iterator

from xdsl.ir import Operation

from ...dialects import host, kernel
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from . import ptx, spelling
from .dots import dot_name
from .row_products import row_product_name
from .sub_groups import shuffle_feature


def requirements(op: Operation, device: DeviceDescription) -> Iterator[str]:
    has_ptx = "ptx" in device.features
    yield from _for_types(op)
    match op:
        case host.ChainOp():
            yield "join_resident" if device.kind == "gpu" else "join_chain"
        case kernel.LoadOp() | kernel.StoreOp() if has_ptx and ptx.would_be_split(op):
            yield "whole_halves" if kernel.memory_of(op.memory).dtype is DType.FLOAT16 else "whole"
        case kernel.LoadOp() | kernel.StoreOp() if width := spelling.halves_at_once(op):
            yield f"halves{width}"
        case kernel.PrefetchOp() if not has_ptx:
            yield "PREFETCH"
        case kernel.PureOp() if device.kind == "gpu" and spelling.narrows_to_int(op):
            yield "to_int"
        case kernel.DotOp():
            yield dot_name(op, device.features)
        case kernel.ArithmeticOp() if has_ptx and ptx.approximates(op):
            yield f"{ptx.APPROXIMATIONS[op.operation]}_approx"
        case kernel.ShuffleOp() if has_ptx:
            yield "shuffled"
        case kernel.ShuffleOp() if feature := shuffle_feature(op, device):
            yield feature
        case kernel.PackOp() if not has_ptx:
            yield "halves2" if op.dtype is DType.FLOAT16 else "to_bfloats2"
        case kernel.MultiplyOp():
            yield from _for_product(op, device)
        case _:
            pass


def has_wide_vectors(op: Operation) -> bool:
    """Whether it gives 512 bits at once."""
    return any(
        lanes.width == 16 and (lanes.dtype.itemsize == 4 or lanes.dtype is DType.BOOL)
        for lanes in _results(op)
    )


def _results(op: Operation) -> list[kernel.Lanes]:
    return [kernel.lanes_of(op.result)] if isinstance(op, kernel.ValueOp) else []


def _for_types(op: Operation) -> Iterator[str]:
    dtypes = [lanes.dtype for lanes in _results(op)]
    if isinstance(op, kernel.FuncOp):
        dtypes += (kernel.memory_of(argument).dtype for argument in op.body.block.args)
    if DType.FLOAT64 in dtypes:
        yield "doubles"
    if has_wide_vectors(op):
        yield "WIDE_VECTORS"


def _for_product(op: kernel.MultiplyOp, device: DeviceDescription) -> Iterator[str]:
    if op.by_rows:
        yield from ("swizzled", row_product_name(op, device.features))
    elif "ptx" not in device.features:
        yield from ("swizzled", f"team_product_{op.dtype}", *(["share_held"] if op.held else []))
    elif op.team == kernel.WARP:
        yield from ("swizzled", *(["nearest_tf32"] if op.dtype is DType.FLOAT32 else []))
