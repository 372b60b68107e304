"""Exported C++ projects build, and give what the compiled program gives."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import ROOT, call, output_of
from graphs import Graph
from language_models import Peer, decoder
from onnx_models import make_model, node, small_network

import clave
from clave import DType
from clave.api.array_files import is_storable
from clave.dialects import graph

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(folder):
    call("cmake", "-S", folder, "-B", "build", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
    call("cmake", "--build", "build", "-j2")


def widened(array):
    dtype = DType.of(array.dtype)
    return array if is_storable(dtype) else array.astype(dtype.widened.numpy)


def files_for(inputs, expected):
    for number, array in enumerate(inputs.values()):
        np.save(f"in{number}.npy", widened(np.asarray(array)))
    return [f"in{n}.npy" for n in range(len(inputs))], [f"out{n}.npy" for n in range(len(expected))]


def build_with_host(folder, name, host):
    """The export called `name`, with its own `run` and a `host` from `Inputs`."""
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(host CXX)
        add_subdirectory({name})
        add_executable(run {name}/run.cpp)
        add_executable(host {ROOT}/test/system/Inputs/{host})
        target_link_libraries(run {name}_model)
        target_link_libraries(host {name}_model)""")
    build(".")


def check_run(compiled, inputs, command=("build/run",)):
    expected = compiled.run(inputs)
    given, written = files_for(inputs, expected)
    call(*command, *given, *written)
    for file, array in zip(written, expected.values()):
        np.testing.assert_array_equal(np.load(file), widened(array), strict=True)


