"""A region by itself: what is tuned, and what results are filed under."""

import hashlib
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ...dialects import graph, host
from ...dialects.text import parse_ir, print_ir
from ...frontends.model_builder import ModelBuilder
from ...lowering.region import Region, regions
from ...support.dtypes import Array, TensorSpec


@dataclass(frozen=True)
class Problem:
    """Plain data, so that it can go to another process."""

    ir: str
    """A function that holds only the region."""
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

    def with_data(self) -> tuple[ModuleOp, dict[str, Array]]:
        """The region with seeded constants, and seeded inputs to run it on."""
        parsed, b = parse_ir(self.ir), ModelBuilder()
        (region,), random = regions(parsed), np.random.default_rng(0)
        inputs: dict[str, Array] = {}
        operands: list[graph.Tensor] = []
        for value, is_constant in zip(region.dispatch.inputs, self.constants):
            spec, name = graph.spec_of(value), f"x{len(inputs)}"
            array = _sample(spec, random)
            inputs |= {} if is_constant else {name: array}
            operands.append(b.constant(array) if is_constant else b.input(name, spec))
        body = region.dispatch.body.detach_block(0)
        results = b.insert_all(host.DispatchOp([x.value for x in operands], body))
        module = b.finish([(f"y{n}", result) for n, result in enumerate(results)])
        module.attributes.update(parsed.attributes)
        return module, inputs


def _sample(spec: TensorSpec, random: np.random.Generator) -> Array:
    """Integers may be indices, and 0 is always in range."""
    if spec.dtype.is_integer:
        return np.zeros(spec.shape, spec.dtype.numpy)
    values = np.asarray(random.random(spec.shape, np.float32) - np.float32(0.5))
    return np.asarray(values if spec.dtype.is_float else values > 0).astype(spec.dtype.numpy)
