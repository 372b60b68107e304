"""The sweep leaves out no operator that both Clave and onnxruntime run."""

from sweep.onnx_cases import kernels, schemas
from sweep.onnx_generators import SWEEP

from clave.frontends.onnx.operators import CONVERTERS
from clave.frontends.onnx.schemas import defined_by_body

NOT_RUN = {"SwiGLU"}
"""onnxruntime knows these, but has neither a kernel for them nor a definition that it can run."""


def test_every_operator_has_a_generator():
    """Of a standard operator that has no kernel, onnxruntime runs the definition."""
    judged = {
        name for name, own in schemas().items() if own and (kernels()[name] or "." not in name)
    }
    in_both = (CONVERTERS.keys() | defined_by_body()) & judged
    assert sorted(in_both - NOT_RUN - SWEEP.generators.keys()) == []
