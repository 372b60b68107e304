"""Scripts for onnxruntime. Those that take `ort` run on the real one too, to show that they are."""

import inspect
import json
import queue
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from commands import call
from onnx_models import make_model, node, random

import clave
import clave.onnxruntime as ours
from clave.runtime.devices import choose_device, list_devices

X, W = random(3, 4), random(4, 2)
CPU = ["CPUExecutionProvider"]
KIND = choose_device().kind
PROVIDERS = CPU if any(device.kind == "cpu" for device in list_devices()) else None


@pytest.fixture(params=["onnxruntime", "clave.onnxruntime"])
def ort(request):
    return import_module(request.param)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    nodes = [node("MatMul", ["x", "w"], ["y"]), node("Relu", ["y"], ["z"])]
    model = make_model(nodes, {"x": X}, [], {"w": W}, {"x": ["batch", 4]})
    info = onnx.helper.make_tensor_value_info
    model.graph.output.extend(info(name, onnx.TensorProto.FLOAT, ["batch", 2]) for name in "yz")
    model.producer_name, model.domain, model.doc_string, model.model_version = "a", "b", "c", 7
    onnx.helper.set_model_props(model, {"labels": "cat, dog"})
    onnx.save(model, file := tmp_path_factory.mktemp("model") / "model.onnx")
    return str(file)


@pytest.fixture
def session(ort, path):
    return ort.InferenceSession(path, providers=PROVIDERS)


def assert_product(actual):
    np.testing.assert_allclose(actual, X @ W, rtol=1e-5, atol=1e-6, strict=True)


def test_load_and_predict(ort, path):
    for model in path, Path(path), Path(path).read_bytes():
        session = ort.InferenceSession(model, providers=ort.get_available_providers())
        (given,), (first, _) = session.get_inputs(), session.get_outputs()
        assert (given.name, given.shape, given.type) == ("x", ["batch", 4], "tensor(float)")
        assert (first.name, first.shape, first.type) == ("y", ["batch", 2], "tensor(float)")
        assert_product(session.run([first.name], {given.name: X})[0])
    assert [len(session.run(names, {"x": X.tolist()})) for names in (None, [])] == [2, 2]
    assert ort.get_device() in ("CPU", "GPU")
    assert "CPUExecutionProvider" in session.get_providers()


def test_metadata(session):
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.domain, meta.description, meta.version) == ("a", "b", "c", 7)
    assert (meta.graph_name, meta.custom_metadata_map) == ("test", {"labels": "cat, dog"})


def test_common_errors(ort, session):
    errors = import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")
    for feed in {"x": X.astype(np.float64)}, {"x": X[0]}, {"x": X[:, :3]}, {"x": X, "other": X}:
        with pytest.raises(errors.InvalidArgument):
            session.run(None, feed)
    with pytest.raises(errors.InvalidArgument, match="misspelled"):
        session.run(["misspelled"], {"x": X})
    with pytest.raises(ValueError, match="missing"):
        session.run(None, {"misspelled": X})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("absent.onnx", providers=CPU)


def test_options_and_profiling(ort, path, tmp_path):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.execution_mode, options.inter_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, 2
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    run_options.log_severity_level = options.log_severity_level = 3
    ort.set_default_logger_severity(2)
    session = ort.InferenceSession(path, sess_options=options, providers=PROVIDERS)
    assert_product(session.run(["y"], {"x": X}, run_options)[0])
    assert "model_run" in [x["name"] for x in json.loads(Path(session.end_profiling()).read_text())]
    optimized = onnxruntime.InferenceSession(options.optimized_model_filepath)
    assert_product(optimized.run(["y"], {"x": X})[0])
    run_options.terminate = True
    with pytest.raises(Exception, match="terminate"):
        session.run(None, {"x": X}, run_options)
    with pytest.raises(AttributeError):
        options.intra_threads = 1


def test_values(ort, session):
    value = ort.OrtValue.ortvalue_from_numpy(X.copy())
    assert (value.device_name(), value.shape(), value.data_type()) == (
        "cpu",
        [3, 4],
        "tensor(float)",
    )
    assert value.is_tensor()
    assert_product(session.run(["y"], {"x": value})[0])
    value.update_inplace(-X)
    assert_product(-session.run_with_ort_values(["y"], {"x": value})[0].numpy())


