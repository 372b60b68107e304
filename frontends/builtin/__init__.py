"""Well-known architectures with seeded weights, for trying and timing Clave without a download."""

from importlib import import_module
from typing import TYPE_CHECKING

from ...support.errors import InputError

if TYPE_CHECKING:
    import onnx

BUILTIN_MODELS = ("resnet50", "inceptionv3", "alexnet")


def generate(name: str) -> "onnx.ModelProto":
    """The model as ONNX, with an input `image` of open batch size, and an output `logits`."""
    if name.lower() not in BUILTIN_MODELS:
        raise InputError(f"there is no built-in model {name!r}; choose {', '.join(BUILTIN_MODELS)}")
    return import_module(f".{name.lower()}", __name__).build()
