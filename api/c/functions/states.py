"""Running a model step by step."""

from ....runtime.state import State
from ....support.errors import InputError
from .arguments import Argument, host_arrays
from .programs import Held, item


def state_create(program: Held, names: list[str], constants: list[Argument]) -> State:
    return program.compiled.new_state(host_arrays(names, constants))


def state_output_count(state: State) -> int:
    return len(state.outputs)


def state_output_name(state: State, index: int) -> str:
    return item(list(state.outputs), index)


def state_step(
    state: State, names: list[str], arguments: list[Argument], output_count: int
) -> list[Argument]:
    if output_count != len(state.outputs):
        raise InputError(f"a step has {len(state.outputs)} outputs, not {output_count}")
    return list(map(Argument.of, state.step(host_arrays(names, arguments)).values()))


def state_length(state: State) -> int:
    return state.length


def state_truncate(state: State, length: int) -> None:
    state.truncate(length)
