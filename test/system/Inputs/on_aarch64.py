"""Checks the CPU's schedules with the given features, which qemu has but does not list."""

import sys

from clave import DType
from clave.api.verification import small_problems
from clave.api.verification.comparing import Tolerance, mismatches
from clave.runtime.devices import Device

feature, *problems = sys.argv[1:]
Device.likely_features = feature, "chains"
sample = small_problems.Sample(DType.FLOAT32)
for name in problems:
    getattr(small_problems, name)(sample)
compiled, reference = (sample.program.compile(target) for target in ("cpu", "ref"))
assert feature in compiled.manifest.features
assert mismatches(compiled.run(sample.inputs), reference.run(sample.inputs), Tolerance()) == {}
