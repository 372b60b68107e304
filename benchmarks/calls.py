"""What a call of `run` costs the calling thread, for programs that compute next to nothing."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
from measuring import print_header, print_row
from onnx import helper

import clave

ROUNDS, CALLS = 9, 200
ELEMENTS = 16


def negations(count: int) -> onnx.ModelProto:
    def tensors(prefix: str) -> list[onnx.ValueInfoProto]:
        names = (f"{prefix}{n}" for n in range(count))
        return [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["n"]) for x in names]

    nodes = [helper.make_node("Neg", [f"x{n}"], [f"y{n}"]) for n in range(count)]
    graph = helper.make_graph(nodes, "negations", tensors("x"), tensors("y"))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def inputs(count: int, elements: int = ELEMENTS) -> dict[str, np.ndarray]:
    return {f"x{n}": np.ones(elements, np.float32) for n in range(count)}


def static_program(count: int) -> Callable[[], object]:
    compiled = clave.parse_onnx(negations(count), ELEMENTS).compile()
    return partial(compiled.run, inputs(count))


def open_program(count: int) -> Callable[[], object]:
    compiled = clave.parse_onnx(negations(count), open_sizes=True).compile()
    return partial(compiled.run, inputs(count))


def static_session(count: int) -> Callable[[], object]:
    return partial(clave.InferenceSession(negations(count)).run, None, inputs(count))


def open_session(count: int) -> Callable[[], object]:
    session = clave.InferenceSession(negations(count))
    session.run(None, inputs(count, ELEMENTS + 1))
    return partial(session.run, None, inputs(count))


def device_arrays(count: int) -> Callable[[], object]:
    compiled = clave.parse_onnx(negations(count), ELEMENTS).compile()
    return partial(compiled.run, {name: compiled.to_device(x) for name, x in inputs(count).items()})


def microseconds(call: Callable[[], object]) -> tuple[float, float]:
    """Of the thread's own time, and of the clock's."""
    call()
    rounds = []
    for _ in range(ROUNDS):
        start = np.array([time.thread_time(), time.perf_counter()])
        for _ in range(CALLS):
            call()
        rounds.append(([time.thread_time(), time.perf_counter()] - start) * 1e6 / CALLS)
    own, clock = map(statistics.median, zip(*rounds))
    return own, clock


def main() -> None:
    print_header("Call", "Inputs and outputs", "Thread, µs", "Clock, µs")
    for case in static_program, open_program, static_session, open_session, device_arrays:
        for count in 1, 25:
            times = (f"{each:.0f}" for each in microseconds(case(count)))
            print_row(case.__name__.replace("_", " "), count, *times)


if __name__ == "__main__":
    main()
