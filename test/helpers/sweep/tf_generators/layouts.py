"""Channels first, for which TensorFlow's CPU has no kernels, judged through transposes."""

import numpy as np

_BY_AXIS = "strides", "dilations", "ksize", "explicit_paddings"


def in_either_layout(d, *inputs, image=0, **attributes):
    """Takes a node with channels last. `image` is the position of the input that has a layout."""
    rank = inputs[image].ndim
    last, first = ("NHWC", "NCHW") if rank == 4 else ("NDHWC", "NCDHW")
    case = d.node(*inputs, data_format=d.maybe(last), **attributes)
    if d.chance(0.6):
        return case
    order, moved = [0, rank - 1, *range(1, rank - 1)], list(inputs)
    moved[image] = inputs[image].transpose(order)
    if image and len(inputs[0]) == rank:  # the sizes of a transposed convolution's result
        moved[0] = inputs[0][order]
    for name in _BY_AXIS:
        if attributes.get(name):
            attributes[name] = np.reshape(attributes[name], [rank, -1])[order].ravel().tolist()

    def with_channels_last(*_):
        result, *others = (case.judged_as or case.build)(*map(d.tf.constant, inputs))
        return [d.tf.transpose(result, order), *others]

    attributes["judged_as"] = with_channels_last
    return d.node(*moved, data_format=first, **attributes)
