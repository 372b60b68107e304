"""Telling files apart by their names."""

import re
from pathlib import Path
from typing import Literal

from .errors import ModelError
from .model_folders import FROM_PYTORCH, is_pytorch_file, is_saved_model

Format = Literal["onnx", "tf", "mlir", "clave", "json"]

FORMATS: dict[str, Format] = {
    ".onnx": "onnx",
    ".pb": "tf",
    ".pbtxt": "tf",
    ".mlir": "mlir",
    ".clave": "clave",
    ".json": "json",
}
_TO_BE_CONVERTED = (".keras", ".h5", ".hdf5", ".tflite")
_HALF_ATTENTIONS_MASK = r"^ *%\S+ = graph\.attention (?:%\S+, ){3}(%[^\s,]+)[^:]*: tensor<[^>]*f16>"
_SECOND_FORMAT = (
    r"^builtin\.module .*(#graph\.symbols<|\b(resident|registers|sub_group_size|emulates\w+)\b)",
    r"^builtin\.module .*\b(dp4a|avx_vnni|neon_\w+|amd_dot|\w+_shuffle|wmma|dpas|imitated)\b",
    r"^ *%\S+ = kernel\.dot (i16|ui8_pairs) |^ *kernel\.multiply .*\bby_rows\b",
    r"^ *%\S+ = graph\.(unpack|append|group_norm|ranged_mask|deinterleave|suppress) ",
    r"^ *%\S+ = graph\.(attention|dot|conv) [^:]*\b(softcap|mask_replaces|widens)\b",
    r"^ *%\S+ = kernel\.(exp2|reciprocal|fmax|pack) ",
    r'^ *kernel\.func .*\b(unit|cliff) = "',
    r"^ *%.* schedule<(matvec|row_mma_tile|direct_tile|one_query|group_norm|line_buffered)\b",
    r"^ *%\S+ = graph\.winograd_conv [^:]*\bgroups\b",
    r"^ *%.* schedule<\w+_attention[^>]*\b(columns|stages|overlap|multiple)\b",
)


def format_of(path: Path) -> Format:
    """TensorFlow's other formats count as `tf`, whose reader freezes them or says how to."""
    if found := FORMATS.get(suffix := path.suffix.lower()):
        return found
    if suffix in _TO_BE_CONVERTED or (path.is_dir() and is_saved_model(path)):
        return "tf"
    if not path.exists():
        raise ModelError(f"cannot read {path}: No such file or directory")
    message = f"cannot tell what {path} is: its name should end in {', '.join(FORMATS)}"
    if is_pytorch_file(path):
        message += f". If it holds PyTorch's weights, {FROM_PYTORCH}"
    raise ModelError(message)


def ir_version(text: str) -> int:
    """The oldest format of a file that holds this printed IR.

    The second has open sizes, and more ops, settings and schedules.
    """
    masks = map(re.escape, re.findall(_HALF_ATTENTIONS_MASK, text, re.MULTILINE))
    wide_masks = [rf"{mask}( = .*)? ?: tensor<[^>]*xf32>" for mask in set(masks)]
    return 2 if re.search("|".join([*_SECOND_FORMAT, *wide_masks]), text, re.MULTILINE) else 1
