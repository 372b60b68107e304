"""What a refusal costs, how long chains scale, and tensors of over 2³¹ elements. For Linux."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from measuring import print_header, print_row, seconds

import clave

sys.path.append(str(Path(__file__).parents[1] / "test/helpers"))
from extreme_models import TOO_MUCH, chain
from onnx_models import make_model, node


def refusal(path: Path) -> tuple[float, float]:
    """The seconds and megabytes of a whole process."""
    start, command = time.perf_counter(), [Path(sys.executable).parent / "clave", "run", path]
    _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert os.waitstatus_to_exitcode(status) == 1
    return time.perf_counter() - start, usage.ru_maxrss * 1024e-6


def largest_of_many() -> str:
    x = np.zeros(2**31 + 1000, np.uint8)
    x[-3] = 7
    nodes = [node("Add", ["x", "x"], ["y"]), node("ArgMax", ["y"], ["at"])]
    try:
        found = clave.parse_onnx(make_model(nodes, {"x": x}, ["y", "at"])).compile().run({"x": x})
    except clave.DeviceError as error:
        return str(error)
    assert (found["at"], found["y"][-3], np.count_nonzero(found["y"])) == (x.size - 3, 14, 1)
    return "right"


def main() -> None:
    print_header("Refusing", "Bytes", "Seconds", "MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, (model, _) in TOO_MUCH.items():
            onnx.save(model, path := Path(folder, "model.onnx"))
            print_row(name, path.stat().st_size, *(f"{x:.1f}" for x in refusal(path)))
    print_header("A chain of", "Import, s", "-O, s")
    for count in 10_000, 100_000:
        model, start = chain(count), time.perf_counter()
        program = clave.parse_onnx(model)
        times = time.perf_counter() - start, seconds(program.optimize)
        print_row(f"{count:,} ops", *(f"{x:.1f}" for x in times))
    print(f"\nA sum and a search of over 2³¹ bytes: {largest_of_many()}")


if __name__ == "__main__":
    main()
