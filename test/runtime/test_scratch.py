"""Idle programs share the memory of a run."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pyopencl as cl
import pytest
from onnx_models import make_model, node, random

import clave
from clave.runtime import packing
from clave.runtime.steps import BoundSteps

SIZES = [3000, 3500, 4000]
MODEL = make_model([node("Neg", ["x"], ["y"])], {"x": random(1)}, ["y"], shapes={"x": ["elements"]})


@pytest.fixture(scope="module")
def programs():
    return {size: clave.parse_onnx(MODEL, input_shapes={"x": [size]}) for size in SIZES}


@pytest.fixture
def device_bytes(monkeypatch):
    """A function that counts those of the buffers made since, that are still there."""
    gc.collect()
    made = []

    class Counted(cl.Buffer):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.bytes = self.size
            made.append(weakref.ref(self))

        def release(self):
            super().release()
            self.bytes = 0

    monkeypatch.setattr(cl, "Buffer", Counted)
    return lambda: sum(buffer.bytes for each in made if (buffer := each()) is not None)


@pytest.fixture(params=["plain", "pinned"])
def transfers(request, monkeypatch):
    if request.param == "pinned":
        monkeypatch.setattr(packing, "is_apart_from_host", lambda queue: True)


def check(compiled, scale=1):
    x = random(*compiled.inputs["x"].shape) * scale
    np.testing.assert_equal(compiled.run({"x": x})["y"], -x)


@pytest.mark.parametrize("order", [SIZES, SIZES[::-1]])
def test_a_session_takes_the_memory_of_its_largest_shape(order, device_bytes):
    session = clave.InferenceSession(MODEL)
    for size in order * 2:
        np.testing.assert_equal(session.run(None, {"x": random(size)}), [-random(size)])
    copies = 2 if session.programs[0].queue.device.host_unified_memory else 4
    assert device_bytes() <= 1.3 * copies * random(max(SIZES)).nbytes
    del session
    assert device_bytes() == 0


def test_memory_goes_with_the_program_that_needed_it(programs, device_bytes):
    small = programs[3000].compile()
    check(small)
    alone, large = device_bytes(), programs[4000].compile()
    check(large)
    check(small)
    assert device_bytes() > alone
    del large
    check(small)
    assert device_bytes() == alone


def test_programs_that_take_turns_stay_bound(programs, transfers, monkeypatch):
    compiled = [program.compile() for program in programs.values()]
    for each in compiled * 2:
        check(each)
    swapped, swap = [], BoundSteps.swap
    monkeypatch.setattr(BoundSteps, "swap", lambda steps, x: swapped.extend(x) or swap(steps, x))
    monkeypatch.setattr(cl, "Buffer", None)
    for each in compiled * 2:
        check(each)
    assert not swapped


def test_runs_at_the_same_time_share_nothing(programs, transfers):
    compiled = [program.compile() for program in programs.values()]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, compiled * 50, range(150)))

    contexts = [each.new_context() for each in compiled]
    for size, context in zip(SIZES, contexts):
        context.upload({"x": random(size)})
    for size, context in zip(SIZES, contexts):
        context.launch()
        np.testing.assert_equal(context.download()["y"], -random(size))


def test_a_run_keeps_the_blocks_of_a_program_that_is_dropped(programs):
    small, large = programs[3000].compile(), programs[4000].compile()
    check(large)
    with ExitStack() as stack:
        run = stack.enter_context(small.repeatable({"x": random(3000)}))
        del large
        run()
    check(small)


def test_a_default_survives_the_runs_of_other_programs(programs):
    x, default = random(3000), random(3000) ** 2
    inputs = {"x": x, "w": default}
    model = make_model([node("Sub", ["x", "w"], ["y"])], inputs, ["y"], {"w": default})
    compiled, other = clave.parse_onnx(model).compile(), programs[3000].compile()
    for given in {}, {}, {"w": x}, {}:
        expected = x - given.get("w", default)
        np.testing.assert_equal(compiled.run({"x": x} | given)["y"], expected)
        check(other)


def test_outputs_on_the_device_do_not_pile_up(programs):
    from clave.runtime.device_arrays import MOST_KEPT, _output_memory

    gc.collect()
    compiled = [program.compile() for program in programs.values()]
    for size, each in zip(SIZES, compiled):
        y = each.run({"x": each.to_device(random(size))})["y"].get()
        np.testing.assert_equal(y, -random(size))
    pool = _output_memory(each.target).pool
    assert pool.managed_bytes <= MOST_KEPT * y.nbytes
    del compiled, each
    assert pool.managed_bytes == 0
