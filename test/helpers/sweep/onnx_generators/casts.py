"""Conversions between element types."""

import ml_dtypes
import numpy as np

from ..onnx_cases import PLAIN_TYPES, generator, type_code

FIRST_OPSETS = {
    ml_dtypes.bfloat16: 13,
    ml_dtypes.float8_e4m3fn: 19,
    ml_dtypes.float8_e4m3fnuz: 19,
    ml_dtypes.float8_e5m2: 19,
    ml_dtypes.float8_e5m2fnuz: 19,
    ml_dtypes.int4: 21,
    ml_dtypes.uint4: 21,
    ml_dtypes.int2: 25,
    ml_dtypes.uint2: 25,
}
"""Of the types that NumPy lacks."""


def is_float(dtype):
    return "float" in dtype.name


@generator("Cast", "CastLike", weight=5)
def cast(d):
    """A float outside an integer type's range has no defined result."""
    others = [dtype for dtype, first in FIRST_OPSETS.items() if d.opset >= first]
    source, target = (np.dtype(d.choice(*PLAIN_TYPES, "float32", *others)) for _ in range(2))
    shape = d.shape()
    if is_float(source) and "int" in target.name:
        limits = ml_dtypes.iinfo(target)
        x = d.array(shape, source, max(limits.min, -100), min(limits.max, 100))
    else:
        with np.errstate(all="ignore"):
            x = d.extreme(shape, source if source.name in PLAIN_TYPES else "f4").astype(source)
    settings = {"saturate": d.flag(), "read_as": None if target.name in PLAIN_TYPES else "f4"}
    if d.operator == "Cast":
        return d.node(x, to=type_code(target), **settings)
    return d.node(x, np.zeros(d.shape(0, 1), target), **settings)


@generator("BitCast")
def bit_cast(d):
    x = d.extreme(d.shape(), d.dtype(among=PLAIN_TYPES[1:]))
    alike = [name for name in PLAIN_TYPES[1:] if np.dtype(name).itemsize == x.itemsize]
    return d.node(x, to=type_code(d.choice(*alike)))
