"""Prints kernels. Unrolled loops are expanded here, and their counters folded away."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph, host, kernel
from ...dialects.host import target_device
from ...dialects.kernel import Lanes, lanes_of, memory_of, tile_of
from ...dialects.locations import describe
from ...support.dtypes import DType
from ...support.errors import IRError
from ..kernel_limits import require_buildable
from . import portable, ptx, resident, row_products, spelling, sub_groups
from .chains import chain_kernels
from .dots import dot_feature, dot_name
from .preamble import print_preamble
from .requirements import has_wide_vectors
from .sizes import SIZES_PARAMETER, SizeTable, reads_sizes, size_table
from .spelling import Bracketed, bare, type_name

_FOLDERS: dict[str, Callable[..., int]] = {
    "min": min,
    "udiv": int.__floordiv__,
    "urem": int.__mod__,
    "shr": int.__rshift__,
    **{
        name: getattr(int, f"__{name}__")
        for name in ("neg", "add", "sub", "mul", "and", "xor", "le", "ge")
    },
}
_FOLDED = Lanes(DType.INT32), Lanes(DType.BOOL)


def print_opencl(module: ModuleOp) -> str:
    chains = dict.fromkeys(chain.text for chain in chain_kernels(module).values())
    kernels = [*print_kernels(module).values(), *chains]
    return "\n".join(filter(None, [print_preamble(module), *kernels]))


def print_kernels(module: ModuleOp) -> dict[kernel.FuncOp, str]:
    """Those that stand in a chain become functions."""
    chains = (op for op in module.walk() if isinstance(op, host.ChainOp))
    called = {launch.kernel_name for chain in chains for launch in chain.launches}
    functions = (op for op in module.ops if isinstance(op, kernel.FuncOp))
    sizes = size_table(module)
    return {op: _KernelPrinter(op, op.sym_name.data in called, sizes).text for op in functions}


def build_options(module: ModuleOp) -> tuple[str, ...]:
    """Not `-cl-fast-relaxed-math`, which may turn a NaN or an infinity into a number."""
    options = ("-w", "-cl-mad-enable") if graph.allows_fast_math(module) else ("-w",)
    # Under the default, OpenCL C 1.2, a compiler need not declare these extensions' functions.
    is_newer = not {"khr_dot", "khr_shuffle"}.isdisjoint(spelled_features(module))
    return (*options, "-cl-std=CL3.0") if is_newer else options


def spelled_features(module: ModuleOp) -> set[str]:
    """Those whose instructions the kernels hold."""
    device, found = target_device(module), set[str | None]()
    for op in module.walk():
        if isinstance(op, kernel.DotOp):
            found.add(dot_feature(op, device.features))
        elif isinstance(op, kernel.ShuffleOp):
            found.add(sub_groups.shuffle_feature(op, device))
        elif isinstance(op, kernel.MultiplyOp) and op.by_rows:
            found.add(row_products.matrix_unit(device.features))
    return {name for name in device.features if name in found}


def binary_edits(module: ModuleOp) -> tuple[tuple[str, str], ...]:
    """Text to replace in the driver's binary, before it is built again."""
    has_ptx = "ptx" in target_device(module).features
    return ptx.UNHIDE if has_ptx and any(map(ptx.is_hidden, module.walk())) else ()


