"""Telling files apart by their names."""

import re
from pathlib import Path
from typing import Literal

from .errors import ModelError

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


def format_of(path: Path) -> Format:
    """TensorFlow's other formats count as `tf`, whose reader says how to convert them."""
    if found := FORMATS.get(suffix := path.suffix.lower()):
        return found
    if suffix in _TO_BE_CONVERTED or any(path.glob("saved_model.pb*")):
        return "tf"
    if not path.exists():
        raise ModelError(f"cannot read {path}: No such file or directory")
    raise ModelError(f"cannot tell what {path} is: its name should end in {', '.join(FORMATS)}")


def ir_version(text: str) -> int:
    """The oldest format of a file that holds this printed IR.

    The second has open sizes, two more ops, and a GPU's kernels for one row.
    """
    newer = r"^builtin\.module .*#graph\.symbols<|^ *%\S+ = graph\.(unpack|append) "
    newer += r"|^builtin\.module .*\bresident\b|^ *%.* schedule<(matvec|one_query)\b"
    return 2 if re.search(newer, text, re.MULTILINE) else 1
