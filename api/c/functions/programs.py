"""Quantising, compiling, running and storing programs."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ....runtime.compiled import CompiledProgram
from ....support.device import checked_target
from ....support.dtypes import Array
from ....support.errors import InputError
from ....support.files import replacing
from ....support.inputs import is_device_array
from ....support.scratch_folders import scratch_folder
from ... import int8, quantizing, saved_programs
from ...program import Program
from ...reference import ReferenceProgram
from .arguments import Argument, Shape, argument_to_host, by_name, host_arrays

T = TypeVar("T")
_SUFFIXES = {"binary": ".clave", "json": ".json"}


@dataclass(frozen=True)
class Held:
    program: Program | CompiledProgram
    offload_copy: bool = True

    @property
    def source(self) -> Program:
        if not isinstance(self.program, Program):
            raise InputError("the program is compiled already")
        return self.program

    @property
    def compiled(self) -> CompiledProgram:
        if isinstance(self.program, Program):
            raise InputError("the program is not compiled yet")
        return self.program


@dataclass
class CompileOptions:
    offload_copy: bool = True
    fast_math: bool = True
    device: str | None = None


def compile_options_create() -> CompileOptions:
    return CompileOptions()


def compile_options_set_offload_copy(options: CompileOptions, value: int) -> None:
    options.offload_copy = bool(value)


def compile_options_set_fast_math(options: CompileOptions, value: int) -> None:
    options.fast_math = bool(value)


def compile_options_set_device(options: CompileOptions, device: str) -> None:
    options.device = device


def program_compile(program: Held, target: str, options: CompileOptions | None = None) -> Held:
    own, kind = options or CompileOptions(), checked_target(target)
    compiled = program.source.compile(kind, fast_math=own.fast_math, device=own.device)
    return Held(compiled, own.offload_copy or kind == "ref")


def program_parameter_count(program: Held) -> int:
    return len(program.program.inputs)


def program_parameter_name(program: Held, index: int) -> str:
    return item(list(program.program.inputs), index)


def program_parameter_shape(program: Held, name: str) -> Shape:
    if name not in (inputs := program.program.inputs):
        raise InputError(
            f"there is no parameter {name!r}; there are {', '.join(map(repr, inputs))}"
        )
    return Shape.of(inputs[name])


def program_output_count(program: Held) -> int:
    return len(program.program.outputs)


def program_output_name(program: Held, index: int) -> str:
    return item(list(program.program.outputs), index)


def program_output_shape(program: Held, index: int) -> Shape:
    return Shape.of(item(list(program.program.outputs.values()), index))


def program_run(
    program: Held, names: list[str], arguments: list[Argument], output_count: int
) -> list[Argument]:
    compiled = program.compiled
    if output_count != len(compiled.outputs):
        raise InputError(f"the program has {len(compiled.outputs)} outputs, not {output_count}")
    inputs = {name: _input(program, name, x) for name, x in by_name(names, arguments).items()}
    outputs: list[Any] = list(compiled.run(inputs).values())
    if program.offload_copy:
        return [_on_host(Argument.of(x)) for x in outputs]
    return [Argument.of(x if is_device_array(x) else compiled.to_device(x)) for x in outputs]


def program_text(program: Held) -> str:
    own: Any = program.program
    if isinstance(own, ReferenceProgram):
        return str(Program(own.module))
    return str(own) if isinstance(own, Program) else own.ir


def program_print(program: Held) -> None:
    print(program_text(program), flush=True)


def program_equal(first: Held, second: Held) -> bool:
    """The text holds the digests of the weights."""
    return type(first.program) is type(second.program) and program_text(first) == program_text(
        second
    )


def program_save(program: Held, path: str, format: str | None = None) -> None:
    if format is None:
        program.program.save(path)
        return
    with replacing(Path(path)) as scratch, scratch_folder(Path(path).parent) as folder:
        program.program.save(saved := folder / f"program{_suffix(format)}")
        shutil.move(saved, scratch)


def program_load(path: str, format: str | None = None) -> Held:
    if format is None:
        return Held(saved_programs.load(path))
    return Held(saved_programs.load_container(Path(path), _suffix(format) == ".json", "auto", None))


def program_context(program: Held) -> int:
    return program.compiled.queue.context.int_ptr


def program_queue(program: Held) -> int:
    return program.compiled.queue.int_ptr


def program_wait(program: Held) -> None:
    if not isinstance(program.compiled, ReferenceProgram):
        program.compiled.queue.finish()


def calibration_create() -> list[dict[str, Array]]:
    return []


def calibration_add(
    calibration: list[dict[str, Array]], names: list[str], arguments: list[Argument]
) -> None:
    calibration.append(host_arrays(names, arguments))


def quantize_fp16(program: Held, ops: list[str]) -> Held:
    return Held(quantizing.quantize_fp16(program.source, ops))


def quantize_bf16(program: Held, ops: list[str]) -> Held:
    return Held(quantizing.quantize_bf16(program.source, ops))


def quantize_int4(program: Held) -> Held:
    return Held(quantizing.quantize_int4(program.source))


def quantize_int8(program: Held, calibration: list[dict[str, Array]], ops: list[str]) -> Held:
    return Held(int8.quantize_int8(program.source, calibration, ops))


def _input(program: Held, name: str, argument: Argument) -> Any:
    compiled, spec = program.compiled, argument.shape.spec
    if isinstance(argument.contents, np.ndarray):
        return argument.array if program.offload_copy else compiled.to_device(argument.array)
    from pyopencl.array import Array as DeviceArray

    if spec.size and argument.buffer.context != compiled.queue.context:
        raise InputError(f"input {name!r} is not in the program's OpenCL context")
    return DeviceArray(compiled.queue, spec.shape, spec.dtype.numpy, data=argument.buffer)


def _on_host(argument: Argument) -> Argument:
    return argument if isinstance(argument.contents, np.ndarray) else argument_to_host(argument)


def item(items: Sequence[T], index: int) -> T:
    if index >= len(items):
        raise InputError(f"the index {index} should be below {len(items)}")
    return items[index]


def _suffix(format: str) -> str:
    if (suffix := _SUFFIXES.get(format.strip().lower())) is None:
        raise InputError(f"there is no format {format!r}; choose binary or json")
    return suffix