class _KernelPrinter:
    def __init__(self, function: kernel.FuncOp, is_called: bool, sizes: SizeTable) -> None:
        require_buildable(function.body.block)
        self._lines: list[str] = []
        self._is_called, self._sizes, self._function = is_called, sizes, function
        self._device = target_device(function)
        self._is_resident = is_called and self._device.kind == "gpu"
        self._features = self._device.features
        self._instructions = ptx if "ptx" in self._features else portable
        self._outlives_tile = cache(_outlives_tile)
        self._depth = 1
        self._count = 0
        self._values: dict[SSAValue, str | int] = {}
        self._changing = _from_memory(function)
        self._in_scope: dict[tuple[object, ...], str | int] = {}
        """What an op gave for these operands, in an earlier round of an unrolled loop."""
        parameters = ["    const int group"] if is_called else []
        parameters += (f"    {each}" for each in resident.PARAMETERS if self._is_resident)
        parameters += map(self._parameter, function.body.block.args)
        parameters += [f"    {SIZES_PARAMETER}"] if reads_sizes(function) else []
        self._block(function.body.block)
        body, ops = "".join(self._lines), list(function.walk())
        if "ptx" in self._features and any(map(ptx.is_hidden, ops)):
            body = f"  {ptx.SKIP_FIRST_BUILD}\n{body}"
        kind, listed = " ".join(self._qualifiers(ops)), ",\n".join(parameters)
        self.text = f"{kind}\nvoid {function.sym_name.data}(\n{listed}) {{\n{body}}}\n"

    def _qualifiers(self, ops: Sequence[Operation]) -> Iterator[str]:
        if self._is_called:
            # Inlined, a step on NVIDIA's GPUs is faster. Oclgrind cannot run an inlined `restrict`.
            is_inlined = self._is_resident and "ptx" in self._features
            yield f"static __attribute__(({'always_inline' if is_inlined else 'noinline'}))"
        else:
            size = self._function.group_size.data
            yield f"__kernel __attribute__((reqd_work_group_size({size}, 1, 1)))"
        if any(map(has_wide_vectors, ops)):
            yield "WIDE_VECTORS"
        has_products = any(isinstance(op, kernel.MultiplyOp) for op in ops)
        if has_products and row_products.matrix_unit(self._features) == "dpas":
            yield row_products.DPAS_SUB_GROUPS

    def _parameter(self, argument: SSAValue) -> str:
        """`restrict` would let a resident part read early, or through a cache that goes stale."""
        const = "" if kernel.is_written(argument) else "const "
        restrict = "" if self._is_resident else "restrict "
        element = const + spelling.element_name(memory_of(argument))
        return f"    __global {element} *{restrict}{self._declare(argument)}"

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, kernel.PureOp) and op not in self._changing:
                key = op, *map(self._values.__getitem__, op.operands)
                if key not in self._in_scope:
                    self._op(op)
                    self._in_scope[key] = self._values[op.results[0]]
                self._values[op.results[0]] = self._in_scope[key]
            else:
                self._op(op)

    def _op(self, op: Operation) -> None:
        operands = [self._text(operand) for operand in op.operands]
        match op:
            case kernel.ConstantOp():
                folded = lanes_of(op.result) in _FOLDED
                self._values[op.result] = (
                    int(op.value) if folded else spelling.literal(op.value, op.dtype)
                )
            case kernel.IdOp() if self._is_called and op.kind == "group":
                self._values[op.result] = "group"
            case kernel.IdOp() if self._is_resident:
                self._define(op.result, f"get_local_id(0) % {self._function.group_size.data}")
            case kernel.IdOp() if self._is_called:
                self._values[op.result] = 0
            case kernel.SizeOp():
                self._define(op.result, self._sizes.spell(op.size))
            case kernel.PureOp():
                self._pure(op, operands)
            case kernel.GetOp():
                self._get(op)
            case kernel.SetOp():
                self._line(f"{self._register(op)} = {bare(operands[2])};")
            case kernel.AllocOp() if self._is_resident and op.space == "local":
                pointer = f"__local {spelling.element_name(memory_of(op.result))} *"
                offset = resident.local_offsets(self._function)[0][op]
                self._line(f"{pointer}{self._declare(op.result)} = ({pointer})(shared + {offset});")
            case kernel.AllocOp():
                element = spelling.element_name(memory_of(op.result))
                aligned = f"__attribute__((aligned({op.alignment or 16 * op.dtype.itemsize})))"
                self._line(
                    f"__{op.space} {element} {self._declare(op.result)}[{op.size}] {aligned};"
                )
            case kernel.OffsetOp():
                memory = memory_of(op.memory)
                pointer = f"__{memory.space} const {spelling.element_name(memory)} *"
                self._line(f"{pointer}{self._declare(op.result)} = {' + '.join(operands)};")
            case kernel.LoadOp() if "ptx" in self._features and ptx.would_be_split(op):
                self._load(op, ptx.whole_load(op, *operands))
            case kernel.LoadOp():
                self._load(op, spelling.load(op, *operands))
            case kernel.StoreOp() if "ptx" in self._features and ptx.would_be_split(op):
                self._line(ptx.whole_store(op, *operands))
            case kernel.StoreOp():
                self._line(spelling.store(op, *operands))
            case kernel.PrefetchOp() if "ptx" in self._features:
                self._line(ptx.prefetch(*operands))
            case kernel.PrefetchOp():
                self._line(f"PREFETCH({operands[0]} + {operands[1]});")
            case kernel.AwaitInputsOp():
                if self._is_resident:
                    self._line("await_inputs(worker);")
            case kernel.BarrierOp():
                self._line("barrier(CLK_LOCAL_MEM_FENCE);")
            case kernel.TileOp():
                names = spelling.registers(self._declare(op.result), op.result)
                variables = ", ".join(f"{name} = {bare(operands[0])}" for name in names)
                self._line(f"{type_name(lanes_of(op.initial))} {variables};")
            case kernel.ForOp():
                self._loop(op)
            case kernel.IfOp():
                self._branch(op)
            case kernel.MultiplyOp(by_rows=True):
                for line in row_products.statements(op, operands, self._features):
                    self._line(line)
            case kernel.ShuffleOp() if feature := sub_groups.shuffle_feature(op, self._device):
                self._line(sub_groups.shuffle(op, feature, operands[0], self._declare(op.result)))
            case _ if isinstance(op, kernel.InstructionOp):
                result = self._declare(op.results[0]) if op.results else ""
                for line in self._instructions.statements(op, operands, result):
                    self._line(line)
            case _:
                raise IRError(f"{describe(op)} cannot be part of a kernel")

    def _pure(self, op: kernel.PureOp, operands: list[str]) -> None:
        if (folded := self._fold(op)) is not None:
            self._values[op.result] = folded
            return
        if isinstance(op, kernel.DotOp):
            text = f"{dot_name(op, self._features)}({', '.join(map(bare, operands))})"
        elif "ptx" in self._features and ptx.approximates(op):
            text = ptx.approximation(op, operands[0])
        elif self._device.kind == "gpu" and spelling.narrows_to_int(op):
            text = spelling.to_int(op, operands)
        else:
            text = spelling.expression(op, operands)
        is_cheap = isinstance(op, kernel.SplatOp | kernel.ExtractOp)
        # C widens small integers inside an expression, so they need a variable to wrap in.
        keeps_type = (dtype := lanes_of(op.result).dtype).itemsize >= 4 or dtype is DType.BOOL
        if is_cheap or (keeps_type and _is_used_once_nearby(op.result) and len(text) < 60):
            self._values[op.result] = text if spelling.is_primary(text) else Bracketed(text)
        else:
            self._define(op.result, text)

    def _load(self, op: kernel.LoadOp, text: str) -> None:
        """A load that only feeds the next write needs no variable of its own."""
        user, following = op.result.get_user_of_unique_use(), op.next_op
        while isinstance(following, kernel.PureOp) and following is not user:
            following = following.next_op
        if following is user and isinstance(user, kernel.SetOp | kernel.StoreOp):
            self._values[op.result] = Bracketed(text)
        else:
            self._define(op.result, text)

    def _fold(self, op: kernel.PureOp) -> str | int | None:
        if lanes_of(op.result) not in _FOLDED:
            return None
        name = op.kind if isinstance(op, kernel.CompareOp) else op.name.removeprefix("kernel.")
        operands = [self._values[operand] for operand in op.operands]
        if name in _FOLDERS and all(isinstance(operand, int) for operand in operands):
            return (int(_FOLDERS[name](*operands)) + 2**31) % 2**32 - 2**31
        if name == "add" and 0 in operands:
            return operands[operands[0] == 0]
        return None

    def _get(self, op: kernel.GetOp) -> None:
        if self._outlives_tile(op):
            self._define(op.result, self._register(op))
        else:
            self._values[op.result] = self._register(op)

    def _register(self, op: kernel.GetOp | kernel.SetOp) -> str:
        index = self._values[op.index]
        if not isinstance(index, int) or not 0 <= index < tile_of(op.tile).size:
            raise IRError(f"{describe(op)}: the index should be known, and inside the tile")
        return f"{self._values[op.tile]}_{index}"

    def _loop(self, op: kernel.ForOp) -> None:
        (counter,), count = op.body.block.args, self._values[op.count]
        if op.unroll is None:
            # AMD's compiler would unroll it and spill. NVIDIA's would take a minute over it.
            spills = self._device.registers and kernel.BarrierOp in map(type, op.walk())
            if spills or ("ptx" in self._features and any(map(ptx.is_hidden, op.walk()))):
                self._line("#pragma unroll 1")
            name, type_ = self._declare(counter), type_name(lanes_of(counter))
            self._nested(f"for ({type_} {name} = 0; {name} < {count}; {name}++)", op.body.block)
        elif isinstance(count, int):
            for self._values[counter] in range(count):
                self._block(op.body.block)
        else:
            raise IRError(f"{describe(op)}: only a loop of a known length can be unrolled")

    def _branch(self, op: kernel.IfOp) -> None:
        condition = self._values[op.condition]
        if isinstance(condition, str):
            self._nested(f"if ({bare(condition)})", op.body.block)
        elif condition:
            self._block(op.body.block)

    def _nested(self, header: str, block: Block) -> None:
        self._line(f"{header} {{")
        outer, self._in_scope = self._in_scope, dict(self._in_scope)
        self._depth += 1
        self._block(block)
        self._depth -= 1
        self._in_scope = outer
        self._line("}")

    def _define(self, value: SSAValue, text: str) -> None:
        self._line(f"const {type_name(lanes_of(value))} {self._declare(value)} = {text};")

    def _declare(self, value: SSAValue) -> str:
        """A fresh name. Its leading letter keeps it apart from OpenCL's own words."""
        hint = value.name_hint or ""
        self._count += 1
        name = f"v{self._count}" + (f"_{hint}" if hint.isascii() and hint.isalpha() else "")
        self._values[value] = name
        return name

    def _text(self, value: SSAValue) -> str:
        known = self._values[value]
        return spelling.literal(known, DType.INT32) if isinstance(known, int) else known

    def _line(self, text: str) -> None:
        self._lines.append(f"{'  ' * self._depth}{text}\n")


def _outlives_tile(op: kernel.GetOp) -> bool:
    """Whether the tile may change before the value's last use, so that it needs a copy."""
    users, following = {use.operation for use in op.result.uses}, op.next_op
    while users and following and not following.regions:
        users.discard(following)
        if isinstance(following, kernel.PureOp):
            users |= {use.operation for use in following.result.uses}  # it may be inlined
        if op.tile in following.operands and not isinstance(following, kernel.GetOp):
            break
        following = following.next_op
    return bool(users)


def _from_memory(function: kernel.FuncOp) -> set[object]:
    """The ops whose results depend on registers or memory, and so on when they run."""
    found = set[object]()
    for op in function.walk():
        is_read = isinstance(op, kernel.GetOp | kernel.LoadOp)
        if is_read or any(operand.owner in found for operand in op.operands):
            found.add(op)
    return found


def _is_used_once_nearby(value: SSAValue) -> bool:
    user, owner = value.get_user_of_unique_use(), value.owner
    return user is not None and isinstance(owner, Operation) and user.parent is owner.parent