def test_binding_arrays_values_and_pointers(ort, session):
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_product(binding.copy_outputs_to_cpu()[0])
    assert_product(binding.get_outputs()[0].numpy())

    x, y = X * 0, np.empty((3, 2), np.float32)
    z = ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
    binding.clear_binding_outputs()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("z", z)
    x[...] = X
    session.run_with_iobinding(binding)
    assert_product(y)
    np.testing.assert_array_equal(z.numpy(), np.maximum(y, 0))


def test_running_in_the_background(ort, path):
    options, answers = ort.SessionOptions(), queue.SimpleQueue()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(path, options, PROVIDERS)
    session.run_async(["y"], {"x": X}, lambda *answer: answers.put(answer), "mine")
    (y,), data, error = answers.get(timeout=300)
    assert_product(y)
    assert (data, error) == ("mine", "")


def test_the_back_end(path):
    backend = import_module("clave.onnxruntime.backend")
    assert_product(backend.prepare(onnx.load(path), KIND.upper()).run(X)[0])


@pytest.mark.parametrize("name", ["InferenceSession", "IOBinding", "OrtValue"])
def test_the_signatures_are_onnxruntimes(name):
    def parameters(kind, method):
        found = inspect.signature(getattr(kind, method)).parameters.values()
        return [(x.name, x.kind, x.default) for x in found]

    own, real = getattr(ours, name), getattr(onnxruntime, name)
    shared = {x for x in dir(own) if not x.startswith("_")} - {"deliver"}
    shared |= {"__init__"} - ({"__init__"} if name == "OrtValue" else set())
    assert {x: parameters(own, x) for x in shared} == {x: parameters(real, x) for x in shared}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_every_option_has_onnxruntimes_default(name):
    own, real = getattr(ours, name)(), getattr(onnxruntime, name)()
    for option in (x for x in dir(real) if x[0] != "_" and not callable(getattr(real, x))):
        expected = getattr(real, option)
        assert getattr(own, option) == getattr(expected, "value", expected)


def test_what_would_change_results_is_refused_by_name(path):
    options = ours.SessionOptions()
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    for key in "session.set_denormal_as_zero", "optimization.enable_gelu_approximation", "new":
        with pytest.raises(clave.InputError, match=key):
            options.add_session_config_entry(key, "1")
    with pytest.raises(clave.InputError, match="register_custom_ops_library"):
        options.register_custom_ops_library("ops.so")
    with pytest.raises(clave.InputError, match="precision = FP16"):
        ours.InferenceSession(path, None, ["OpenVINOExecutionProvider"], [{"precision": "FP16"}])
    with pytest.raises(clave.InputError, match="pointer into cuda memory"):
        ours.InferenceSession(path).io_binding().bind_input("x", "cuda", 0, np.float32, [3, 4], 64)


def test_a_gpu_provider_means_a_gpu_if_there_is_one(path, recwarn):
    providers = [("CUDAExecutionProvider", {"device_id": 0, "gpu_mem_limit": 2**30}), *CPU]
    session = ours.InferenceSession(path, providers=providers)
    has_gpu = ours.get_device() == "GPU"
    assert session.get_providers() == ["CUDAExecutionProvider"] * has_gpu + CPU
    assert has_gpu != any("no OpenCL GPU" in str(each.message) for each in recwarn)
    x = ours.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
    binding = session.io_binding()
    binding.bind_input("x", x.device_name(), 0, np.float32, x.shape(), x.data_ptr())
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    assert_product(binding.copy_outputs_to_cpu()[0])


@pytest.mark.filterwarnings("ignore:runs use all the threads")
def test_a_thread_count_limits_the_workers(path):
    options = ours.SessionOptions()
    options.intra_op_num_threads = 1
    session = ours.InferenceSession(path, options, PROVIDERS)
    session.run(None, {"x": random(5000, 4)})
    (program,) = session._session.programs
    if "chains" in program.manifest.features:
        assert {program.manifest.kernels[x].groups for x in program.manifest.launched} == {1}
    assert ("compute_units = 1," in program.ir) == (program.target.kind == "cpu")


def test_one_call_puts_clave_in_its_place(path):
    script = f"""
import clave.onnxruntime
clave.onnxruntime.install()
import onnxruntime
from onnxruntime.quantization import quantize_dynamic
print(type(onnxruntime.InferenceSession({path!r})).__module__)"""
    assert call(sys.executable, "-W", "error::UserWarning", "-c", script).startswith("clave.")
