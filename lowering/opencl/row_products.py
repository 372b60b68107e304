"""A `kernel.multiply` by rows, on the matrix units of AMD's and Intel's GPUs or in plain OpenCL.

Both units give each work-item one column of a block's product. So the operands swap places, and it
gets a row instead: work-item `t` has row `t % 16`, and the eight columns from `t / 16 * 8` on.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

from ...dialects import kernel
from ...support.dtypes import DType
from .spelling import registers

# Each adds one block's product over 16 values of k, which start at `chunk` in lines of `bytes`.
_HEAD = """\
static inline float8 {name}(float8 sums, const __local uchar *lhs, const __local uchar *rhs,
    uint chunk, uint bytes) {{
  const uint t = get_local_id(0) % 32;
#define CHUNK(matrix, line, n) (*(const __local uint4 *)(matrix + swizzled(line, chunk + n, bytes)))
{body}#undef CHUNK
}}
"""
_PLAIN = """\
  float terms[8] = {{0}};
  for (uint n = 0; n < 16; n++) {{
    const ushort8 row = as_ushort8(CHUNK(lhs, t % 16, n % 2));
    const ushort8 column = as_ushort8(CHUNK(rhs, t / 16 * 8 + n / 2, n % 2));
    const float8 products = {row} * {column};
    terms[n / 2] += dot(products.lo + products.hi, (float4)(1));
  }}
  return sums + vload8(0, terms);
"""
_WIDENED = {
    "f16": "vload_half8(0, (const half *)&{})",
    "bf16": "as_float8(convert_uint8({}) << 16)",
}
# RDNA 3 gives a work-item every other row of its own product, and RDNA 4 eight in a row.
_WMMA = """\
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#ifdef __GFX12__
  const uint4 row = CHUNK(lhs, t % 16, t / 16), column = CHUNK(rhs, t % 16, t / 16);
  return __builtin_amdgcn_wmma_f32_16x16x16_{dtype}_w32_gfx12(
      as_{element}8(column), as_{element}8(row), sums);
#else
  const uint line = t % 2 * 8 + t % 16 / 2;
  const uint8 row = (uint8)(CHUNK(lhs, t % 16, 0), CHUNK(lhs, t % 16, 1));
  const uint8 column = (uint8)(CHUNK(rhs, line, 0), CHUNK(rhs, line, 1));
  return __builtin_amdgcn_wmma_f32_16x16x16_{dtype}_w32(
      as_{element}16(column), as_{element}16(row), sums);
#endif
"""
# A sub-group of eight shares eight columns, and each work-item brings one word of every one.
_DPAS = """\
  const uint8 row = (uint8)(CHUNK(lhs, t % 16, 0), CHUNK(lhs, t % 16, 1));
  int words[8];
#pragma unroll
  for (uint n = 0; n < 8; n++)
    words[n] = ((const __local int *)&CHUNK(rhs, t / 16 * 8 + n, t % 8 / 4))[t % 4];
  return intel_sub_group_{dtype}_{dtype}_matrix_mad_k16(vload8(0, words), as_int8(row), sums);
"""
# Older compilers have the function, but declare it only when a driver says that the chip has it.
_DPAS_DECLARATION = """\
#ifndef cl_intel_subgroup_matrix_multiply_accumulate
float8 __attribute__((overloadable)) intel_sub_group_{0}_{0}_matrix_mad_k16(int8, int8, float8);
#endif
"""
DPAS_SUB_GROUPS = "__attribute__((intel_reqd_sub_group_size(8)))"


def _function(unit: str, dtype: str) -> str:
    text = _HEAD.format(name=f"{unit}_product_{dtype}", body=_body(unit, dtype))
    return _DPAS_DECLARATION.format(dtype) + text if unit == "dpas" else text


def _body(unit: str, dtype: str) -> str:
    if unit == "plain":
        return _PLAIN.format(**{name: _WIDENED[dtype].format(name) for name in ("row", "column")})
    element = "half" if dtype == "f16" else "short"
    return (_WMMA if unit == "wmma" else _DPAS).format(dtype=dtype, element=element)


ROW_PRODUCTS = {
    f"{unit}_product_{dtype}": _function(unit, dtype)
    for unit, dtype in product(("plain", "wmma", "dpas"), _WIDENED)
}


def matrix_unit(features: Collection[str]) -> str:
    """With `imitated`, a driver that has neither unit can test their schedules."""
    units = () if "imitated" in features else ("wmma", "dpas")
    return next((unit for unit in units if unit in features), "plain")


def row_product_name(op: kernel.MultiplyOp, features: Collection[str]) -> str:
    return f"{matrix_unit(features)}_product_{op.dtype}"


def statements(
    op: kernel.MultiplyOp, operands: Sequence[str], features: Collection[str]
) -> Iterator[str]:
    tile, memory, *corners = operands
    sums, line = registers(tile, op.sums), op.depth * DType.FLOAT16.itemsize
    yield from (f"{variable} = 0;" for variable in sums if op.overwrites)
    blocks = product(range(op.depth // 16), range(op.rows // 16), range(op.columns // 16))
    for step, i, j in blocks:
        own = sums[i * op.columns // 16 + j]
        lhs, rhs = (
            f"(const __local uchar *)({memory} + {corner}) + {16 * block * line}"
            for corner, block in zip(corners, (i, j))
        )
        yield f"{own} = {row_product_name(op, features)}({own}, {lhs}, {rhs}, {2 * step}, {line});"
