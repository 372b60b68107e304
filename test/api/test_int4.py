"""Weights of 4 bits: from Clave's quantiser, and from MatMulNBits."""

import numpy as np
import onnx
import pytest
from language_models import Peer, decoder
from onnx_models import assert_close, make_model, node, random, run_onnxruntime

import clave
from clave.dialects import graph


def unpacking(program):
    return [op for op in program.to_module().walk() if isinstance(op, graph.UnpackOp)]


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def product(weights):
    x = np.eye(len(weights), dtype=weights.dtype)
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": x}, ["y"], {"w": weights})
    return clave.parse_onnx(model), {"x": x}


@pytest.mark.parametrize("scale", [1, 1e-9, 1e9])
def test_it_is_nearer_than_rounding_by_the_largest(scale):
    weights = random(256, 50) * np.float32(scale)
    weights[:32, 0] = 0
    blocks = weights.T.reshape(-1, 32)
    steps = np.take_along_axis(blocks, abs(blocks).argmax(1)[:, None], 1) / -8
    plain = np.rint(blocks / np.where(steps, steps, 1)).clip(-8, 7) * steps
    program, inputs = product(weights)
    for percent, most in (0, distance(plain, blocks)), (100, 0.006):
        quantized = clave.quantize_int4(program, wide_percent=percent)
        assert distance(quantized.compile("ref").run(inputs)["y"], weights) < most


def test_tied_embeddings_are_stored_once_and_widely():
    source = clave.parse_onnx(decoder(), open_sizes=True, dimensions={"batch": 1})
    program = clave.quantize_int4(source, wide_percent=12)
    tied = [op for op in unpacking(program) if op.shape == (64, 90)]
    assert [op.bits for op in tied] == [8, 8]
    assert {op.bits for op in unpacking(program) if op not in tied and op.shape != (64, 90)} == {4}
    compiled, ids = program.compile(), np.arange(20)[None]
    assert [x.shape for x in compiled.manifest.weights.values()].count((6, 16, 16)) == 1
    logits = compiled.new_state().step({"input_ids": ids})["logits"]
    assert (
        distance(logits, program.compile("ref").new_state().step({"input_ids": ids})["logits"])
        < 0.02
    )
    assert distance(logits, Peer(decoder()).step(ids)) < 0.2


def test_what_stays_as_it_is():
    infinite = random(128, 64)
    infinite[3, 3] = np.inf
    for weights in random(100, 64), random(32, 8), infinite, random(128, 64, dtype=np.float64):
        assert not unpacking(clave.quantize_int4(product(weights)[0]))
    with pytest.raises(clave.InputError, match="block should be 16, 32"):
        clave.quantize_int4(product(infinite)[0], block=20)


def test_with_a_half_type_and_through_the_driver(driver):
    program, inputs = product(weights := random(128, 64))
    both = clave.quantize_fp16(clave.quantize_int4(program))
    assert [op.dtype for op in unpacking(both)] == [clave.DType.FLOAT16]
    assert distance(both.compile().run(inputs)["y"], weights) < 0.1
    program.save("product.mlir")
    assert "graph.unpack" in driver("read", "product.mlir", "--int4")


@pytest.mark.parametrize("level", [0, 4])
def test_a_files_accuracy_level_decides_on_bytes(level, driver):
    codes = np.random.default_rng(0).integers(256, size=(40, 4, 16), dtype=np.uint8)
    settings = {"K": 128, "N": 40, "bits": 4, "block_size": 32, "domain": "com.microsoft"}

    def model(level):
        nodes = [node("MatMulNBits", ["x", "w", "s"], ["y"], accuracy_level=level, **settings)]
        return make_model(nodes, inputs, ["y"], {"w": codes, "s": random(160)})

    inputs = {"x": random(3, 128)}
    program, (exact,) = clave.parse_onnx(model(level)), run_onnxruntime(model(0), inputs)
    assert [op.byte_products for op in unpacking(program)] == [level == 4]
    assert distance(program.compile().run(inputs)["y"], exact) < (0.01 if level else 1e-6)
    assert_close(program.compile(fast_math=False).run(inputs).values(), [exact], atol=1e-4)
    onnx.save(model(level), "packed.onnx")
    driver("verify", "packed.onnx")
