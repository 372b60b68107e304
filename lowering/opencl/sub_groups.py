"""Shuffles within a sub-group, on GPUs other than NVIDIA's."""

from ...dialects import kernel
from ...support.device import DeviceDescription
from .spelling import lanes_in, type_name

_FUNCTION = """\
static inline float {name}(float x, uint distance) {{
  return {body};
}}
"""
_BODIES = {
    "khr_shuffle": "sub_group_shuffle_xor(x, distance)",
    "intel_shuffle": "intel_sub_group_shuffle_xor(x, distance)",
    "amd_shuffle": "as_float(__builtin_amdgcn_ds_bpermute(\n"
    "      ((uint)get_local_id(0) % 64 ^ distance) * 4, as_int(x)))",
}
SUB_GROUP_SHUFFLES = {name: _FUNCTION.format(name=name, body=x) for name, x in _BODIES.items()}
"""By feature, each of which names its function."""


def shuffle_feature(op: kernel.ShuffleOp, device: DeviceDescription) -> str | None:
    """None if the other work-item may lie in another sub-group."""
    is_near = op.distance < device.sub_group_size
    return next((name for name in _BODIES if is_near and name in device.features), None)


def shuffle(op: kernel.ShuffleOp, function: str, operand: str, result: str) -> str:
    """The statement, for any function that shuffles one float."""
    lanes = kernel.lanes_of(op.result)
    others = (f"{function}({x}, {op.distance})" for x in lanes_in(operand, lanes.width))
    return f"const {type_name(lanes)} {result} = ({type_name(lanes)})({', '.join(others)});"
