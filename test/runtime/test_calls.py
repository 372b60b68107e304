"""A call reuses what earlier ones worked out, and packs its small arrays into one transfer."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from graphs import Graph
from onnx_models import make_model, node, random

import clave
from clave.runtime import eventless, launching, packing, transfers
from clave.runtime.packing import SLOT_BYTES

pytestmark = pytest.mark.kernel

FULL = SLOT_BYTES // 4
MODEL = make_model(
    [
        node("Gather", ["table", "index"], ["row"]),
        node("Add", ["x", "bias"], ["sum"]),
        node("Not", ["flag"], ["other"]),
    ],
    {"table": random(5, 3), "index": np.int64(0), "x": random(1), "bias": random(1)}
    | {"flag": np.array(True)},
    ["row", "sum", "other"],
    {"bias": np.float32([10])},
    {"x": ["n"]},
)


@pytest.fixture(scope="module")
def program():
    return clave.parse_onnx(MODEL, open_sizes=True)


@pytest.fixture(params=["plain", "pinned"])
def compiled(program, request, monkeypatch):
    if request.param == "pinned":
        monkeypatch.setattr(packing, "is_apart_from_host", lambda queue: True)
    return program.compile()


def feed(size, index=1):
    arrays = {"table": random(5, 3) + size, "index": np.array(index), "x": random(size) * index}
    return arrays | {"flag": np.array(size % 2 == 0)}


def check(outputs, inputs):
    assert list(outputs) == ["row", "sum", "other"]
    expected = inputs["table"][inputs["index"]], inputs["x"] + inputs.get("bias", np.float32(10))
    np.testing.assert_equal([*outputs.values()], [*expected, ~inputs["flag"]])


def test_arrays_move_in_and_out_of_their_slots(compiled):
    feeds = [feed(size) for size in [1, FULL, FULL + 1, 3, 40_000, 3, FULL + 1, 1]]
    feeds[3]["bias"] = feeds[4]["bias"] = np.float32([-1])
    for outputs, inputs in zip([*map(compiled.run, feeds * 2)], feeds * 2):
        check(outputs, inputs)


def test_small_arrays_do_not_travel_by_themselves(compiled, monkeypatch):
    monkeypatch.setattr(transfers, "_write", None)
    check(compiled.run(feed(7)), feed(7))


def test_threads_at_mixed_sizes(compiled):
    feeds = [feed(size, index) for size in [2, 9, FULL + 1] * 5 for index in range(5)]
    with ThreadPoolExecutor(4) as pool:
        for outputs, inputs in zip(pool.map(compiled.run, feeds), feeds):
            check(outputs, inputs)


def test_a_run_after_a_fault(compiled):
    for _ in range(2):
        with pytest.raises(clave.InputError, match="index outside"):
            compiled.run(feed(4, index=5))
        check(compiled.run(feed(4)), feed(4))


def test_device_arrays_take_turns_with_the_hosts(compiled):
    for inputs in feed(4), feed(4, 2):
        check(compiled.run(inputs), inputs)
        outputs = compiled.run(inputs | {"x": compiled.to_device(inputs["x"])})
        check({name: array.get() for name, array in outputs.items()}, inputs)


def test_inputs_that_only_resemble_earlier_ones_are_checked(program):
    compiled, inputs = program.compile(), feed(4)
    compiled.run(inputs)
    for x in random(8)[::2], random(4).astype(">f4"), list(random(4)):
        for _ in range(2):
            check(compiled.run(inputs | {"x": x}), inputs | {"x": np.float32(x)})
    for wrong in {"x": np.zeros(4, np.int32)}, {"table": random(3, 5)}, {"y": random(4)}:
        with pytest.raises(clave.InputError, match=f"input '{next(iter(wrong))}'"):
            compiled.run(inputs | wrong)


def test_the_drivers_own_table_of_functions_serves_as_on_windows(monkeypatch):
    monkeypatch.setattr(launching, "driver_function", eventless.from_dispatch_table)
    monkeypatch.setattr(packing, "driver_function", eventless.from_dispatch_table)
    g = Graph()
    g.output(g.input(5) + 1)
    (y,) = g.program().compile(portable=True).run(g.inputs).values()
    np.testing.assert_array_equal(y, g.inputs["x0"] + 1)
