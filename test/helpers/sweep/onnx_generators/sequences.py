"""Sequences and optionals."""

import numpy as np
from onnx import helper

from ..onnx_cases import generator, type_code

TYPES = ("float32", "float16", "int32", "int64", "uint8", "bool")


def sequence(d):
    dtype = d.choice(*TYPES)
    return [d.array(d.shape(0, 2), dtype) for _ in range(d.integer(1, 4))]


def position(d, low, high):
    return np.array(d.integer(low, high), d.choice(np.int32, np.int64))


@generator("SequenceConstruct", weight=0.5)
def construct(d):
    return d.node(*sequence(d))


@generator("SequenceEmpty", weight=0.25)
def empty(d):
    return d.node(dtype=d.maybe(type_code(d.choice(*TYPES))))


@generator("SequenceLength", weight=0.25)
def length(d):
    return d.node(sequence(d))


@generator("SequenceAt", "SequenceErase")
def at_a_position(d):
    tensors = sequence(d)
    at = position(d, -len(tensors), len(tensors) - 1)
    return d.node(tensors, at if d.operator == "SequenceAt" else d.maybe(at))


@generator("SequenceInsert")
def insert(d):
    tensors = sequence(d)
    at = position(d, -len(tensors), len(tensors))
    return d.node(tensors, d.array(d.shape(), tensors[0].dtype), d.maybe(at))


@generator("ConcatFromSequence")
def concat(d):
    shape, dtype, stacks = d.shape(1, 3), d.choice(*TYPES), d.flag()
    tensors = [d.array(shape, dtype) for _ in range(d.integer(1, 3))]
    return d.node(tensors, axis=d.axis(len(shape) + bool(stacks)), new_axis=stacks)


@generator("SplitToSequence")
def split(d):
    x = d.array(d.shape(1, 3), d.dtype())
    axis = d.maybe(d.axis(x.ndim))
    size = x.shape[axis or 0]
    sizes = d.option(position(d, 1, 4), np.diff([0, *sorted(d.integers(2, 0, size)), size]))
    return d.node(x, sizes, axis=axis, keepdims=d.flag())


@generator("SequenceMap")
def map_(d):
    tensors = sequence(d)
    x, y, z = (helper.make_tensor_value_info(n, type_code(tensors[0].dtype), None) for n in "xyz")
    nodes = [helper.make_node("Equal", ["x", "y"], ["same"])]
    nodes.append(helper.make_node("Cast", ["same"], ["z"], to=z.type.tensor_type.elem_type))
    other = d.choice(tensors, d.array([], tensors[0].dtype))
    return d.node(tensors, other, body=helper.make_graph(nodes, "body", [x, y], [z]))


@generator("Optional", "OptionalHasElement", "OptionalGetElement", weight=0.5)
def optional(d):
    d.opset = d.integer(15, 27)  # onnxruntime has no later Optional
    inputs = {"x": d.choice(sequence(d), d.array(d.shape()))}
    nodes = [helper.make_node("Optional", ["x"], ["held"])]
    if d.operator != "OptionalGetElement" and d.chance(0.3):
        type_ = helper.make_tensor_type_proto(type_code("f4"), [2])
        inputs, nodes = {}, [helper.make_node("Optional", [], ["held"], type=type_)]
    if d.operator != "Optional":
        nodes.append(
            helper.make_node(
                d.operator, [d.choice("held", *inputs) if d.opset >= 18 else "held"], ["y"]
            )
        )
    return d.graph(nodes, inputs, nodes[-1].output)
