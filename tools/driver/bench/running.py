"""Checking and timing a workload."""

import statistics
from argparse import Namespace

from ....api.profiling.measuring import launch_times, run_times
from ....api.verification.comparing import Difference, Tolerance, default_rms, mismatches
from ....passes.joining import without_joined
from ....runtime.compiled import CompiledProgram
from ....runtime.device_program import DeviceProgram
from ....support.progress import activity
from ..jobs import compiled, rounded_to
from . import operators


def bench(arguments: Namespace) -> int:
    work: operators.Workload = getattr(operators, arguments.operator)(arguments)
    program = compiled(work.program, arguments)
    print(f"Problem   {arguments.operator} {work.title}\nDevice    {program.device}")
    if isinstance(program, DeviceProgram):
        kernels = program.manifest.kernels
        schedules = dict.fromkeys(
            kernels[each.kernel].work.schedule for each in program.manifest.launches
        )
        print("".join(f"Schedule  {schedule}\n" for schedule in schedules), end="")
    with activity("Timing"):
        seconds = device_seconds(program, work, arguments.repeats)
    rates = f"{work.operations / seconds / 1e12:.4g} TFLOP/s, {work.bytes / seconds / 1e9:.4g} GB/s"
    print(f"Time      {seconds * 1e3:.4g} ms, {rates}", flush=True)
    if arguments.no_verify:
        return 0
    wrong = wrong_outputs(program, work, arguments)
    print("".join(f"{name}: {difference}\n" for name, difference in wrong.items()), end="")
    print(f"Verification {'FAILED' if wrong else 'passed'}")
    return 1 if wrong else 0


def device_seconds(program: CompiledProgram, work: operators.Workload, repeats: int) -> float:
    """The median, from the first kernel's start to the last one's end."""
    with program.repeatable(work.inputs) as run:
        times = run_times(run, repeats)
    if isinstance(program, DeviceProgram) and (
        launches := launch_times(program, work.inputs, repeats)
    ):
        return (launches[-1].start_us + launches[-1].duration_us) / 1e6
    return statistics.median(times)


def wrong_outputs(
    program: CompiledProgram, work: operators.Workload, arguments: Namespace
) -> dict[str, Difference]:
    with activity("Computing the expected outputs"), without_joined():
        expected = work.program.compile("ref", optimize=False).run(work.inputs)
    dtypes = [arguments.type, *(spec.dtype for spec in program.outputs.values())]
    tolerance = Tolerance(default_rms([*dtypes, *rounded_to(arguments)]))
    return mismatches(program.run(work.inputs), expected, tolerance)
