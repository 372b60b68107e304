"""The weights of a large model stay in its files, and the compiler holds one copy of them."""

import os
import pickle
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from graphs import Graph
from language_models import Nodes, Peer, decoder, weights, write_folder
from onnx_models import make_model

import clave
from clave.api.executables import lowered
from clave.dialects import graph
from clave.dialects.text import new_context
from clave.frontends.onnx import skimming
from clave.lowering.describe_device import DescribeDevice
from clave.lowering.pack_weights import PackWeights
from clave.support import held_files

WIDTH, LAYERS = 512, 12
STORAGE = {
    "one file": {"save_as_external_data": True, "location": "data"},
    "a file each": {"save_as_external_data": True, "all_tensors_to_one_file": False},
    "inside": {},
}


@pytest.fixture(autouse=True)
def all_are_large(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(held_files, "LARGE_MODEL_BYTES", 0)


def stack(dtype=np.float32, layers=LAYERS):
    """Each layer's weights are transposed, merged, scaled and packed on their way."""
    add, x = Nodes(), "x"
    for layer in range(layers):
        scale, *pair = (weights(n, WIDTH, 3 * layer + k) for k, n in enumerate([1, WIDTH, WIDTH]))
        x = add("Mul", x, scale[0].astype(dtype))
        a, b = (add("MatMul", x, add("Transpose", (w / 32).astype(dtype))) for w in pair)
        x = add("Add", add("Tanh", a), add("Sigmoid", b))
    inputs = {"x": weights(3, WIDTH, 0).astype(dtype)}
    return make_model(add.nodes, inputs, [x], add.constants), inputs


def stored(model, storage="one file"):
    """Gives the size of its files."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    onnx.save(copy, "model.onnx", **STORAGE[storage])
    for path in Path().iterdir():
        os.utime(path, (0, 0))  # since the clock may not tick before a test overwrites it
    return sum(path.stat().st_size for path in Path().iterdir())


def traced(work):
    """Its result, and the most that it has allocated at once, apart from the driver."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.system
@pytest.mark.parametrize(
    ("storage", "dtype"), [*((each, np.float32) for each in STORAGE), ("one file", np.float16)]
)
def test_a_compile_holds_one_copy_and_gives_the_same_program(storage, dtype):
    model, inputs = stack(dtype, LAYERS * 4 // np.dtype(dtype).itemsize)
    size, in_memory = stored(model, storage), clave.parse_onnx(model).compile()
    program, peak = traced(lambda: clave.parse_onnx("model.onnx").optimize())
    assert peak < 0.5 * size
    compiled, peak = traced(program.compile)
    assert peak < 1.5 * size
    assert compiled.manifest.weights == in_memory.manifest.weights
    np.testing.assert_equal(compiled.run(inputs), in_memory.run(inputs))


def test_so_does_lowering_for_a_gpu():
    size = stored(stack()[0])

    def weights_of():
        program = clave.parse_onnx("model.onnx").optimize().run_passes(DescribeDevice("h100"))
        return lowered(program.to_module(), "a GPU").weights

    expected = list(weights_of())
    found, peak = traced(weights_of)
    assert list(found) == expected
    assert peak < 1.5 * size


def test_weights_are_let_go_as_the_device_takes_them(monkeypatch):
    from clave.runtime import sharing

    size, held, upload = stored(stack()[0]), [], sharing.upload

    def watched(*arguments):
        held.append(tracemalloc.get_traced_memory()[0])
        return upload(*arguments)

    monkeypatch.setattr(sharing, "upload", watched)
    traced(clave.parse_onnx("model.onnx").run_passes("quantize-bf16").compile)
    assert held[0] - held[-1] > 0.4 * size


def test_functions_share_what_is_packed():
    g = Graph()
    g.output(g.input(5, WIDTH) @ g.constant(WIDTH, WIDTH))
    steps = DescribeDevice("h100"), "form-regions,choose-schedules"
    module = g.program().run_passes(*steps).to_module()
    module.body.block.add_op(graph.main_function(module).clone())
    PackWeights().apply(new_context(), module)
    constants = [op.value.data for op in module.walk() if isinstance(op, graph.ConstantOp)]
    first, second = (x for x in constants if not x.is_splat)
    assert first is second


def test_a_program_needs_its_data_until_it_is_compiled_or_stored():
    model, inputs = stack(layers=1)
    stored(model)
    program, expected = clave.parse_onnx("model.onnx"), clave.parse_onnx(model).compile("ref")
    reference, pickled = program.compile("ref"), pickle.dumps(program)
    Path("data").write_bytes(Path("data").read_bytes()[::-1])
    for compiled in reference, pickle.loads(pickled).compile("ref"):
        np.testing.assert_equal(compiled.run(inputs), expected.run(inputs))
    with pytest.raises(clave.ModelError, match="data has been overwritten"):
        program.compile()


def test_files_are_read_without_the_calls_that_windows_lacks(monkeypatch):
    model, inputs = stack(layers=1)
    stored(model)
    monkeypatch.setattr(held_files, "sys", SimpleNamespace(platform="win32"))
    for name in "preadv", "sysconf":
        monkeypatch.delattr(os, name)
    read, given = (clave.parse_onnx(x).compile("ref").run(inputs) for x in ("model.onnx", model))
    np.testing.assert_equal(read, given)


def test_its_files_may_be_removed():
    stored(model := stack(layers=1)[0], "inside")
    program = clave.parse_onnx("model.onnx")
    Path("model.onnx").unlink()
    assert str(program.optimize()) == str(clave.parse_onnx(model).optimize())


def test_a_smaller_program_needs_no_file(monkeypatch):
    monkeypatch.setattr(held_files, "SMALL_FILE_BYTES", 0)
    monkeypatch.setattr(held_files, "LARGE_MODEL_BYTES", stored(model := stack(layers=1)[0]))
    program = clave.parse_onnx("model.onnx")
    Path("data").write_bytes(b"")
    assert str(program.optimize()) == str(clave.parse_onnx(model).optimize())


def test_a_generator_leaves_the_weights_in_the_models_own_file(tmp_path, monkeypatch):
    monkeypatch.undo()
    folder, offsets, read = write_folder(tmp_path, {"model": decoder()}), [], skimming._tensor

    def watched(*arguments):
        offsets.extend((tensor := read(*arguments)).external_data)
        return tensor

    monkeypatch.setattr(skimming, "_tensor", watched)
    tokens = clave.Generator(folder, "ref").generate([5, 17], 6)
    assert list(tokens) == Peer(decoder()).greedy([5, 17], 6)
    assert offsets


@pytest.mark.parametrize("damage", [lambda x: x[:-9], lambda x: x[:70_000], lambda x: b"\xff" + x])
def test_a_damaged_file_is_named(damage):
    Path("model.onnx").write_bytes(damage(stack(layers=1)[0].SerializeToString()))
    with pytest.raises(clave.ModelError, match=r"model\.onnx is .*truncated"):
        clave.parse_onnx("model.onnx")
