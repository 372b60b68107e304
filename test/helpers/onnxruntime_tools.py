"""onnxruntime's optimisers, converter and quantisers, each as a function from a file to a file.

A tool takes the source, the destination, and a `Network`. `optimizer`, `hqq` and `gptq` need
PyTorch. Signed weights under unsigned activations get seven bits, since without VNNI onnxruntime's
sums of two products would saturate.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnxruntime import GraphOptimizationLevel as Level
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization import matmul_nbits_quantizer as n_bits
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.transformers import float16, optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

BLOCK = 16


class Network(NamedTuple):
    kind: str
    """The transformer optimiser's name for it."""
    heads: int
    width: int
    samples: Sequence[dict]
    """Inputs to calibrate with."""


class Samples(quantization.CalibrationDataReader):
    def __init__(self, path, network):
        self._left = [typed_for(path, sample) for sample in network.samples]

    def get_next(self):
        return self._left.pop() if self._left else None


def typed_for(path, inputs):
    """Some tools change the types of a model's inputs."""
    declared = onnx.load(path, load_external_data=False).graph.input
    types = {
        x.name: onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type) for x in declared
    }
    return {name: x.astype(types[name]) for name, x in inputs.items()}


def session(path, level=Level.ORT_DISABLE_ALL, saved_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(saved_as)
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def optimize(source, destination, network, level=0, **settings):
    options = FusionOptions(network.kind)
    vars(options).update(settings)
    model = optimizer.optimize_model(
        str(source), network.kind, network.heads, network.width, options, level
    )
    model.save_model_to_file(str(destination))


def infer_shapes(source, destination, network):
    """Static quantisers need the types of what fused operators give."""
    quantization.quant_pre_process(source, destination, skip_optimization=True, auto_merge=True)


def save_session(source, destination, network, level):
    session(source, level, destination)


def to_float16(source, destination, network, **settings):
    onnx.save(float16.convert_float_to_float16(onnx.load(source), **settings), destination)


def dynamic(source, destination, network, **settings):
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}  # for the results of fused operators
    quantization.quantize_dynamic(source, destination, extra_options=options, **settings)


def static(source, destination, network, form, activations, weights, **settings):
    quantization.quantize_static(
        *(source, destination, Samples(source, network), form),
        activation_type=activations,
        weight_type=weights,
        reduce_range=(activations, weights) == (U8, S8),
        **settings,
    )


def weight_only(source, destination, network, algorithm=None, **settings):
    quantizer = n_bits.MatMulNBitsQuantizer(
        str(source), block_size=BLOCK, algo_config=algorithm and algorithm(), **settings
    )
    quantizer.process()
    onnx.save(quantizer.model.model, destination)


def gptq(source, destination, network):
    samples = [typed_for(source, sample) for sample in network.samples]
    algorithm = partial(n_bits.GPTQWeightOnlyQuantConfig, samples, block_size=BLOCK)
    weight_only(source, destination, network, algorithm)


def bitsandbytes(source, destination, network, kind):
    quantizer = MatMulBnb4Quantizer(onnx.load(source), kind, BLOCK)
    quantizer.process()
    onnx.save(quantizer.model.model, destination)


U8, S8, U16, S16 = QuantType.QUInt8, QuantType.QInt8, QuantType.QUInt16, QuantType.QInt16
qdq, operators = (partial(static, form=form) for form in (QuantFormat.QDQ, QuantFormat.QOperator))
CONTRIB = {"extra_options": {"UseQDQContribOps": True}}
PRODUCTS = {"op_types_to_quantize": ["MatMul", "Gemm", "Conv"]}
TABLES = {"op_types_to_quantize": ("MatMul", "Gather")}

TOOLS = {
    "optimizer": partial(optimize, level=1),
    "fusions": optimize,
    "other-fusions": partial(
        optimize, use_multi_head_attention=True, enable_gelu_approximation=True
    ),
    "shapes": infer_shapes,
    "session-extended": partial(save_session, level=Level.ORT_ENABLE_EXTENDED),
    "session-all": partial(save_session, level=Level.ORT_ENABLE_ALL),
    "float16": to_float16,
    "float16-inside": partial(to_float16, keep_io_types=True),
    "dynamic-s8": partial(dynamic, reduce_range=True),
    "dynamic-u8-channels": partial(dynamic, weight_type=U8, per_channel=True, reduce_range=True),
    "qdq-s8": partial(qdq, activations=S8, weights=S8),
    "qdq-u8-channels": partial(qdq, activations=U8, weights=S8, per_channel=True),
    "qdq-u16": partial(qdq, activations=U16, weights=U8, **CONTRIB),
    "qdq-s16": partial(qdq, activations=S16, weights=S16),
    "qdq-s4-weights": partial(qdq, activations=U8, weights=QuantType.QInt4, **CONTRIB),
    "operators-u8": partial(operators, activations=U8, weights=U8),
    "operators-s8": partial(operators, activations=S8, weights=S8),
    "operators-u8-channels": partial(operators, activations=U8, weights=S8, per_channel=True),
    "qdq-products": partial(qdq, activations=U8, weights=U8, **PRODUCTS),
    "operators-products": partial(operators, activations=U8, weights=U8, **PRODUCTS),
    "2-bit": partial(weight_only, bits=2),
    "4-bit": partial(weight_only, is_symmetric=True),
    "8-bit": partial(weight_only, bits=8),
    "4-bit-tables": partial(weight_only, **TABLES),
    "4-bit-qdq": partial(weight_only, quant_format=QuantFormat.QDQ),
    "rtn": partial(weight_only, algorithm=n_bits.RTNWeightOnlyQuantConfig),
    "k-quant": partial(weight_only, algorithm=n_bits.KQuantWeightOnlyQuantConfig),
    "hqq": partial(weight_only, algorithm=partial(n_bits.HQQWeightOnlyQuantConfig, BLOCK)),
    "gptq": gptq,
    "fp4": partial(bitsandbytes, kind=MatMulBnb4Quantizer.FP4),
    "nf4": partial(bitsandbytes, kind=MatMulBnb4Quantizer.NF4),
}


def put_through(source, tools, network, folder):
    """`tools` has their names, with `+` between them. Gives the last one's file."""
    for name in tools.split("+"):
        destination = folder / f"{source.stem}+{name}.onnx"
        if not destination.exists():
            TOOLS[name](source, destination, network)
        source = destination
    return source


def distance(actual, expected):
    """The root mean square of the difference, over that of what is expected."""
    actual, expected = (x.astype(np.float64) for x in (actual, expected))
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
