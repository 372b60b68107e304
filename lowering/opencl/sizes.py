"""How open sizes reach kernels: in one table, which the host fills for each new shape."""

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph, host, kernel
from ...support.sizes import Dim, Size

SIZES = "sizes"
SIZES_PARAMETER = f"__global const long *restrict {SIZES}"
"""The last one of a kernel that reads them."""


class SizeTable:
    def __init__(self, sizes: list[Size]) -> None:
        self.sizes = tuple(dict.fromkeys(size for size in sizes if isinstance(size, Dim)))
        self._positions = {size: position for position, size in enumerate(self.sizes)}

    def spell(self, size: Size) -> str:
        return f"{SIZES}[{self._positions[size]}]" if isinstance(size, Dim) else str(size)


def size_table(module: ModuleOp) -> SizeTable:
    """The symbols, all else that kernels read, and the groups of those that a chain runs."""
    if not (symbols := graph.symbols(module)):
        return SizeTable([])
    ops = list(module.walk())
    chained = {x.kernel_name for op in ops if isinstance(op, host.ChainOp) for x in op.launches}
    sizes = [symbol.size for symbol in symbols]
    sizes += (op.size for op in ops if isinstance(op, kernel.SizeOp))
    functions = (op for op in ops if isinstance(op, kernel.FuncOp))
    return SizeTable([*sizes, *(op.groups.data for op in functions if op.sym_name.data in chained)])


def reads_sizes(function: kernel.FuncOp) -> bool:
    return any(isinstance(op, kernel.SizeOp) for op in function.walk())
