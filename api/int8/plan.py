"""Which layers of a program are to be quantised, and the ranges that calibration found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects import graph
from ...passes.int8.inserting import (
    DEFAULT_KINDS,
    Range,
    activations,
    channel_pieces,
    chosen_layers,
    insert_pair,
    quantize_layer,
)
from ...passes.matching import builder_at, producer
from ...passes.selection import Selection
from ...support.dtypes import DType, TensorSpec
from ..program import Program
from ..quantizing import Names, heirs, listed
from .calibrating import Compile, Observer, Sample, checked_samples
from .ranges import RangeChoice

HELD_SAMPLES = 8


@dataclass
class Plan:
    """Layers and values go by their numbers, which hold in every copy of the program."""

    program: Program
    selection: Selection
    dynamic_dots: bool
    ranges: dict[int, Range] = field(default_factory=dict[int, Range])
    samples: list[Sample] = field(default_factory=list[Sample])
    """The first few, on which accuracy is judged."""

    @staticmethod
    def of(
        source: Program,
        calibration: object,
        ops: Names,
        keep: Names,
        choice: RangeChoice,
        dynamic_dots: bool,
        compile_: Compile,
    ) -> "Plan":
        program = source.optimize()
        selection = Selection.of(listed(ops) or DEFAULT_KINDS, heirs(source, program, listed(keep)))
        plan = Plan(program, selection, dynamic_dots)
        module, layers, numbers = plan._copy()
        watched = dict.fromkeys(
            x for layer in layers for x in (*plan._static_inputs(layer), *channel_pieces(layer))
        )
        values = [value for value in watched if value in numbers]
        samples = checked_samples(program.to_module(), calibration)
        observer = Observer(module, values, compile_)
        for sample in samples:
            observer.add(sample)
            if len(plan.samples) < HELD_SAMPLES:
                plan.samples.append({name: array.copy() for name, array in sample.items()})
        for value, histogram in zip(values, observer.histograms):
            plan.ranges[numbers[value]] = choice.range_of(histogram)
        return plan

    @property
    def layers(self) -> list[graph.GraphOp]:
        return self._copy()[1]

    def quantized(self, kept: Collection[int] = ()) -> Program:
        """Every reader shares a layer's quantised input, so that only the bytes are stored."""
        module, layers, numbers = self._copy()
        taken = [layer for number, layer in enumerate(layers) if number not in kept]
        untouched = set(layers).difference(taken)

        def shares(op: Operation) -> bool:
            return isinstance(op, graph.GraphOp) and not (
                op in untouched or self.selection.keeps(op)
            )

        sites = {x: limits for layer in taken for x, limits in self._sites(layer, numbers).items()}
        for value, limits in sites.items():
            insert_pair(value, limits, shares)
        for layer in taken:
            quantize_layer(layer)
        region_dce(module.body)
        return Program(module)

    def switchable(self) -> tuple[Program, str]:
        """Also gives the name of a new input: the number of the one layer that is quantised."""
        module, layers, numbers = self._copy()
        sites = [self._sites(layer, numbers) for layer in layers]
        name = "layer " + max(self.program.inputs, key=len, default="")
        switch = graph.add_input(graph.main_function(module), name, TensorSpec((), DType.INT32))
        twins = list(map(_quantized_twin, layers, sites))
        for number, (layer, twin) in enumerate(zip(layers, twins)):
            b, uses = builder_at(InsertPoint.after(layer), layer), list(layer.result.uses)
            chosen = b.tensor(switch).compare("eq", number).select(twin.result, layer.result)
            for use in uses:
                use.operation.operands[use.index] = chosen.value
        return Program(module), name

    def _copy(self) -> tuple[ModuleOp, list[graph.GraphOp], dict[SSAValue, int]]:
        """Branches and loops are left alone, since calibration cannot look inside them."""
        module = self.program.to_module()
        body = graph.main_function(module).body.block
        values: Sequence[SSAValue] = [*body.args, *(x for op in body.ops for x in op.results)]
        layers = [op for op in chosen_layers(module, self.selection) if op.parent is body]
        return module, layers, {value: number for number, value in enumerate(values)}

    def _static_inputs(self, layer: graph.GraphOp) -> list[SSAValue]:
        if isinstance(layer, graph.DotOp) and self.dynamic_dots:
            return []
        return [x for x in activations(layer) if producer(x, graph.DequantizeOp) is None]

    def _sites(self, layer: graph.GraphOp, numbers: dict[SSAValue, int]) -> dict[SSAValue, Range]:
        pieces = {x: self.ranges[numbers[x]] for x in channel_pieces(layer)}
        if pieces and not any(low for low, _ in pieces.values()):
            return pieces
        return {x: self.ranges[numbers[x]] for x in self._static_inputs(layer)}


def _quantized_twin(layer: graph.GraphOp, sites: dict[SSAValue, Range]) -> graph.GraphOp:
    """A copy before the layer, with a concat and pairs of its own."""
    own: list[Operation] = []
    copies: dict[SSAValue, SSAValue] = {}
    concat = producer(layer.operands[0], graph.ConcatOp)
    for op in (concat, layer) if concat and concat.result not in sites else (layer,):
        own.append(op.clone(copies))
        Rewriter.insert_op(own[-1], InsertPoint.before(layer))
    for value, limits in sites.items():
        insert_pair(value, limits, own.__contains__)
    quantize_layer(twin := cast(graph.GraphOp, own[-1]))
    return twin
