"""Random graphs: onnxruntime against the reference, before and after optimising, and the device."""

import dataclasses
import os
import random
import re
from contextlib import suppress

import numpy as np
import onnx
import pytest
from graphs import kind_for, scheduled
from hypothesis import HealthCheck, given, note, settings, strategies
from random_models import random_graph

import clave
from clave.dialects import host
from clave.dialects.host import target_device
from clave.dialects.storage import stored_arrays
from clave.dialects.text import parse_ir, print_ir
from clave.lowering.pipeline import STEPS
from clave.lowering.region import regions
from clave.lowering.schedules import Launches, schedule_of
from clave.support.device import NAMED_DEVICES

COUNT = int(os.environ.get("CLAVE_FUZZ_GRAPHS", 0))
"""With none, a few seeded ones."""
OPTIONS = {"deadline": None, "suppress_health_check": list(HealthCheck), "database": None}
CPU_FIELDS = {
    "width": (1, 4, 8, 16),
    "vectors": (1, 2, 3),
    "rows": (1, 2, 5),
    "tiles": (1, 2, 3),
    "pixels": (1, 3),
}

pytestmark = pytest.mark.kernel


def with_random_schedules(program, like, choices):
    module = scheduled(program, like).to_module()
    for region in regions(module):
        chosen, device = schedule_of(region), target_device(module)
        chosen = choices.choice([chosen, *chosen.alternatives(region, device)])
        if device.kind == "cpu":
            fields = (
                name for name in CPU_FIELDS if hasattr(chosen, name) and choices.random() < 0.5
            )
            chosen = dataclasses.replace(
                chosen, **{name: choices.choice(CPU_FIELDS[name]) for name in fields}
            )
        with suppress(clave.IRError):  # those parameters are not legal
            chosen.emit(Launches(region, device))
            region.dispatch.schedule = host.ScheduleAttr(chosen.as_attribute().data)
    return clave.Program(module)


def check(choices, note=print):
    graph = random_graph(choices)
    model, expected = graph.finish()
    note(re.sub(r"{[^}]{80,}}(?=[,>])", "{...}", onnx.printer.to_text(model)))
    program = clave.parse_onnx(model)
    optimized, like = program.optimize(), choices.choice([*[None] * 4, "naive", *NAMED_DEVICES])
    on_device = program if choices.random() > 0.85 else optimized
    on_device = on_device if like is None else with_random_schedules(on_device, like, choices)
    for stage, compiled in {
        "the reference": program.compile("ref", optimize=False),
        "the optimised reference": optimized.compile("ref", optimize=False),
        f"the device, like {like}": on_device.compile(
            (like and kind_for(like)) or "auto", False, fast_math=choices.random() < 0.9
        ),
    }.items():
        outputs = compiled.run(graph.inputs)
        np.testing.assert_equal(compiled.run(graph.inputs), outputs, f"a second run on {stage}")
        for value in expected:
            actual, title = outputs[value.name], f"{value.name} on {stage}"
            assert (actual.shape, actual.dtype) == (value.shape, value.dtype), title
            actual, wanted = actual.astype(float), value.array.astype(float)
            if not value.is_exact and not np.allclose(actual, wanted, 0, value.tolerance):
                # Where terms cancel, onnxruntime's own rounding can use up the tolerance.
                wanted = graph.in_float64()[value.name].astype(float)
            np.testing.assert_allclose(actual, wanted, 0, value.tolerance, err_msg=title)


@pytest.mark.long
def test_a_norm_of_equal_values_which_onnxruntime_rounds_badly():
    check(random.Random(723088))


@pytest.mark.long
@settings(max_examples=COUNT // 20 or 20, derandomize=not COUNT, **OPTIONS)
@given(strategies.randoms(use_true_random=False))
def test_ir_of_any_stage_parses_back(choices):
    program = clave.parse_onnx(random_graph(choices).finish()[0])
    steps = f"describe-device{{like={choices.choice(list(NAMED_DEVICES))}}}", "optimize", *STEPS
    module = program.run_passes(*steps[: choices.randint(0, len(steps))]).to_module()
    weights = {digest: array.view for digest, array in stored_arrays(module).items()}
    for generic in False, True:
        parsed = parse_ir(print_ir(module, locations=True, generic=generic), weights=weights)
        assert parsed.is_structurally_equivalent(module)
        assert print_ir(parsed) == print_ir(module)


@pytest.mark.system
@pytest.mark.parametrize("share", range(4))
def test_random_graphs(share):
    @settings(max_examples=COUNT // 4 or 8, derandomize=not COUNT, **OPTIONS)
    @given(strategies.randoms(use_true_random=False))
    def agree(choices):
        choices.sample(range(9), share)  # so that seeded shares differ
        check(choices, note)

    agree()
