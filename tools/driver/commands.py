"""One function for each command. Each returns the exit status."""

import statistics
import sys
import time
from argparse import Namespace

from ...api.profiling import kernel_times, run_times
from ...api.program import Program
from ...api.verification import default_tolerance, difference
from ...dialects import graph
from ...runtime.compiled import CompiledProgram
from ...support.dtypes import Array
from ...support.errors import InputError
from ...support.inputs import checked_inputs
from ...support.progress import activity
from ..models import load_program
from .arrays import read_inputs, summary, write_outputs


def read(arguments: Namespace) -> int:
    module = load_program(arguments.file, arguments).to_module()
    if arguments.disable_fast_math:
        graph.disable_fast_math(module)
    program = Program(module).optimize() if arguments.optimize else Program(module)
    if arguments.output:
        program.save(arguments.output)
    else:
        sys.stdout.write(str(program))
    return 0


def run(arguments: Namespace) -> int:
    if arguments.output and arguments.output.suffix.lower() != ".npz":
        raise InputError(f"cannot save as {arguments.output}: the name should end in .npz")
    program, inputs = _load(arguments)
    outputs = _compile(program, arguments).run(inputs)
    if arguments.output:
        write_outputs(arguments.output, outputs)
    for name, array in outputs.items():
        print(f"{name}: {summary(array)}")
    return 0


def verify(arguments: Namespace) -> int:
    program, inputs = _load(arguments)
    compiled = _compile(program, arguments)
    actual = compiled.run(inputs)
    with activity("Running the reference"):
        expected = program.compile("ref", optimize=False).run(inputs)
    tolerance = default_tolerance(program) if arguments.tolerance is None else arguments.tolerance
    differences = {name: difference(actual[name], expected[name]) for name in expected}
    for name, found in differences.items():
        misplaced = f", {found.misplaced} NaN, infinite or exact elements differ" * bool(
            found.misplaced
        )
        verdict = "ok" if found.is_within(tolerance) else "MISMATCH"
        print(
            f"{name}: {verdict}, RMS error {found.rms:.3g} epsilons (limit {tolerance:g}), "
            f"largest error {found.largest:.2g}{misplaced}"
        )
    passed = all(found.is_within(tolerance) for found in differences.values())
    print(f"Verification {'passed' if passed else 'FAILED'} on {compiled.device}")
    return 0 if passed else 1


def perf(arguments: Namespace) -> int:
    program, inputs = _load(arguments)
    start = time.perf_counter()
    compiled = _compile(program, arguments)
    print(f"Device   {compiled.device}")
    print(f"Compile  {time.perf_counter() - start:.1f} s", flush=True)
    with activity("Timing"):
        times = sorted(
            1e3 * seconds for seconds in run_times(compiled, inputs, arguments.iterations)
        )
    median = statistics.median(times)
    print(f"Run      {median:.3f} ms median of {len(times)}, {times[0]:.3f} to {times[-1]:.3f} ms")
    print(f"Rate     {1e3 * arguments.batch / median:.1f} inferences/s, without host transfers")
    if arguments.kernels:
        kernels = kernel_times(compiled, inputs, arguments.iterations)
        total = sum(kernel.seconds for kernel in kernels) or 1
        print(f"\n{'ms':>8} {'share':>6} {'calls':>5}  {'kernel':<32} first node")
        for kernel in sorted(kernels, key=lambda kernel: -kernel.seconds):
            timing = f"{1e3 * kernel.seconds:8.3f} {kernel.seconds / total:6.1%} {kernel.calls:5}"
            print(f"{timing}  {kernel.name:<32} {next(iter(kernel.nodes), '')}")
    return 0


def devices(arguments: Namespace) -> int:
    from ...runtime.devices import choose_device, list_devices

    for index, device in enumerate(list_devices()):
        memory = f"{device.handle.global_mem_size / 2**30:.1f} GiB"
        units = device.description.compute_units
        print(f"{index}: {device.kind.upper()} {device}, {units} units, {memory}")
    print(f"Default: {list_devices().index(choose_device())}")
    return 0


def _load(arguments: Namespace) -> tuple[Program, dict[str, Array]]:
    """Checks the inputs at once, rather than after a long compile."""
    program = load_program(arguments.file, arguments)
    given = read_inputs(arguments.input, list(program.inputs))
    return program, program.sample_inputs() | checked_inputs(given, program.inputs, program.inputs)


def _compile(program: Program, arguments: Namespace) -> CompiledProgram:
    fast_math = not arguments.disable_fast_math
    return program.compile(arguments.target, fast_math=fast_math, device=arguments.device)
