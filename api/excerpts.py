"""Cutting some ops out of a function, as a module of their own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.locations import node_names
from ..dialects.types import tensor_type
from ..support.dtypes import Array, DType, TensorSpec
from ..support.errors import InputError
from ..support.sizes import same, symbols_of


class Excerpt(NamedTuple):
    module: ModuleOp
    inputs: dict[str, Array]
    """For those with open sizes. The others have their values as defaults."""
    sources: dict[str, SSAValue]
    """What each output was in the function."""


def body_ops(function: FuncOp) -> list[Operation]:
    return list(function.body.ops)[:-1]


def working_ops(function: FuncOp) -> list[Operation]:
    """Those that depend on an input. The others only make constants."""
    varying: set[SSAValue] = set(function.args)
    found: list[Operation] = []
    for op in body_ops(function):
        if not varying.isdisjoint(op.operands):
            varying.update(op.results)
            found.append(op)
    return found


def trimmed(function: FuncOp, dropped: int) -> ModuleOp:
    """Its outputs are those that remain, and the last value that depends on an input."""
    ops, outputs = body_ops(function), graph.named_outputs(function)
    kept = set(ops[: max(len(ops) - dropped, 0)])
    working = [op for op in working_ops(function) if op in kept and op.results]
    if dropped < 0 or (dropped and not working):
        raise InputError(f"cannot trim {dropped} of {len(ops)} ops, and leave any work")
    outputs = {n: x for n, x in outputs.items() if x.owner in kept or x in function.args}
    last = [x for op in working[-1:] for x in op.results if x not in outputs.values()]
    outputs |= _named(last if dropped else [], outputs)
    body = Block(arg_types=[x.type for x in function.args])
    copies: dict[SSAValue, SSAValue] = dict(zip(function.args, body.args))
    body.add_ops([op.clone(copies) for op in ops if op in kept])
    returned = [(name, copies[x]) for name, x in outputs.items()]
    names, defaults = list(graph.named_inputs(function)), graph.input_defaults(function)
    return _like(function, graph.model_module(body, names, returned, defaults))


def excerpt(
    function: FuncOp,
    groups: Iterable[Sequence[Operation]],
    values: Mapping[SSAValue, Array],
    sizes: Mapping[str, int],
) -> Excerpt:
    """Each group stands alone: it keeps its constants, and takes all else as inputs.

    `values` and `sizes` are those of one run. Open sizes stay open.
    """
    working = set(working_ops(function))
    constant = [op for op in body_ops(function) if op not in working]
    body, results = Block(), dict[SSAValue, SSAValue]()
    sources: dict[SSAValue, SSAValue] = {}
    for group in groups:
        members = set(group)
        copies: dict[SSAValue, SSAValue] = {}
        for op in _with_constants(group, constant):
            for operand in (x for x in op.operands if x not in copies):
                if operand not in sources:
                    sources[operand] = body.insert_arg(operand.type, len(body.args))
                copies[operand] = sources[operand]
            body.add_op(op.clone(copies))
        made = [x for op in group for x in op.results]
        results |= {x: copies[x] for x in made if any(u.operation not in members for u in x.uses)}
    inputs, outputs = _named(sources, ()), _named(results, ())
    fed = {name: values[x] for name, x in inputs.items() if graph.spec_of(x).is_open}
    defaults = {name: graph.FrozenArray(values[x]) for name, x in inputs.items() if name not in fed}
    names = list(inputs)
    for spec in size_carriers(body):
        body.insert_arg(tensor_type(spec), len(body.args))
        names.append(_unused(f"size {spec.shape[0]}", names))
        fed[names[-1]] = np.zeros(spec.bound(sizes).shape, spec.dtype.numpy)
    returned = [(name, results[x]) for name, x in outputs.items()]
    return Excerpt(
        _like(function, graph.model_module(body, names, returned, defaults)), fed, outputs
    )


def size_carriers(body: Block) -> list[TensorSpec]:
    """Further inputs, whose lengths tell a run the open sizes that the block's own do not."""
    axes = [size for x in body.args for size in graph.shape_of(x)]
    used = symbols_of([*axes, *(size for op in body.walk() for size in graph.open_sizes_of(op))])
    untold = (x.size for x in used if not any(same(x.size, size) for size in axes))
    return [TensorSpec((size,), DType.UINT8) for size in untold]


def _with_constants(group: Sequence[Operation], constant: Sequence[Operation]) -> list[Operation]:
    wanted, found = {x for op in group for x in op.operands}, list[Operation]()
    for op in reversed(constant):
        if not wanted.isdisjoint(op.results):
            wanted.update(op.operands)
            found.append(op)
    return [*reversed(found), *group]


def _named(values: Iterable[SSAValue], taken: Collection[str]) -> dict[str, SSAValue]:
    """After their source nodes."""
    named: dict[str, SSAValue] = {}
    for value in values:
        nodes = node_names(value.owner) if isinstance(value.owner, Operation) else ()
        named[_unused(nodes[-1] if nodes else "input", named, taken)] = value
    return named


def _unused(stem: str, *taken: Collection[str]) -> str:
    names = (f"{stem}_{n}" if n else stem for n in count())
    return next(name for name in names if not any(name in each for each in taken))


def _like(function: FuncOp, module: ModuleOp) -> ModuleOp:
    """Gives the module the settings of the one around `function`."""
    if (source := function.parent_op()) is not None:
        module.attributes.update(source.attributes)
    region_dce(module.body)
    graph.declare_symbols(module)
    return module
