"""Small exports from PyTorch, put through onnxruntime's own tools, against onnxruntime."""

from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from onnx_models import CASES
from onnxruntime.transformers.convert_to_packing_mode import PackingMode
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime_tools import Network, distance, put_through, session, typed_for

import clave

pytestmark = [pytest.mark.system, pytest.mark.filterwarnings("ignore:the model's layout")]

MASK = np.int64(np.arange(7) < [[7], [4]])


def sentences(seed):
    ids = np.random.default_rng(seed).integers(50, size=MASK.shape)
    return {"input_ids": ids, "attention_mask": MASK, "token_type_ids": ids % 2}


def words(seed):
    return {"input_ids": sentences(seed)["input_ids"]}


def images(seed):
    return {"pixel_values": np.random.default_rng(seed).standard_normal((2, 3, 12, 12), np.float32)}


NETWORKS = {
    name: Network(kind, 2, 32, [inputs(seed) for seed in range(4)])
    for name, kind, inputs in [
        ("bert", "bert", sentences),
        ("vit", "vit", images),
        ("lstm", "bert", words),
        ("convnet", "vit", images),
    ]
}

# Tools, and the operators that they must write.
FOR_ALL = {
    "float16": "",
    "float16-inside": "Cast",
    **dict.fromkeys(["dynamic-s8", "dynamic-u8-channels"], "MatMulInteger"),
    **dict.fromkeys(["qdq-s8", "qdq-u8-channels", "qdq-s16"], "QuantizeLinear"),
    **dict.fromkeys(["qdq-u16", "qdq-s4-weights"], "com.microsoft.DequantizeLinear"),
    **dict.fromkeys(["operators-u8", "operators-s8", "operators-u8-channels"], "QLinearMatMul"),
    **dict.fromkeys(["2-bit", "4-bit", "8-bit", "rtn", "k-quant"], "MatMulNBits"),
    "4-bit-qdq": "DequantizeLinear",
    **dict.fromkeys(["fp4", "nf4"], "MatMulBnb4"),
}
if find_spec("torch"):  # which these two need. `make models` installs it, and runs them.
    FOR_ALL |= dict.fromkeys(["hqq", "gptq"], "MatMulNBits")
FOR_TRANSFORMERS = FOR_ALL | {
    "fusions": "Attention SkipLayerNormalization BiasGelu",
    "other-fusions": "MultiHeadAttention FastGelu",
    "session-extended": "FusedMatMul",
    "fusions+float16": "Attention",
    "fusions+dynamic-s8": "QAttention",
    "fusions+shapes+qdq-u8-channels": "Attention QuantizeLinear",
    "fusions+shapes+operators-u8": "Attention QLinearMatMul",
    "fusions+4-bit": "Attention MatMulNBits",
    "dynamic-s8+session-extended": "DynamicQuantizeMatMul MatMulIntegerToFloat",
}
WRITTEN = {
    "bert": FOR_TRANSFORMERS
    | {
        "fusions+dynamic-u8-channels": "QAttention QEmbedLayerNormalization",
        "4-bit-tables": "GatherBlockQuantized",
    },
    "vit": FOR_TRANSFORMERS | {"session-all": "ReorderOutput"},
    "lstm": FOR_ALL
    | dict.fromkeys(["dynamic-s8", "dynamic-u8-channels"], "DynamicQuantizeLSTM")
    | {"fusions": "LSTM", "fusions+float16": "LSTM", "4-bit-tables": "GatherBlockQuantized"},
    "convnet": {
        "session-extended": "FusedConv FusedGemm",
        "session-all": "com.microsoft.nchwc.Conv",
        "dynamic-s8": "ConvInteger",
        "operators-u8": "QLinearConv QLinearAveragePool QLinearLeakyRelu QLinearSigmoid QGemm",
        "qdq-u8-channels+session-all": "com.microsoft.QLinearConv NhwcMaxPool",
    },
}
ON_A_DEVICE = {
    "bert": ["fusions+float16", "fusions+dynamic-u8-channels", "4-bit-tables"],
    "vit": ["other-fusions", "fusions+shapes+operators-u8", "nf4"],
    "lstm": ["dynamic-s8", "float16"],
    "convnet": ["session-all", "qdq-u8-channels+session-all"],
}
RUNS = [
    (name, tools, target)
    for target, chosen in (("ref", WRITTEN), ("auto", ON_A_DEVICE))
    for name in NETWORKS
    for tools in chosen[name]
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


def export(name):
    return CASES / "exports" / f"{name}.onnx"


def operators_of(path):
    nodes = onnx.load(path).graph.node
    return {name for n in nodes for name in (n.op_type, f"{n.domain}.{n.op_type}")}


@pytest.mark.parametrize(("name", "tools", "target"), RUNS)
def test_what_a_tool_writes_matches_onnxruntime(name, tools, target, folder):
    path = put_through(export(name), tools, NETWORKS[name], folder)
    assert set(WRITTEN[name][tools].split()) <= operators_of(path)
    ours, theirs, original = (
        clave.InferenceSession(path, target),
        session(path),
        session(export(name)),
    )
    errors, losses = [], []
    for sample in NETWORKS[name].samples:
        inputs = typed_for(path, sample)
        (actual,), (expected,) = ours.run(None, inputs), theirs.run(None, inputs)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        errors.append(distance(actual, expected))
        losses.append(distance(expected, original.run(None, sample)[0]))
    if "float16" in tools:
        assert max(errors) < 3e-3
    elif {"QuantizeLinear", "DynamicQuantizeLinear"} & operators_of(path):
        # A value on the boundary between two codes may take either, and the rest then drifts.
        assert min(errors) < 2e-4 and max(errors) < max(2e-4, *losses)
    else:
        assert max(errors) < 1e-5


def test_packing_leaves_the_real_tokens_as_they_were(folder):
    """onnxruntime runs packed models only on a GPU."""
    source = put_through(export("bert"), "fusions", NETWORKS["bert"], folder)
    packed = OnnxModel(onnx.load(source))
    PackingMode(packed).convert()
    assert {"RemovePadding", "RestorePadding"} <= {node.op_type for node in packed.nodes()}
    inputs = typed_for(source, sentences(0))
    (actual,) = clave.InferenceSession(packed.model, "ref").run(None, inputs)
    (expected,) = session(source).run(None, inputs)
    assert distance(actual[MASK > 0], expected[MASK > 0]) < 1e-5
