"""libclave, from C and from C++."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import ROOT, call, error_of, output_of
from language_models import Peer, decoder
from onnx_models import CASES, small_network

import clave

pytestmark = pytest.mark.system

STRICT = "-Wall", "-Wextra", "-Werror"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return tmp_path_factory.mktemp("library")


@pytest.fixture(scope="module")
def flags(prefix):
    return shlex.split(output_of("clave", "library", "-o", prefix))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(small_network()[0], "net.onnx")


def test_the_example_that_deploys(flags):
    call("cc", "-std=c99", "-pedantic", *STRICT, ROOT / "examples/c/deploy.c", *flags)
    printed = call("./a.out", "net.onnx", "net.clave")
    loaded = clave.load("net.clave")
    assert "xui8" in loaded.ir
    assert printed == f"y starts with {loaded.run(loaded.sample_inputs())['y'].flat[0]:.9g}\n"


def test_the_custom_operator_through_pkg_config(flags, prefix):
    found = call(
        "pkg-config", "--cflags", "--libs", "clave", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig")
    )
    call("cc", "-std=c99", "-pedantic", *STRICT, ROOT / "examples/c/custom_op.c", *found.split())
    assert call("./a.out") == "1 2 3 3 3\n"


def test_a_state(flags):
    onnx.save(decoder(), "decoder.onnx")
    call("c++", "-std=c++17", *STRICT, ROOT / "test/system/Inputs/state.cpp", *flags)
    printed = call("./a.out", "decoder.onnx")
    assert list(map(int, printed.split())) == Peer(decoder()).greedy([5, 17, 3], 8) * 2


def test_the_rest_through_cmake(flags, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(api CXX)
        find_package(clave REQUIRED)
        add_executable(api {ROOT}/test/system/Inputs/api.cpp)
        target_compile_options(api PRIVATE -std=c++17 {" ".join(STRICT)})
        target_link_libraries(api clave::clave OpenCL pthread)""")
    call("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "build")
    growth = call("build/api", "net.onnx", CASES / "tf/attention/model.pb")
    assert int(growth) < 2048


@pytest.mark.parametrize("is_printed", [True, False])
def test_a_graph_is_rebuilt_from_cpp(is_printed, flags, tmp_path):
    if is_printed:
        program = clave.builtin_model("alexnet")
        (tmp_path / "a.cpp").write_text(output_of("clave", "read", "--model", "alexnet", "--cpp"))
    else:
        model, _ = small_network(('x\\\n"*/', "y??/"))
        onnx.save(model, "odd.onnx")
        program = clave.quantize_fp16(clave.parse_onnx(model))
        output_of("clave", "read", "odd.onnx", "--fp16", "-o", "a.cpp")
    call("c++", "-std=c++17", *STRICT, "a.cpp", *flags)
    call("./a.out", "rebuilt.clave")
    inputs = program.sample_inputs()
    np.testing.assert_equal(
        clave.load("rebuilt.clave").compile().run(inputs), program.compile().run(inputs)
    )


def test_a_graph_with_open_sizes_is_not_rebuilt():
    clave.parse_onnx("net.onnx", open_sizes=True).save("open.mlir")
    assert "dimension 'batch' is open" in error_of("clave", "read", "open.mlir", "--cpp")


def test_a_host_keeps_its_signals_and_may_fork(flags):
    call("cc", *STRICT, ROOT / "test/system/Inputs/host.c", *flags)
    assert call("./a.out") == ""


def test_the_host_of_an_exported_model_keeps_its_signals(tmp_path):
    clave.export_cpp(clave.parse_onnx("net.onnx").compile(), "net")
    assert not [x for x in (tmp_path / "net").iterdir() if bytes(Path.home()) in x.read_bytes()]
    sources = ROOT / "test/system/Inputs/exported_host.cpp", "net/net_model.cpp"
    call("c++", "-std=c++17", *STRICT, "-Inet", *sources, "-lOpenCL")
    assert call(tmp_path / "a.out", cwd="net", POCL_CACHE_DIR=str(tmp_path)) == ""
