"""Every ONNX operator, beside onnxruntime."""

import pytest
from sweep.onnx_generators import SWEEP

pytestmark = pytest.mark.system


@pytest.mark.parametrize("operator", sorted(SWEEP.generators))
def test_operator(operator, record_property):
    record_property("sweep", {SWEEP.judge: dict(SWEEP.check(operator))})
