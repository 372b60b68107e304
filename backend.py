"""`clave.backend`: the module that ONNX's tools take as a backend."""

from .api.backend import Backend

is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
