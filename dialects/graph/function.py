"""The function that holds a model, and the names of its inputs and outputs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from ...support.dtypes import TensorSpec
from ...support.errors import IRError
from ..locations import node_names
from ..types import spec_of, tensor_type
from .arrays import ArrayValueAttr, FrozenArray
from .control import ControlOp
from .custom import UNKNOWN, CustomOp
from .symbols import declare_symbols

_NAME = "graph.name"
_DEFAULT = "graph.default"
_PRESENT = "graph.present"
_STRICT_MATH = "graph.strict_math"
_TF32 = "graph.tf32"


def model_module(
    body: Block,
    input_names: Sequence[str],
    outputs: Sequence[tuple[str, SSAValue]],
    defaults: Mapping[str, FrozenArray],
) -> ModuleOp:
    """Wraps a block of graph ops, whose arguments are the inputs."""
    body.add_op(terminator := ReturnOp(*(value for _, value in outputs)))
    inputs: list[dict[str, Attribute]] = [{_NAME: StringAttr(name)} for name in input_names]
    for name, attributes in zip(input_names, inputs):
        if name in defaults:
            attributes[_DEFAULT] = ArrayValueAttr(defaults[name])
    results = [{_NAME: StringAttr(name)} for name, _ in outputs]
    function = FuncOp(
        "main",
        (body.arg_types, terminator.operand_types),
        Region(body),
        arg_attrs=ArrayAttr(map(DictionaryAttr, inputs)) if inputs else None,
        res_attrs=ArrayAttr(map(DictionaryAttr, results)) if results else None,
    )
    declare_symbols(module := ModuleOp([function]))
    return module


def functions(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp) and not op.is_declaration]


def blocks(module: ModuleOp) -> Iterator[Block]:
    """Every graph in the module: each function's body, and the regions of branches and loops.

    The caller may change a block, since its regions are looked for only afterwards.
    """
    found = [function.body.block for function in functions(module)]
    for block in found:
        yield block
        found += [r.block for op in block.ops if isinstance(op, ControlOp) for r in op.regions]


def main_function(module: ModuleOp) -> FuncOp:
    """The only function, or the one called `main`."""
    found = functions(module)
    if len(found) != 1:
        found = [function for function in found if function.sym_name.data == "main"]
    if not found:
        raise IRError("the module should hold one function, or one called @main")
    return found[0]


def named_inputs(function: FuncOp) -> dict[str, SSAValue]:
    """An argument without a `graph.name` goes by its name in the IR, or by its position."""
    fallbacks = [arg.name_hint or f"input{arg.index}" for arg in function.args]
    return dict(zip(_names(function.arg_attrs, fallbacks), function.args))


def named_outputs(function: FuncOp) -> dict[str, SSAValue]:
    terminator = function.get_return_op()
    values = terminator.operands if terminator else ()
    fallbacks = [f"output{position}" for position in range(len(values))]
    return dict(zip(_names(function.res_attrs, fallbacks), values))


def runnable_specs(function: FuncOp) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
    """The inputs and the outputs, of a function that can run."""
    unknown = [
        f"{op.operator.data} (node {next(iter(node_names(op)), '')!r})"
        for op in function.walk()
        if isinstance(op, CustomOp)
        and UNKNOWN in op.result_types
        and UNKNOWN not in op.operand_types
    ]
    if unknown:
        raise IRError(f"the model cannot run, since it has unknown operators: {', '.join(unknown)}")
    try:
        inputs = {name: spec_of(value) for name, value in named_inputs(function).items()}
        return inputs, {name: spec_of(value) for name, value in named_outputs(function).items()}
    except VerifyException as error:
        raise IRError(f"@{function.sym_name.data} cannot run: {error}") from None


def input_defaults(function: FuncOp) -> dict[str, FrozenArray]:
    """The values of the inputs that a run may leave out."""
    return {
        name: default.data
        for name, attributes in zip(named_inputs(function), function.arg_attrs or ())
        if isinstance(default := attributes.data.get(_DEFAULT), ArrayValueAttr)
    }


def presents(function: FuncOp) -> dict[str, str]:
    """For each input that `make-state` has made the past of a cache, the output that extends it."""
    marks = [attributes.data.get(_PRESENT) for attributes in function.arg_attrs or ()]
    names = named_inputs(function) if any(marks) else ()
    return {name: mark.data for name, mark in zip(names, marks) if isinstance(mark, StringAttr)}


def set_present(function: FuncOp, past: str, present: str) -> None:
    known = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
    position = list(named_inputs(function)).index(past)
    known[position] = DictionaryAttr({**known[position].data, _PRESENT: StringAttr(present)})
    function.arg_attrs = ArrayAttr(known)


def disable_fast_math(module: ModuleOp) -> None:
    module.attributes[_STRICT_MATH] = UnitAttr()


def allows_fast_math(op: Operation) -> bool:
    """Whether the module around `op` may trade the last bits of a result for speed."""
    return _STRICT_MATH not in _outermost(op).attributes


def allow_tf32(module: ModuleOp) -> None:
    module.attributes[_TF32] = UnitAttr()


def allows_tf32(op: Operation) -> bool:
    """Whether dots and convolutions may round float32 operands to 10 bits of mantissa."""
    return _TF32 in _outermost(op).attributes


def _outermost(op: Operation) -> Operation:
    while (parent := op.parent_op()) is not None:
        op = parent
    return op


def _names(attributes: ArrayAttr[DictionaryAttr] | None, fallbacks: list[str]) -> list[str]:
    names = list(fallbacks)
    for position, entry in enumerate(attributes or ()):
        if isinstance(name := entry.data.get(_NAME), StringAttr):
            names[position] = name.data
    # The IR's own names can repeat: `%x` and `%x_1` both have the hint "x".
    return [
        f"{name}_{count}" if (count := names[:position].count(name)) else name
        for position, name in enumerate(names)
    ]


def add_input(function: FuncOp, name: str, spec: TensorSpec) -> SSAValue:
    body = function.body.block
    argument = body.insert_arg(tensor_type(spec), len(body.args))
    known = function.arg_attrs.data if function.arg_attrs else [DictionaryAttr({})] * argument.index
    function.arg_attrs = ArrayAttr([*known, DictionaryAttr({_NAME: StringAttr(name)})])
    function.update_function_type()
    return argument


def add_output(function: FuncOp, name: str, value: SSAValue) -> None:
    terminator = cast(ReturnOp, function.get_return_op())
    known = function.res_attrs or [DictionaryAttr({})] * len(terminator.operands)
    function.res_attrs = ArrayAttr([*known, DictionaryAttr({_NAME: StringAttr(name)})])
    terminator.operands = [*terminator.operands, value]
    function.update_function_type()
