"""Blocks of ops as ONNX graphs: the model's own, and those of its branches and loops."""

from collections.abc import Sequence

from onnx import GraphProto, ValueInfoProto, helper
from xdsl.ir import Block, SSAValue

from ....dialects import graph
from ....support.dtypes import DType, TensorSpec
from ....support.sizes import Dim
from .operators import convert
from .recurrent import convert_lstm
from .writer import Writer, element_type

_COUNT = TensorSpec((), DType.INT64)


def convert_block(w: Writer, block: Block) -> Sequence[SSAValue]:
    """Gives what it returns or yields."""
    *ops, last = block.ops
    for op in ops:
        match op:
            case graph.BindOp():
                w.sizes[op.size] = w.reshape(w.cast(op.count, DType.INT64), [1])
            case graph.IfOp():
                w.names.update(zip(op.results, _branch(w, op), strict=True))
            case graph.WhileOp():
                w.names.update(zip(op.results, convert_lstm(w, op) or _loop(w, op), strict=True))
            case _:
                name = convert(w, op)
                w.names[op.results[0]] = name
    return last.operands


def declaration(name: str, spec: TensorSpec) -> ValueInfoProto:
    shape = [str(size) if isinstance(size, Dim) else size for size in spec.shape]
    return helper.make_tensor_value_info(name, element_type(spec.dtype), shape)


def _results(w: Writer, values: Sequence[SSAValue]) -> list[ValueInfoProto]:
    return [declaration(w.node("Identity", x), graph.spec_of(x)) for x in values]


def _branch(w: Writer, op: graph.IfOp) -> list[str]:
    def side(block: Block) -> GraphProto:
        with w.nested(body := GraphProto(name="branch")):
            w.names.update(zip(block.args, (w.names[x] for x in op.inputs)))
            body.output.extend(_results(w, convert_block(w, block)))
        return body

    sides = {"then_branch": side(op.on_true.block), "else_branch": side(op.on_false.block)}
    return w.results("If", len(op.results), [op.condition], sides)


def _loop(w: Writer, op: graph.WhileOp) -> list[str]:
    """It carries the number of iterations as its first state, and pads its stacks afterwards."""
    block, count = op.body.block, op.state_count.data
    with w.nested(body := GraphProto(name="loop")):
        specs = [_COUNT, graph.spec_of(op.condition), _COUNT]
        specs += map(graph.spec_of, op.inputs[:count])
        body.input.extend(declaration(w.new_name(), spec) for spec in specs)
        turn, _, _, *state = (each.name for each in body.input)
        w.names.update(zip(block.args, [turn, *state, *(w.names[x] for x in op.inputs[count:])]))
        goes_on, *others = _results(w, convert_block(w, block))
        done = declaration(w.node("Add", turn, w.constant(1)), _COUNT)
        body.output.extend([goes_on, done, *others])
    limit = w.vector([op.limit.data])
    inputs = [w.reshape(limit, []), op.condition, w.constant(0), *op.inputs[:count]]
    names = w.results("Loop", len(op.results), inputs, {"body": body})
    length = w.reshape(names[0], [1])
    widths = w.node("Concat", w.vector([0]), w.node("Sub", limit, length), axis=0)

    def padded(stack: str, result: SSAValue) -> str:
        shape = w.node("Concat", length, w.vector(graph.shape_of(result)[1:]), axis=0)
        rows = w.node("Reshape", stack, shape, allowzero=1)  # an empty stack has no shape
        return w.node("Pad", rows, widths, "", w.vector([0]))

    return [*names[: count + 1], *map(padded, names[count + 1 :], op.results[count + 1 :])]
