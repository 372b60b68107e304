"""Where Clave differs from a judge on purpose, and the specification's reason.

A row excuses a combination only if its results do differ. Keep its condition as narrow as the
reason, and give the right value a test of its own in test/frontends.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Difference(NamedTuple):
    operators: str
    """Their names, with spaces between them."""
    applies: Callable
    """Takes the case."""
    reason: str
    is_refused: bool = False
    """Whether Clave raises an error, as opposed to giving other values."""


# fmt: off
DIFFERENCES = {
    "onnxruntime": [
        # Standard operators.
        Difference(
            "MaxPool AveragePool LpPool",
            lambda c: "SAME" in c.get("auto_pad", "") and max(c.get("dilations", [1])) > 1,
            "SAME gives ceil(size / stride) outputs. onnxruntime pads as if nothing were dilated.",
        ),
        Difference(
            "MaxPool AveragePool LpPool",
            lambda c: c.get("auto_pad") == "VALID" and c.get("ceil_mode") and c.get("strides"),
            "VALID has its own formula for ceil_mode, in which no window passes the end.",
        ),
        Difference(
            "MaxPool AveragePool LpPool",
            lambda c: "SAME" in c.get("auto_pad", "")
            and max(np.subtract(c.get("strides", 1), c.get("kernel_shape"))) > 1,
            "SAME adds padding, as in TensorFlow, which the specification cites. Where the windows "
            "need less than the input, onnxruntime crops its start.",
        ),
        Difference(
            "Col2Im",
            lambda c: c.input(2).size != 2 and max(c.get("dilations", [1])) > 1,
            "Each channel has as many rows as the block has elements. With dilations on one axis "
            "or three, onnxruntime takes the next channel's too.",
        ),
        Difference(
            "Softplus",
            lambda c: (np.isinf(c.output) & np.isfinite(c.input(0))).any(),
            "The result is at most 0.7 above its input. In float16, onnxruntime's exp overflows.",
        ),
        Difference(
            "Squeeze",
            lambda c: c.get("axes") == [] or (c.input(1) is not None and not c.input(1).size),
            "All axes of size 1 go only if `axes` is not given. onnxruntime takes an empty one so.",
        ),
        Difference(
            "Dropout",
            lambda c: c.input(2) and c.input(1) != 0,
            "Training asks for a new mask on each run, and a run of Clave's repeats bit for bit.",
            is_refused=True,
        ),
        Difference(
            "ReduceMean",
            lambda c: not c.input(0).size,
            "The mean of nothing is undefined. Clave gives NaN, as NumPy does, and onnxruntime 0.",
        ),
        Difference(
            "ReduceLogSumExp",
            lambda c: c.output.dtype.kind == "i",
            "The function body computes in float64. onnxruntime truncates each term to an integer.",
        ),
        Difference(
            "ConvTranspose",
            lambda c: "SAME" in c.get("auto_pad", "") and not c.get("output_shape") and any(
                np.less(c.output.shape[2:], np.multiply(c.input(0).shape[2:], c.get("strides", 1)))
            ),
            "SAME gives size × stride outputs. onnxruntime gives fewer if the kernel is short.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("keep_aspect_ratio_policy", "stretch") != "stretch"
            and min(c.get("axes")) < 0,
            "Negative axes count from the back. onnxruntime's policies pass over them.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("coordinate_transformation_mode") == "tf_crop_and_resize" and any(
                c.output.shape[axis] == c.input(0).shape[axis] and (start, end) != (0, 1)
                for axis, start, end in zip(c.get("axes", range(5)), *c.input(1).reshape(2, -1))
            ),
            "The box applies to every axis. onnxruntime copies one whose size stays the same.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("mode") == "cubic" and c.input(2) is not None and any(
                c.output.shape[axis] == c.input(0).shape[axis] and scale != 1
                for axis, scale in zip(c.get("axes", range(5)), c.input(2))
            ),
            "Positions follow the scale. With channels last, onnxruntime's cubic copies an axis "
            "whose size stays the same while another changes.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("antialias") and c.output.dtype == np.int8,
            "The result is a weighted average. onnxruntime clips int8 as if it were uint8.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("antialias") and c.output.ndim == 4
            and c.get("coordinate_transformation_mode") == "tf_crop_and_resize"
            and c.output.shape[1] != c.input(0).shape[1],
            "Positions outside the input get the extrapolation value. With channels last, "
            "onnxruntime's antialiasing gives it to other ones.",
        ),
        Difference(
            "Resize",
            lambda c: c.get("coordinate_transformation_mode") == "tf_crop_and_resize"
            and any(start % 0.25 and end == 1 for start, end in c.input(1).reshape(2, -1).T),
            "A box that ends at 1 ends on the last pixel. onnxruntime may round it past the edge.",
        ),
        Difference(
            "AffineGrid",
            lambda c: np.isnan(c.output).any(),
            "A lone pixel has a finite position. The function body divides by its size less one.",
        ),
        Difference(
            "Slice",
            lambda c: c.input(4) is not None
            and any((c.input(4) < 0) & (c.input(2) == np.iinfo(c.input(2).dtype).max)),
            "A backward slice's end is clamped to the last element. onnxruntime takes the largest "
            "integer to mean the start of the axis.",
        ),
        Difference(
            "Clip",
            lambda c: c.opset >= 11 and (c.input(1) is None or c.input(2) is None)
            and np.isinf(c.input(0)).any(),
            "The operator's function body does not apply a bound that is left out, so infinities "
            "stay, as in PyTorch. onnxruntime follows its prose, and gives the largest number.",
        ),
        Difference(
            "Cast CastLike",
            lambda c: len(c.model.graph.node) == 2 and (c.input(0).astype(float) % 1 == 0.5).any(),
            "A cast to a 4 or 2-bit integer rounds ties to even. onnxruntime rounds them outwards.",
        ),
        Difference(
            "DFT",
            lambda c: c.get("inverse") and c.get("onesided") and c.input(1) is not None
            and c.input(1) // 2 + 1 != c.input(0).shape[c.get("axis", 1 if c.opset < 20 else -2)
                                                        if c.input(2) is None else c.input(2)],
            "The spectrum is cut or padded to the length, as in SciPy, which the specification "
            "cites. onnxruntime mirrors the bins that it is given.",
        ),
        Difference(
            "MeanVarianceNormalization",
            lambda c: np.isnan(c.output).any(),
            "The definition adds an epsilon to the deviation. onnxruntime divides 0 by 0.",
        ),
        Difference(
            "Dropout",
            lambda c: c.opset < 12 and len(c.model.graph.output) == 2,
            "The mask marks what is kept, which is everything. onnxruntime's is all zeros.",
        ),
        Difference(
            "NonZero",
            lambda c: c.input(0).ndim == 0,
            "A scalar gives the shape (0, N). onnxruntime gives (1, N).",
        ),
        Difference(
            "SplitToSequence",
            lambda c: c.get("keepdims") == 0 and c.input(1) is not None and c.input(1).ndim == 0,
            "keepdims is ignored if `split` is given. onnxruntime applies it under a scalar.",
        ),
        Difference(
            "Bernoulli",
            lambda c: c.input(0).flat[0] != 0.5,
            "A 1 has the probability p. The function body, which onnxruntime runs, gives 1 - p.",
        ),

        # Attention, recurrent and quantised operators, and com.microsoft.
        Difference(
            "Attention",
            lambda case: case.attributes.get("qk_matmul_output_mode") == 2
            and any((y == np.finfo(y.dtype).min).any() for y in case.expected()),
            "A masked score is minus infinity, where onnxruntime shows the lowest number.",
        ),
        Difference(
            "Attention",
            lambda case: case.attributes.get("is_causal") and case.input(4) is not None
            and case.input(0).shape[-2] == 1 < case.input(1).shape[-2],
            "A causal query sees the past and the new keys up to its own position. onnxruntime "
            "shows a lone query all new keys.",
        ),
        Difference(
            "com.microsoft.DecoderMaskedMultiHeadAttention",
            lambda c: c.input(4) is not None and len(c.input(4)) > 1 and c.input(8) > 1,
            "A bias has a row for each beam of each sequence. With several beams, onnxruntime "
            "adds other rows than a query's own.",
        ),
        Difference(
            "com.microsoft.QLinearAveragePool",
            lambda c: c.get("auto_pad") == "VALID" and c.get("ceil_mode") and c.get("strides"),
            "As in AveragePool, no window passes the end under VALID.",
        ),
        Difference(
            "com.microsoft.MatMulNBits",
            lambda case: case.input(4) is not None and case.input(3) is not None
            and case.input(3).dtype == np.uint8,
            "A weight is (code - zero point) * scale. With g_idx, onnxruntime ignores packed zero "
            "points.",
        ),

    ],
    "TensorFlow": [
        Difference(
            "Erf",
            lambda c: c.inputs[0].dtype == "float64" and np.isinf(c.inputs[0]).any(),
            "The error function is ±1 at the infinities. In float64, TensorFlow gives NaN.",
        ),
        Difference(
            "Conv3D Conv3DBackpropInputV2 MaxPool3D AvgPool3D",
            lambda c: c.attributes["padding"] == "SAME" and c.least_padding < -1,
            "SAME pads by max(what is needed, 0), as tf.nn's notes on padding say. TensorFlow's "
            "CPU kernels for three dimensions crop where a stride leaves elements over.",
        ),
        Difference(
            "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
            lambda c: c.inputs[0].size == 0 and c.attributes.get("is_training") is False,
            "For inference the statistics are the population's, whatever the batch. TensorFlow "
            "gives NaN for them if it is empty.",
        ),
    ],
}
# fmt: on


def reason_for(judge, case, is_refused):
    for row in DIFFERENCES[judge]:
        is_about_it = case.operator in row.operators.split() and row.is_refused == is_refused
        if is_about_it and row.applies(case):
            return row.reason
    return None
