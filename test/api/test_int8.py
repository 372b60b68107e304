"""Quantising to int8, and files that are quantised already."""

import re

import numpy as np
import onnx
import pytest
from graphs import Graph, conv
from onnx_models import make_model, node, random, run_onnxruntime
from onnxruntime import quantization

import clave
from clave.api.int8.ranges import GROUP, Histogram, RangeChoice
from clave.api.int8.ranking import similarity
from clave.dialects import graph

IMAGE = 1, 8, 12, 12


def residual_network():
    nodes = [
        node("Conv", ["x", "w1", "b"], ["a"], "stem", pads=[1] * 4),
        node("Relu", ["a"], ["b1"]),
        node("MaxPool", ["b1"], ["c"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["c", "w2"], ["d"], "inner", pads=[1] * 4),
        node("Add", ["c", "d"], ["e"]),
        node("Sigmoid", ["e"], ["f"]),
        node("Concat", ["c", "f"], ["g"], axis=1),
        node("Conv", ["g", "w3"], ["h"], "mix"),
        node("GlobalAveragePool", ["h"], ["i"]),
        node("Flatten", ["i"], ["j"]),
        node("Gemm", ["j", "v", "b"], ["y"], "classify", transB=1),
    ]
    shapes = {"w1": (16, 8, 3, 3), "w2": (16, 16, 3, 3), "w3": (24, 32, 1, 1), "v": (16, 24)}
    constants = {name: random(*shape) / 8 for name, shape in shapes.items()} | {"b": random(16) / 8}
    return make_model(nodes, {"x": random(*IMAGE)}, ["y"], constants)


def samples(count=4, seed=1):
    generator = np.random.default_rng(seed)
    return [{"x": generator.standard_normal(IMAGE, np.float32)} for _ in range(count)]


def closeness(program, expected, data):
    return similarity(map(program.compile().run, data), map(expected.compile("ref").run, data))


def integer_layers(program):
    return str(program.run_passes("optimize,fold-quantized")).count("integer")


PROGRAM = clave.parse_onnx(residual_network())


@pytest.mark.parametrize(
    "options", [{}, {"method": "Min-Max"}, {"method": "percentile", "dynamic_dots": False}], ids=str
)
def test_every_layer_becomes_an_integer_one(options):
    quantized = clave.quantize_int8(PROGRAM, iter(samples()), **options)
    assert (quantized.inputs, quantized.outputs) == (PROGRAM.inputs, PROGRAM.outputs)
    assert integer_layers(quantized) == 4
    assert 0.999 < closeness(quantized, PROGRAM, samples(seed=2)) < 1


def test_tensors_stay_bytes_between_layers(tmp_path):
    quantized = clave.quantize_int8(PROGRAM, samples())
    quantized.save(tmp_path / "a.mlir")
    compiled = clave.load(tmp_path / "a.mlir").compile()
    images = [
        x.spec for x in compiled.manifest.buffers if x.offset is not None and x.spec.rank == 4
    ]
    assert [spec.dtype for spec in images].count(clave.DType.FLOAT32) == 1  # before the average
    compiled.save(tmp_path / "a.clave")
    (inputs,) = samples(1)
    np.testing.assert_equal(clave.load(tmp_path / "a.clave").run(inputs), compiled.run(inputs))


def test_choosing_kinds_and_nodes():
    assert integer_layers(clave.quantize_int8(PROGRAM, samples(), "Conv", keep="stem")) == 2
    assert integer_layers(clave.quantize_int8(PROGRAM, samples(), ["gemm", "sigmoid"])) == 1


@pytest.mark.long
def test_the_worst_layer_is_named_and_kept():
    g = Graph()
    x, spiky = g.input(16, 32), np.where(np.arange(32) == 3, 3000, 1).astype(np.float32)
    y = (x @ g.constant(32, 32)).apply(graph.TanhOp).apply(graph.SinOp) + spiky
    y = y.apply(graph.AbsOp) @ g.builder.constant(g.random((32, 32), g.dtype) / spiky[:, None])
    g.output(conv(y.apply(graph.ReluOp).reshape([1, 16, 32]), g.constant(8, 16, 3)))
    program, data = g.program(), [g.inputs]
    worst, *others = clave.rank_int8_layers(program, data)
    assert worst.kind == "dot"
    assert worst.error > 0.01 > 0.002 > max(layer.error for layer in others) > 0
    mended = clave.quantize_int8(program, data, min_similarity=0.995)
    assert integer_layers(mended) == 2
    assert closeness(mended, program, data) >= 0.995


def test_zeros_quantise():
    g = Graph()
    zeros, x = (
        g.builder.constant(np.zeros((4, 4, 1), np.float32)),
        g.given(np.zeros((1, 4, 9), np.float32)),
    )
    g.output(conv(x, g.constant(4, 4, 3)) @ g.constant(7, 5), conv(x + 1, zeros))
    for method in "mse", "minmax", "percentile":
        outputs = (
            clave.quantize_int8(g.program(), [g.inputs], method=method).compile().run(g.inputs)
        )
        assert all((y == 0).all() for y in outputs.values())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "the calibration data is empty"),
        (samples(1)[0], "should be an iterable of dicts"),
        ([{"image": random(*IMAGE)}], "sample 1: the model has no input 'image'"),
        ([*samples(1), {"x": random(1, 8, 3, 3)}], "sample 2: input 'x' has shape [1, 8, 3, 3]"),
        ([{"x": random(*IMAGE) * np.nan}], "sample 1: input 'x' holds a NaN"),
        ([{"x": random(*IMAGE) * np.inf}], "gives a NaN or an infinity in an input"),
    ],
)
def test_bad_data(data, message):
    with pytest.raises(clave.InputError, match=re.escape(message)):
        clave.quantize_int8(PROGRAM, data)


