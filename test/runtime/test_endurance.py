"""Long use, large tensors, and memory that runs out."""

import gc
import sys

import numpy as np
import onnx
import psutil
import pyopencl as cl
import pytest
from commands import output_of
from graphs import Graph
from onnx_models import make_model, node, small_network

import clave
from clave.dialects import graph
from clave.runtime.devices import choose_device

MODEL, INPUTS = small_network(batch=2)
MEGABYTE = 1 << 20


def growth(step, count):
    """Of the process's memory, once half as many steps have warmed it up."""
    sizes = []
    for steps in count // 2, count:
        for _ in range(steps):
            step()
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss)
    return sizes[1] - sizes[0]


def test_ten_thousand_runs_give_the_same_bits_in_the_same_memory():
    compiled = clave.parse_onnx(MODEL).compile()
    first = compiled.run(INPUTS)["y"].tobytes()

    def run():
        assert compiled.run(INPUTS)["y"].tobytes() == first

    assert growth(run, 10_000) < 2 * MEGABYTE


@pytest.mark.system
def test_two_hundred_compiles_keep_no_weights():
    scales = iter(range(1000))

    def compile_and_run():
        weights = np.full(MEGABYTE // 4, next(scales), "f") + np.arange(MEGABYTE // 4, dtype="f")
        model = make_model([node("Mul", ["x", "w"], ["y"])], {"x": weights}, ["y"], {"w": weights})
        clave.parse_onnx(model).compile().run({"x": weights})

    assert growth(compile_and_run, 200) < 20 * MEGABYTE


@pytest.mark.parametrize("like", ["h100", "zen4"])
@pytest.mark.system
def test_every_process_prints_the_same_kernels(like, tmp_path):
    onnx.save(MODEL, path := tmp_path / "model.onnx")
    steps = "-p", f"describe-device{{like={like}}},optimize,lower", "-t", "opencl"
    sources = {output_of("clave-opt", path, *steps, PYTHONHASHSEED=seed) for seed in "123"}
    assert ["__kernel" in source for source in sources] == [True]


@pytest.mark.kernel
def test_a_tensor_of_over_two_billion_elements():
    """It is never stored, so any device has room for it."""
    g = Graph(clave.DType.INT32)
    rows, columns = g.input(50_000, 1), g.input(1, 43_000)
    g.output((rows + columns).reshape([-1]).narrow(0, 2**31 - 5, 1000))
    places = np.unravel_index(np.arange(1000) + 2**31 - 5, (50_000, 43_000))
    expected = g.inputs["x0"].ravel()[places[0]] + g.inputs["x1"].ravel()[places[1]]
    np.testing.assert_equal(*g.program().compile().run(g.inputs).values(), expected)


def test_a_buffer_larger_than_the_device_allows_is_refused():
    g, most = Graph(), choose_device().handle.max_mem_alloc_size
    g.output(g.input().broadcast([most // 4 + 1], []).apply(graph.ExpOp))
    with pytest.raises(clave.DeviceError, match=f"buffer of [0-9,]+ bytes; .* allows {most:,}"):
        g.program().compile()


def test_running_out_of_memory_says_how_much_was_needed(monkeypatch):
    program = clave.parse_onnx(MODEL)

    def exhausted(*_, **__):
        record = sys.modules["pyopencl._cl"]._ErrorRecord
        raise cl.MemoryError(record("", cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, "create"))

    monkeypatch.setattr(cl, "Buffer", exhausted)
    with pytest.raises(clave.DeviceError, match=r"out of memory: the program needs [0-9,]+ bytes"):
        program.compile()


@pytest.mark.kernel
def test_an_op_with_more_operands_than_a_kernel_has_arguments():
    g = Graph()
    inputs = [g.input(2, 3) for _ in range(300)]
    g.output(g.builder.concat(inputs, 1), sum(inputs[1:], inputs[0]))
    g.check("gpu")
