"""A region by itself: what is tuned, and what results are filed under."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue

from ...dialects import graph, host
from ...dialects.text import parse_ir, print_ir
from ...dialects.types import tensor_type
from ...frontends.model_builder import ModelBuilder
from ...lowering.region import Region, regions
from ...support.dtypes import Array, TensorSpec
from ...support.sizes import Symbol, typical
from ..excerpts import size_carriers


@dataclass(frozen=True)
class Problem:
    """Plain data, so that it can go to another process."""

    ir: str
    """A function that holds only the region. Its open sizes stay open."""
    constants: tuple[bool, ...]
    """For each input, whether the model has it as a constant."""
    title: str

    @staticmethod
    def of(region: Region) -> "Problem":
        dispatch = region.dispatch
        body = Block(arg_types=dispatch.operand_types)
        body.add_op(copy := dispatch.clone(dict(zip(dispatch.inputs, body.args))))
        for op in copy.walk():
            for value in (*op.results, *(x for r in op.regions for x in r.block.args)):
                value.name_hint = None
        for spec in size_carriers(body):
            body.insert_arg(tensor_type(spec), len(body.args))
        outputs = [(f"y{n}", result) for n, result in enumerate(copy.results)]
        module = graph.model_module(body, [f"x{x.index}" for x in body.args], outputs, {})
        if not graph.allows_fast_math(dispatch):
            graph.disable_fast_math(module)
        if graph.allows_tf32(dispatch):
            graph.allow_tf32(module)
        constants = tuple(isinstance(x.owner, graph.ConstantOp) for x in dispatch.inputs)
        title = f"{region.title} {graph.spec_of(dispatch.results[0])}"
        return Problem(print_ir(module), constants, title)

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.ir, self.constants)).encode()).hexdigest()[:32]

    def with_data(self) -> tuple[ModuleOp, Iterator[dict[str, Array]]]:
        """The region with seeded constants, and seeded inputs to run it on.

        If sizes are open, the inputs come at the typical sizes, and then at others.
        """
        parsed, b = parse_ir(self.ir), ModelBuilder()
        (region,), random = regions(parsed), np.random.default_rng(0)
        specs: dict[str, TensorSpec] = {}
        operands: list[SSAValue] = []
        for value, is_constant in zip_longest(graph.main_function(parsed).args, self.constants):
            spec, name = graph.spec_of(value), f"x{len(specs)}"
            specs |= {} if is_constant else {name: spec}
            tensor = b.constant(_sample(spec, random)) if is_constant else b.input(name, spec)
            operands.append(tensor.value)
        body = region.dispatch.body.detach_block(0)
        results = b.insert_all(host.DispatchOp(operands[: len(self.constants)], body))
        module = b.finish([(f"y{n}", result) for n, result in enumerate(results)])
        module.attributes.update(parsed.attributes)
        return module, (
            {name: _sample(spec.bound(sizes), random) for name, spec in specs.items()}
            for sizes in _sizes_to_try(graph.symbols(module))
        )


def _sizes_to_try(symbols: Sequence[Symbol]) -> list[dict[str, int]]:
    """The typical ones are often round, so their neighbours show a fault in a last, short tile."""
    usual = {x.name: typical(x.size) for x in symbols}
    beside = {x.name: usual[x.name] + (1 if usual[x.name] < x.high else -1) for x in symbols}
    return [usual, beside] if symbols else [usual]


def _sample(spec: TensorSpec, random: np.random.Generator) -> Array:
    """Integers may be indices, and 0 is always in range."""
    if spec.dtype.is_integer:
        return np.zeros(spec.shape, spec.dtype.numpy)
    values = np.asarray(random.random(spec.shape, np.float32) - np.float32(0.5))
    return np.asarray(values if spec.dtype.is_float else values > 0).astype(spec.dtype.numpy)
