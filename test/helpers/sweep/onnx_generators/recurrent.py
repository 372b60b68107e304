"""RNN, GRU, LSTM, and onnxruntime's quantised LSTM."""

import numpy as np

from ..onnx_cases import generator

GATES, ACTIVATION_COUNTS = {"RNN": 1, "GRU": 3, "LSTM": 4}, {"RNN": 1, "GRU": 2, "LSTM": 3}
PARAMETER_COUNTS = {
    **dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus"], 0),
    **dict.fromkeys(["LeakyRelu", "Elu", "ThresholdedRelu"], 1),
    **dict.fromkeys(["Affine", "ScaledTanh", "HardSigmoid"], 2),
}


def _layer(d, kind, dtype):
    """Its inputs and its attributes."""
    direction = d.option("forward", "reverse", "bidirectional")
    (steps, batch, width, size), directions = (
        d.integers(4, 1, 4),
        1 + (direction == "bidirectional"),
    )

    def weights(*shape):
        return d.array([directions, *shape], dtype, -0.6, 0.6)

    rows = GATES[kind] * size
    inputs = [
        d.array([steps, batch, width], dtype, -1, 1),
        weights(rows, width),
        weights(rows, size),
    ]
    inputs += [d.maybe(weights(2 * rows)), d.maybe(d.array([batch], np.int32, 0, steps))]
    inputs += [d.maybe(weights(batch, size))]
    attributes = {"direction": direction, "hidden_size": size, "clip": d.maybe(0.7, 0.3)}
    if kind == "LSTM":
        inputs += [d.maybe(weights(batch, size)), d.maybe(weights(3 * size))]
        attributes["input_forget"] = d.flag()
    if kind == "GRU":
        attributes["linear_before_reset"] = d.flag()
    if d.chance(0.4):
        names = [d.choice(*PARAMETER_COUNTS) for _ in range(directions * ACTIVATION_COUNTS[kind])]
        attributes["activations"] = names
        for position, name in enumerate(["activation_alpha", "activation_beta"]):
            taken = [d.choice(0.3, 0.8) for each in names if PARAMETER_COUNTS[each] > position]
            attributes[name] = taken or None
    return inputs, attributes


@generator(*GATES, weight=2)
def recurrent_layer(d):
    inputs, attributes = _layer(d, d.operator, d.dtype(among=["float32"]))
    outputs = [d.chance(0.8), True, d.chance()][: 3 if d.operator == "LSTM" else 2]
    return d.node(*inputs, outputs=outputs, **attributes)


@generator("com.microsoft.DynamicQuantizeLSTM")
def quantized_lstm(d):
    inputs, attributes = _layer(d, "LSTM", np.float32)
    dtype, is_per_channel, parameters = d.choice(np.int8, np.uint8), d.chance(), []
    for position in 1, 2:
        directions, rows, depth = inputs[position].shape
        shape, zero = [directions, *[rows] * is_per_channel], 64 * (dtype is np.uint8)
        inputs[position] = d.array([directions, depth, rows], dtype, zero - 60, zero + 60)
        parameters += [d.array(shape, np.float32, 0.005, 0.01), np.full(shape, zero, dtype)]
    case = d.node(*inputs, *parameters, outputs=3, **attributes)
    # One code of a state that lies on a boundary. With lengths, onnxruntime also finds its ranges
    # from rows that it does not use.
    case.tolerance = 5e-3 if inputs[4] is None else 3e-2
    return case
