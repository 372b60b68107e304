"""The macros and functions that printed kernels call."""

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph, host
from . import resident
from .chains import SCHEDULER
from .dots import DOT_FUNCTIONS
from .ptx import APPROXIMATIONS
from .requirements import requirements
from .row_products import ROW_PRODUCTS
from .sub_groups import SUB_GROUP_SHUFFLES

_DOUBLES = """\
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
"""
_STRICT_MATH = "#pragma OPENCL FP_CONTRACT OFF\n"
# The standard prefetch() does nothing on CPU drivers.
_PREFETCH = """\
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define PREFETCH(address)
#endif
"""
# Clang would otherwise split each 512-bit vector in two, and run out of registers.
_WIDE_VECTORS = """\
#if defined(__clang__) && defined(__x86_64__)
#define WIDE_VECTORS __attribute__((min_vector_width(512)))
#else
#define WIDE_VECTORS
#endif
"""
# Given `(int)x * 3 + 1` as an index, NVIDIA's compiler computes it in the upper half of 64 bits.
# Its assembler can then take `+ 1` and `+ 2` for the same sum, since their lower halves are equal.
_TO_INT = """\
#ifdef __NV_CL_C_VERSION
static inline int to_int(long x) {
  int low = (int)x;
  asm("mov.b32 %0, %0;" : "+r"(low));
  return low;
}
#else
#define to_int(x) ((int)(x))
#endif
"""
# On memory, NVIDIA's vload_half and vstore_half move one element at a time.
_HALVES = """\
static inline float{n} from_halves{n}({words} words) {{
  const ushort{n} halves = as_ushort{n}(words);
  return vload_half{n}(0, (const half *)&halves);
}}
static inline {words} to_halves{n}(float{n} x) {{
  ushort{n} halves;
  vstore_half{n}(x, 0, (half *)&halves);
  return as_{words}(halves);
}}
"""
# Assembly hides from NVIDIA's compiler what the words hold, so that it moves all four at once.
_WHOLE = """\
static inline uint opaque(uint word) {
  asm("mov.b32 %0, %0;" : "+r"(word));
  return word;
}
static inline uint4 whole(uint4 words) {
  return (uint4)(opaque(words.s0), opaque(words.s1), opaque(words.s2), opaque(words.s3));
}
"""
_WHOLE_HALVES = """\
static inline float2 from_word(uint word) {
  float low, high;
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high) : "r"(word));
  return (float2)(low, high);
}
static inline uint to_word(float2 x) {
  uint word;
  asm("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
      : "=r"(word) : "f"(x.s0), "f"(x.s1));
  return word;
}
static inline float8 from_whole_halves(uint4 w) {
  return (float8)(from_word(w.s0), from_word(w.s1), from_word(w.s2), from_word(w.s3));
}
static inline uint4 to_whole_halves(float8 x) {
  return (uint4)(to_word(x.s01), to_word(x.s23), to_word(x.s45), to_word(x.s67));
}
"""
_SWIZZLED = """\
static inline uint swizzled(uint line, uint chunk, uint bytes) {
  return line * bytes + (chunk ^ line * bytes / 128 % (bytes / 16)) * 16;
}
"""
_SHUFFLED = """\
static inline float shuffled(float x, uint distance) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(distance));
  return x;
}
"""
_APPROXIMATION = """\
static inline float {name}_approx(float x) {{
  asm("{name}.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}}
"""
_TO_BFLOATS = """\
static inline uint to_bfloats2(float2 x) {
  const uint2 bits = as_uint2(x);
  const uint2 halves = isnan(x) ? (uint2)(0x7fc0) : (bits + (bits >> 16 & 1) + 0x7fff) >> 16;
  return halves.s0 | halves.s1 << 16;
}
"""
_SHARE_HELD = """\
static void share_held(const uint *words, __local uchar *lhs, uint team, uint rows, uint depth) {
  const uint t = get_local_id(0) % team;
  for (uint n = 0; n < rows * depth / 2 / team; n++) {
    const uint i = n / (depth / 8), chunk = n % (depth / 8);
    const uint row = i / 2 * team / 2 + t / 32 * 16 + i % 2 * 8 + t % 32 / 4;
    *(__local uint *)(lhs + swizzled(row, chunk, depth * 2) + t % 4 * 4) = words[n];
  }
}
"""
_NEAREST_TF32 = """\
static inline uint nearest_tf32(uint bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(as_float(bits)));
  return bits;
}
"""
_TEAM_PRODUCT = """\
static {sum} element_{dtype}(const __local uchar *matrix, uint line, uint at, uint length) {{
  matrix += swizzled(line, at * {size} / 16, length * {size}) + at * {size} % 16;
  return {read};
}}
static void team_product_{dtype}({sum} *terms, const __local uchar *lhs, const __local uchar *rhs,
    uint team, uint rows, uint columns, uint depth, uint rhs_line, uint rhs_pitch) {{
  const uint t = get_local_id(0) % team;
  for (uint n = 0; n < rows * columns / team; n++) {{
    const uint i = n / (columns / 4), j = n % (columns / 4);
    const uint row = i / 2 * team / 2 + t / 32 * 16 + i % 2 * 8 + t % 32 / 4;
    const uint column = j / 2 * 8 + t % 4 * 2 + j % 2;
    const __local uchar *block = rhs + (rhs_line ? column / rhs_line * rhs_pitch * {size} : 0);
    terms[n] = 0;
    for (uint k = 0; k < depth; k++)
      terms[n] += element_{dtype}(lhs, row, k, depth) * ({signed})(rhs_line
          ? element_{dtype}(block, k, column % rhs_line, rhs_line)
          : element_{dtype}(rhs, column, k, depth));
  }}
}}
"""
_ELEMENTS = {
    "f16": (2, "vload_half(0, (const __local half *)matrix)", "float", "float"),
    "bf16": (2, "as_float((uint)*(const __local ushort *)matrix << 16)", "float", "float"),
    "f32": (4, "*(const __local float *)matrix", "float", "float"),
    "ui8": (1, "*matrix", "int", "char"),
}

