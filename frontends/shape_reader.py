"""Reading the integers of a tensor as sizes: as polynomials where it depends on shapes alone, and
as new symbols where it depends on data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from xdsl.ir import Block, Operation, SSAValue

from ..dialects import graph
from ..dialects.graph.size_folding import MOST_SIZES, computed_sizes, element_sources
from ..support.dtypes import DType
from ..support.sizes import Size, is_open, maximum, minimum, required

EXACT_IN_FLOAT32 = 2**22
"""Below this, rounding a quotient cannot carry it to the next integer."""
_FINEST_FRACTION = 1024


@dataclass(frozen=True)
class _Ratio:
    """Exporters also compute sizes in floating point, as in `floor(height * 0.5)`."""

    numerator: Size
    denominator: int = 1

    @property
    def is_exact(self) -> bool:
        return self.denominator.bit_count() == 1

    @property
    def floor(self) -> Size:
        return self.numerator // self.denominator

    @property
    def ceil(self) -> Size:
        return (self.numerator + self.denominator - 1) // self.denominator


class ShapeReader:
    def __init__(self, body: Block) -> None:
        self._body = body
        self._ratios: dict[SSAValue, list[_Ratio] | None] = {}
        self._bound: dict[tuple[int, int], Size] = {}
        self._numbers: dict[SSAValue, int] = {}
        self._numbered_ops = 0
        self._structures: dict[Hashable, int] = {}

    def derived(self, value: SSAValue) -> list[Size] | None:
        """The elements, if they are integers that follow from open sizes and constants."""
        ratios = self._ratios_of(value)
        if ratios is None or any(ratio.denominator != 1 for ratio in ratios):
            return None
        return [ratio.numerator for ratio in ratios]

    def element(
        self, value: SSAValue, position: int, bind: Callable[[SSAValue, int], Size]
    ) -> Size:
        """By its row-major position. If it is data, `bind` makes its symbol, unless the same ops
        have computed the same data before."""
        if (sizes := self.derived(value)) is not None:
            return sizes[position]
        op = value.owner
        if isinstance(op, graph.GraphOp) and (sources := element_sources(op)):
            return self.element(*sources[position], bind)
        if isinstance(op, graph.CastOp) and graph.dtype_of(op.input) is DType.INT32:
            return self.element(op.input, position, bind)
        if (key := (self._number(value), position)) not in self._bound:
            self._bound[key] = bind(value, position)
        return self._bound[key]

    def _ratios_of(self, value: SSAValue, depth: int = 64) -> list[_Ratio] | None:
        if value not in self._ratios:
            op, spec = value.owner, graph.spec_of(value)
            is_small = not spec.is_open and spec.size <= MOST_SIZES and not spec.dtype.is_half
            is_read = depth and is_small and isinstance(op, graph.GraphOp)
            self._ratios[value] = self._computed(op, depth - 1) if is_read else None  # pyright: ignore[reportArgumentType]
        return self._ratios[value]

    def _computed(self, op: graph.GraphOp, depth: int) -> list[_Ratio] | None:
        if (sizes := graph.sizes_of(op.result)) is not None:
            return list(map(_Ratio, sizes))
        if isinstance(op, graph.ConstantOp):
            return _fractions(op.array.ravel().tolist())
        operands = [x for value in op.operands if (x := self._ratios_of(value, depth)) is not None]
        if len(operands) < len(op.operands) or not operands:
            return None
        if sources := element_sources(op):
            return [operands[op.operands.index(value)][n] for value, n in sources]
        if not any(graph.dtype_of(x).is_float for x in (*op.operands, op.result)):
            sizes = computed_sizes(op, [[x.numerator for x in each] for each in operands])
            return None if sizes is None else list(map(_Ratio, sizes))
        if not isinstance(op, graph.ElementwiseOp):
            return None
        results = [x for ratios in zip(*operands) if (x := _in_floats(op, *ratios))]
        return results if len(results) == op.spec.size else None

    def _number(self, value: SSAValue) -> int:
        """Equal for values that the same ops compute from the same inputs."""
        for op in islice(self._body.ops, self._numbered_ops, None):
            self._numbered_ops += 1
            for result in op.results:
                structure = self._structure(op), result.index
                self._numbers[result] = self._structures.setdefault(structure, id(result))
        return self._numbers.get(value, id(value))

    def _structure(self, op: Operation) -> Hashable:
        is_large = isinstance(op, graph.ConstantOp) and not op.value.data.is_inline
        if is_large or not isinstance(op, graph.GraphOp):
            return op
        operands = tuple(self._numbers.get(x, id(x)) for x in op.operands)
        return op.name, operands, frozenset(op.properties.items())


def _fractions(numbers: list[float]) -> list[_Ratio] | None:
    if not all(abs(x) < EXACT_IN_FLOAT32 and x * _FINEST_FRACTION % 1 == 0 for x in numbers):
        return None
    return [_Ratio(*Fraction(x).as_integer_ratio()) for x in numbers]


def _in_floats(op: graph.ElementwiseOp, a: _Ratio, *others: _Ratio) -> _Ratio | None:
    """What the op gives, as long as its rounding cannot matter."""
    with required():
        if not all(x.numerator <= EXACT_IN_FLOAT32 for x in (a, *others)):
            return None
    b = others[0] if others else a
    left, right = a.numerator * b.denominator, b.numerator * a.denominator
    common = a.denominator * b.denominator
    match op:
        case graph.FloorOp():
            return _Ratio(a.floor)
        case graph.CeilOp():
            return _Ratio(a.ceil)
        case graph.CastOp() if op.dtype in (DType.INT32, DType.INT64):
            return _Ratio(maximum(a.floor, 0) + minimum(a.ceil, 0))
        case _ if not (a.is_exact and b.is_exact):
            return None
        case graph.CastOp() if op.dtype.is_float:
            return a
        case graph.AddOp():
            return _Ratio(left + right, common)
        case graph.SubOp():
            return _Ratio(left - right, common)
        case graph.MulOp():
            return _Ratio(a.numerator * b.numerator, common)
        case graph.DivOp() if not is_open([right]) and right > 0:
            return _Ratio(left, right)
        case _:
            return None