def failure(*arguments):
    result = subprocess.run(["build/run", *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


def test_every_element_type():
    g = Graph()
    for dtype in DType:
        bits = np.random.default_rng(0).integers(
            2 if dtype.bits < 8 else 100, size=(2, 3 * dtype.itemsize)
        )
        g.output(g.given(bits.astype(np.uint8).view(dtype.numpy)).transpose([1, 0]))
    g.output(g.given(np.float32(3)) + 1, g.input(0, 3), g.builder.constant([1, 2]))
    clave.export_cpp(compiled := g.program().compile(), "types")
    build("types")
    check_run(compiled, g.inputs)
    check_run(compiled, {name: np.array(x, order="F") for name, x in g.inputs.items()})


@pytest.mark.parametrize("portable", [False, True])
def test_control_flow_and_faults(portable):
    g = Graph()
    x, limit, index = g.input(3, 5), g.given(np.float32(40)), g.given(np.array([1, 2]))

    def body(done, state):
        is_even = done.combine(graph.RemOp, 2).compare("eq", 0)
        (row,) = graph.branch(is_even, lambda: [x * 2], lambda: [x])
        total = state[0] + abs(row).reduce("add", [0, 1])
        return total < limit, [total], [row]

    count, _, rows = graph.loop(g.builder, body, [limit * 0], 9, limit > 0, or_fail=True)
    _, (doubled,), _ = graph.loop(g.builder, lambda _, s: (True, [s[0] * 2], []), [x], 4)
    g.output(count, *rows, doubled.gather(index))
    clave.export_cpp(
        compiled := g.program().compile(portable=portable), "loops", embed_weights=True
    )
    build("loops")
    check_run(compiled, g.inputs)
    for change, message in (
        ({"x1": np.float32(1e9)}, "ran 9 times"),
        ({"x2": [7, 0]}, "an index outside"),
    ):
        given, written = files_for(g.inputs | change, compiled.outputs)
        assert message in failure(*given, *written)


def test_open_sizes_with_odd_names_loops_and_refusals():
    g, odd = Graph(), 'seq*/\\\n)opencl"$'
    batch, seq = g.size("batch", 2, 1, 5), g.size(odd, 16, 1, 67, high=100)
    x, longer = g.input(batch, seq, 8), g.input(2 * seq + 1, batch)
    _, (grown,), _ = graph.loop(g.builder, lambda _, s: (True, [s[0] * 1.01], []), [x], seq // 2)
    _, _, rows = graph.loop(g.builder, lambda n, _: (True, [], [longer + 1]), [], -(-batch // 2))
    g.output((grown @ g.constant(8, 5)).apply(graph.SoftmaxOp, axis=1), *rows)
    g.output(longer.transpose([1, 0]) @ longer)
    clave.export_cpp(compiled := g.program().compile(), "open")
    build("open")
    for inputs in g.feeds():
        check_run(compiled, inputs)
    for shapes, message in (
        ([(1, 101, 8), (203, 1)], f"101 on axis 1, but dimension '{odd}' should be in 1..100"),
        ([(0, 1, 8), (3, 0)], "0 on axis 0, but dimension 'batch' should be >= 1"),
        ([(2, 1, 8), (3, 1)], "input 'open1' has 1 on axis 1, but dimension 'batch' is 2"),
        ([(2, 1, 8), (4, 2)], f"4 on axis 0, but 2 * {odd} + 1 is 3"),
        ([(2, 1, 7), (3, 2)], "has shape (2,1,7,), but should have (?,?,8,)"),
        ([(50_000, 1, 8), (3, 50_000)], "with open sizes the limit is"),
    ):
        inputs = {n: np.zeros(shape, np.float32) for n, shape in enumerate(shapes)}
        given, written = files_for(inputs, compiled.outputs)
        assert message in failure(*given, *written)


def test_sizes_from_data(tmp_path):
    """Without chains, so that launches have open numbers of groups, and some have none."""
    nodes = [
        node("Greater", ["x", "zero"], ["is_positive"]),
        node("NonZero", ["is_positive"], ["positions"]),
        node("Gather", ["x", "positions"], ["values"]),
        node("ReduceSum", ["values"], ["sum"]),
    ]
    x, constants = np.zeros(3, np.float32), {"zero": np.float32(0)}
    model = make_model(nodes, {"x": x}, ["positions", "sum"], constants, {"x": ["n"]})
    compiled = clave.parse_onnx(model, open_sizes={"n": (0, 5000)}).compile(portable=True)
    clave.export_cpp(compiled, "found")
    build_with_host(tmp_path, "found", "open_host.cpp")
    for values in [], [-1, -2], [-1, 4, -3], np.sin(np.arange(600)):
        check_run(compiled, {"x": np.array(values, np.float32)})
    assert call("build/host") == ""


def test_a_state(tmp_path):
    compiled = clave.parse_onnx(decoder("genai"), open_sizes=True).compile()
    clave.export_cpp(compiled, "decoder")
    build_with_host(tmp_path, "decoder", "state_host.cpp")
    peer = Peer(decoder("genai"))
    tokens = peer.greedy([5, 17, 3], 40)
    assert list(map(int, call("build/host").split())) == tokens * 2 + tokens[-1:] * 2
    check_run(compiled, peer.feed(np.array([[1, 2]])))


def test_a_quantised_model_with_odd_names_and_wrong_files(tmp_path):
    model, inputs = small_network(('x\\\n"*/', "y??/"), batch=2)
    onnx.save(model, "net.onnx")
    np.savez("data.npz", **inputs)
    output_of(
        "clave", "compile", "net.onnx", "--int8", "--calibration", "data.npz", "-o", "net.clave"
    )
    output_of("clave", "compile", "net.clave", "--cpp", "-o", "9 lives")
    build("9 lives")
    check_run(clave.load("net.clave"), inputs)
    np.save("double.npy", np.zeros((2, 3, 8, 8)))
    np.save("small.npy", np.zeros(3, np.float32))
    assert "has type <f8, but should have f4" in failure("double.npy", "out.npy")
    assert "has shape (3,), but should have (2,3,8,8,)" in failure("small.npy", "out.npy")
    assert "is no .npy file" in failure("net.onnx", "out.npy")
    assert "weights of another model" in failure("--weights", "net.onnx", "in0.npy", "out.npy")
    assert "usage" in failure()


def test_two_models_for_absent_devices_link_into_one_c_program(tmp_path):
    for name, factor in ("first", 2), ("second", 3):
        b = clave.Builder()
        b.add_result(
            "y",
            b.add_parameter("x", clave.TensorSpec((2,), DType.FLOAT32)) * np.float32([1, factor]),
        )
        b.finish().save(f"{name}.mlir")
    (tmp_path / "none").mkdir()
    for flags in (
        ("first.mlir", "--portable", "-o", "first"),
        ("second.mlir", "--like", "Mali-G52", "--embed-weights", "-o", "second"),
    ):
        output_of("clave", "compile", "--cpp", *flags, OCL_ICD_VENDORS=str(tmp_path / "none"))
    (tmp_path / "both.c").write_text("""
        #include <stdio.h>
        #include "first_model.h"
        #include "second_model.h"
        int main(void) {
          first_model_state *a; second_model_state *b; float x[] = {1, 1}, y[2];
          const void *in[] = {x}, *again[] = {y}; void *out[] = {y}, *back[] = {x};
          if (first_model_create(&a, 0) || second_model_create(&b, 0)) return 1;
          if (first_model_run(a, in, out) || second_model_run(b, again, back)) return 2;
          if (!first_model_run(0, in, out)) return 3;
          printf("%g %s", x[1], first_model_error());
          first_model_destroy(a); second_model_destroy(b);
        }""")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(both C CXX)
        add_subdirectory(first)
        add_subdirectory(second)
        add_executable(both both.c)
        target_link_libraries(both first_model second_model)""")
    build(".")
    (tmp_path / "second/second_model.weights").unlink()
    assert call("build/both") == "6 an argument is a null pointer"


def test_a_project_runs_on_windows(tmp_path, monkeypatch):
    """Wine's OpenCL.dll hands each call to this machine's driver."""
    g = Graph()
    x = g.input(g.size("rows", 5, 67), 24)
    g.output((x @ g.constant(24, 7)).apply(graph.SoftmaxOp, 1))
    clave.export_cpp(compiled := g.program().compile(), folder := tmp_path / "net")
    (folder / "CL").symlink_to("/usr/include/CL")
    library = next(Path("/usr/lib").glob("*/wine/x86_64-windows/opencl.dll"))
    flags = "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{folder}", "-static", "-o", "run.exe"
    weights = '-Dnet_model_WEIGHTS="net/net_model.weights"'
    call("x86_64-w64-mingw32-g++-posix", *flags, weights, *folder.glob("*.cpp"), library)
    monkeypatch.setenv("WINEPREFIX", str(tmp_path / "wine"))
    for inputs in g.feeds():
        check_run(compiled, inputs, ["wine", "run.exe"])
