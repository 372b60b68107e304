"""Every TensorFlow operator, beside TensorFlow."""

import pytest
from sweep.tf_generators import SWEEP

from clave.frontends.tf.operators import CONVERTERS


def test_every_operator_has_a_generator():
    assert SWEEP.generators.keys() == CONVERTERS.keys()


@pytest.mark.system
@pytest.mark.parametrize("operator", sorted(SWEEP.generators))
def test_operator(operator, record_property):
    record_property("sweep", {SWEEP.judge: dict(SWEEP.check(operator))})