def test_methods_differ_in_how_they_treat_an_outlier():
    values = np.random.default_rng(0).standard_normal((GROUP, 200_000), np.float32)
    values[0, 0], seen = 50, Histogram()
    seen.add(values.min(0), values.max(0), values.size)
    highs = [
        RangeChoice.of(name, 99.99).range_of(seen)[1] for name in ("percentile", "mse", "minmax")
    ]
    assert highs == sorted(set(highs))
    assert (highs[0], highs[2]) == (pytest.approx(np.percentile(values, 99.99), 0.03), 50)


@pytest.mark.system
@pytest.mark.parametrize("weights", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_files_from_onnxruntime_reach_the_integer_kernels(form, weights, tmp_path):
    class Reader(quantization.CalibrationDataReader):
        data = iter(samples())

        def get_next(self):
            return next(self.data, None)

    onnx.save(residual_network(), source := tmp_path / "float.onnx")
    path, types = tmp_path / "int8.onnx", quantization.QuantType
    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=types[weights], reduce_range=True)
    else:
        signed = (form, weights) == ("QDQ", "QInt8")
        quantization.quantize_static(
            source,
            path,
            Reader(),
            quantization.QuantFormat[form],
            per_channel=True,
            reduce_range=True,
            weight_type=types[weights],
            activation_type=types.QInt8 if signed else types.QUInt8,
        )
    program, (inputs,) = clave.parse_onnx(path), samples(1, seed=3)
    assert integer_layers(program) >= 4
    (expected,) = run_onnxruntime(onnx.load(path), inputs)
    np.testing.assert_allclose(
        program.compile().run(inputs)["y"], expected, atol=0.02 * np.ptp(expected)
    )


def test_the_driver(driver, tmp_path):
    onnx.save(residual_network(), "model.onnx")
    (tmp_path / "photos").mkdir()
    np.savez("photos/1.npz", x=np.concatenate([x["x"] for x in samples()]))
    with (tmp_path / "photos/2.NPZ").open("wb") as file:
        np.savez(file, **samples(1)[0])
    flags = "model.onnx", "--int8", "--calibration", "photos"
    assert "Verification passed" in driver("verify", *flags, "--int8-report", "--percentile", 99.99)
    with pytest.warns(UserWarning, match="serves only for timing"):
        clave.quantize_int8(PROGRAM)
    np.savez("wrong.npz", x=random(2, 8, 5, 5))
    assert "has 'x' of shape [2, 8, 5, 5]" in driver("run", *flags[:3], "wrong.npz", status=1)
    assert "--calibration needs --int8" in driver("run", "model.onnx", *flags[2:], status=1)
