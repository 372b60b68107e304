"""Device buffers, and the launches that work on them."""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import result_def
from xdsl.traits import SymbolTable

from ...support.dtypes import DType, Shape, TensorSpec
from .. import kernel
from ..definition import Op, op_definition, operand_field, operands_field, require, setting_field
from ..graph.symbols import BindsSize
from ..types import buffer_type, dtype_of, shape_of, spec_of, tensor_type


@op_definition
class AllocOp(Op):
    """A buffer with undefined contents."""

    name = "host.alloc"
    shape: Shape = setting_field(from_type=shape_of)
    dtype: DType = setting_field(from_type=dtype_of)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [buffer_type(TensorSpec(self.shape, self.dtype))]


@op_definition
class CacheOp(Op):
    """A buffer for the output `present`, which is the input `past` with more rows along `axis`.

    It has that axis first. A state keeps it from step to step, and so leaves out the launches that
    copy the past in and the present out.
    """

    name = "host.cache"
    past: str = setting_field()
    present: str = setting_field()
    axis: int = setting_field()
    shape: Shape = setting_field(from_type=shape_of)
    dtype: DType = setting_field(from_type=dtype_of)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [buffer_type(TensorSpec(self.shape, self.dtype))]


@op_definition
class PlaceOp(Op):
    """A buffer that lies inside the arena, `offset` bytes from its start.

    Buffers that overlap are never live together, and so pass no data to each other. Open sizes
    count as typical here. A run gives each offset a block of its own, as large as it then needs.
    """

    name = "host.place"
    arena: SSAValue = operand_field(MemRefType)
    offset: int = setting_field()
    shape: Shape = setting_field(from_type=shape_of)
    dtype: DType = setting_field(from_type=dtype_of)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        spec, room = TensorSpec(self.shape, self.dtype), spec_of(self.arena).nbytes
        fits = 0 <= self.offset <= room - spec.typical.nbytes
        require(fits, f"it leaves the arena of {room} bytes")
        return [buffer_type(spec)]


@op_definition
class UploadOp(Op):
    """The buffer that holds an input, or a constant. Constants are copied only once."""

    name = "host.upload"
    tensor: SSAValue = operand_field(TensorType)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [buffer_type(spec_of(self.tensor))]


@op_definition
class DownloadOp(Op):
    """What a buffer holds at the end of a run."""

    name = "host.download"
    buffer: SSAValue = operand_field(MemRefType)
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [tensor_type(spec_of(self.buffer))]


@op_definition
class StatusOp(Op):
    """A buffer of zeros. A kernel that sets an element makes the run fail with that fault."""

    name = "host.status"
    faults: tuple[str, ...] = setting_field()
    result = result_def()

    def infer_types(self) -> Sequence[Attribute]:
        return [buffer_type(TensorSpec((len(self.faults),), DType.INT32))]


@op_definition
class ReadSizeOp(BindsSize):
    """Waits for the device, and reads the value of a size: `host.read_size %count as boxes`."""

    name = "host.read_size"


@op_definition
class LaunchOp(Op):
    """Runs a kernel of the module on buffers."""

    name = "host.launch"
    kernel_name: str = setting_field(leading=True)
    buffers: Sequence[SSAValue] = operands_field(MemRefType)

    @property
    def callee(self) -> kernel.FuncOp:
        callee = SymbolTable.lookup_symbol(self, self.kernel_name)
        require(isinstance(callee, kernel.FuncOp), f"there is no kernel @{self.kernel_name}")
        assert isinstance(callee, kernel.FuncOp)
        return callee

    def infer_types(self) -> Sequence[Attribute]:
        if self.parent is not None:
            expected = [kernel.memory_of(argument) for argument in self.callee.body.block.args]
            given = [kernel.Memory("global", s.size, s.dtype) for s in map(spec_of, self.buffers)]
            require(
                given == expected, f"the buffers do not match the arguments of @{self.kernel_name}"
            )
        return []


@op_definition
class CallOp(Op):
    """Runs a custom operator. The first `inputs` buffers are read, and the others written."""

    name = "host.call"
    operator: str = setting_field(leading=True)
    buffers: Sequence[SSAValue] = operands_field(MemRefType)
    inputs: int = setting_field()
    json: str = setting_field(default="{}")

    def infer_types(self) -> Sequence[Attribute]:
        require(0 <= self.inputs < len(self.buffers), "there should be a buffer to write")
        return []
