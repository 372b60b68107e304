"""`clave.onnxruntime`. At the root of a checkout, this folder would hide the real onnxruntime."""

from clave.api.onnxruntime import *  # noqa: F403