_DEFINITIONS = {
    "doubles": _DOUBLES,
    "WIDE_VECTORS": _WIDE_VECTORS,
    "PREFETCH": _PREFETCH,
    "to_int": _TO_INT,
    "join_chain": SCHEDULER,
    **{
        f"halves{n}": _HALVES.format(n=n, words=words)
        for n, words in {2: "uint", 4: "uint2", 8: "uint4", 16: "uint8"}.items()
    },
    "whole": _WHOLE,
    "whole_halves": _WHOLE_HALVES,
    **DOT_FUNCTIONS,
    "shuffled": _SHUFFLED,
    "nearest_tf32": _NEAREST_TF32,
    **{f"{name}_approx": _APPROXIMATION.format(name=name) for name in APPROXIMATIONS.values()},
    "to_bfloats2": _TO_BFLOATS,
    "swizzled": _SWIZZLED,
    "share_held": _SHARE_HELD,
    **{
        f"team_product_{dtype}": _TEAM_PRODUCT.format(
            dtype=dtype, size=size, read=read, sum=total, signed=signed
        )
        for dtype, (size, read, total, signed) in _ELEMENTS.items()
    },
    **ROW_PRODUCTS,
    **SUB_GROUP_SHUFFLES,
}
"""By the name under which `requirements.py` asks for each. One may use those before it."""


def print_preamble(module: ModuleOp) -> str:
    """What the module's kernels need before them."""
    device = host.target_device(module)
    needed = {name for op in module.walk() for name in requirements(op, device)}
    definitions = _DEFINITIONS | {"join_resident": resident.scheduler("ptx" in device.features)}
    parts = [source for name, source in definitions.items() if name in needed]
    return "\n".join(parts if graph.allows_fast_math(module) else [_STRICT_MATH, *parts])
