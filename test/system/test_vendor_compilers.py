"""Whole models through AMD's and Intel's compilers, which show spills and matrix instructions."""

from functools import cache

import numpy as np
import pytest
from graphs import Graph
from language_models import Nodes, declared, present, weights
from onnx import TensorProto
from onnx_models import make_model
from vendor_compilers import CHIPS, compiled

import clave

pytestmark = pytest.mark.system


def linear(add, x, rows, columns):
    return add("MatMul", x, weights(rows, columns, len(add.nodes)) / rows**0.5)


def bert():
    """A layer of BERT-base, over 128 tokens. The other eleven have the same kernels."""
    add, shapes = Nodes(), {"input_ids": [1, 128], "attention_mask": [1, 128]}

    def biased(x, rows, columns):
        return add("Add", linear(add, x, rows, columns), weights(1, columns, 0)[0])

    def normalized(x):
        return add("LayerNormalization", x, *weights(2, 768, len(add.nodes)))

    x = normalized(add("Gather", weights(100, 768, 0), "input_ids"))
    mask = add("Unsqueeze", add("Cast", "attention_mask", to=TensorProto.BOOL), [1, 2])
    heads = (biased(x, 768, 768) for _ in "qkv")
    attended = add("Attention", *heads, mask, q_num_heads=12, kv_num_heads=12)
    x = normalized(add("Add", x, biased(attended, 768, 768)))
    x = normalized(add("Add", x, biased(add("Gelu", biased(x, 768, 3072)), 3072, 768)))
    add("Identity", x, outputs=["y"])
    model = make_model(add.nodes, declared(shapes), ["y"], add.constants, shapes, opset=23)
    return clave.parse_onnx(model)


def decoder():
    """A layer of SmolLM2-135M, with open sizes, so with kernels for prompts and for one token."""
    add, shapes = Nodes(), {"input_ids": [1, "length"], "attention_mask": [1, "total"]}
    pasts = {f"past_key_values.0.{part}": [1, 3, "past_length", 64] for part in ("key", "value")}
    shapes |= pasts

    def normalized(x):
        return add("RMSNormalization", x, weights(1, 576, len(add.nodes))[0])

    x = add("Gather", weights(100, 576, 0), "input_ids")
    last = add("Sub", add("ReduceSum", "attention_mask", [1], keepdims=0), 1)
    total = add("Gather", add("Shape", "attention_mask"), 1)
    lengths = (add("Cast", each, to=TensorProto.INT32) for each in (last, total))
    angles = np.outer(np.arange(2048), 0.75 ** np.arange(32)).astype(np.float32)
    attended = add(
        "GroupQueryAttention",
        *(linear(add, normalized(x), 576, 960), "", "", *pasts, *lengths),
        *(np.cos(angles), np.sin(angles)),
        outputs=["attended", *map(present, pasts)],
        domain="com.microsoft",
        num_heads=9,
        kv_num_heads=3,
        do_rotary=1,
    )
    x = add("Add", x, linear(add, attended, 576, 576))
    gate, up = (linear(add, y, 576, 1536) for y in [normalized(x)] * 2)
    gated = add("Mul", add("Mul", gate, add("Sigmoid", gate)), up)
    add("Add", x, linear(add, gated, 1536, 576), outputs=["y"])
    outputs = ["y", *map(present, pasts)]
    model = make_model(add.nodes, declared(shapes), outputs, add.constants, shapes, opset=23)
    return clave.parse_onnx(model, open_sizes=True)


def resnet50():
    return clave.builtin_model("resnet50")


@cache
def program(model, dtype):
    if dtype == "int8":
        samples = [(original := model()).sample_inputs()]
        return clave.quantize_int8(original, samples, target="ref", method="minmax").optimize()
    return (clave.quantize_fp16(model()) if dtype == "float16" else model()).optimize()


def test_a_product_of_two_activations_takes_matrix_units(tmp_path):
    g = Graph(clave.DType.FLOAT16)
    g.output(g.input(2, 256, 200) @ g.input(2, 200, 264))
    report = compiled(g.program(), "radeon-7900", tmp_path)
    assert report.spilling == []
    assert "v_wmma_f32_16x16x16_f16" in report.assembly
    g.check("radeon-7900", ["row_mma_tile"])


@pytest.mark.parametrize("like", CHIPS, ids=CHIPS.get)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("model", [resnet50, bert, decoder])
def test_no_kernel_spills(model, dtype, like, tmp_path):
    report, chip = compiled(program(model, dtype), like, tmp_path), CHIPS[like]
    assert report.spilling == []
    if dtype == "int8" and chip.startswith("gfx"):
        assert "v_dot4" in report.assembly
    if dtype == "float16" and chip.startswith("gfx"):
        assert ("v_wmma_f32_16x16x16_f16" in report.assembly) == (chip == "gfx1100")
