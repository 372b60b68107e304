"""`clave verify`."""

import shlex
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ...api.array_files import write_arrays
from ...api.program import Program
from ...api.verification.comparing import QUANTIZED_TOLERANCE, Tolerance, default_rms, difference
from ...api.verification.isolating import check_alone, fused
from ...api.verification.overflows import first_overflow
from ...api.verification.reducing import find_fault
from ...api.verification.tracing import element_types
from ...dialects import graph
from ...runtime.saved import Executable
from ...support.dtypes import DType
from ...support.errors import InputError
from ...support.progress import activity
from .expectations import expected_outputs
from .jobs import Job, Model, compiled, prepare, rounded_to


def verify(arguments: Namespace) -> int:
    against: Path | None = arguments.against
    own_inputs = [str(against)] if against and any(against.glob("**/input_0.pb")) else []
    job = prepare(arguments, arguments.input or own_inputs)
    if (arguments.per_instruction or arguments.reduce) and not isinstance(job.model, Program):
        raise InputError(
            "-i and -r need one graph: a file that is not compiled, "
            "with --open-sizes if its sizes depend on data"
        )
    program = compiled(job.model, arguments)
    actual = program.run(job.inputs)
    with activity("Computing the expected outputs"):
        expected = expected_outputs(job, arguments, list(actual))
    tolerance = _tolerance(arguments, job.model, (DType.of(x.dtype) for x in actual.values()))
    differences = {name: difference(actual[name], x, tolerance) for name, x in expected.items()}
    for name in actual:
        print(f"{name}: {differences.get(name, 'nothing to compare with')}", flush=True)
    passed = not any(found.faults for found in differences.values())
    if isinstance(job.model, Program) and arguments.precision in ("fp16", "bf16") and not passed:
        _name_overflow(job.model, job)
    if isinstance(job.model, Program) and arguments.per_instruction:
        passed &= _check_alone(job.model, job, arguments, tolerance)
    if isinstance(job.model, Program) and arguments.reduce and not passed:
        _reduce(job.model, job, arguments, tolerance)
    print(f"Verification {'passed' if passed else 'FAILED'} on {program.device}")
    return 0 if passed else 1


def _tolerance(arguments: Namespace, model: Model, dtypes: Iterable[DType]) -> Tolerance:
    if arguments.rtol is not None or arguments.atol is not None:
        return Tolerance(arguments.tolerance, (arguments.rtol or 0, arguments.atol or 0))
    if arguments.tolerance is not None:
        return Tolerance(arguments.tolerance)
    if isinstance(model, Program):
        module = model.to_module()
        if any(map(_rounds_to_bytes, module.walk())):
            return Tolerance(QUANTIZED_TOLERANCE)
        dtypes = element_types([module])
    elif isinstance(model, Executable):
        dtypes = (buffer.spec.dtype for buffer in model.manifest.buffers)
    return Tolerance(default_rms([*dtypes, *rounded_to(arguments)]))


def _name_overflow(program: Program, job: Job) -> None:
    with activity("Looking for an overflow"):
        found = first_overflow(program, job.inputs)
    if found is None:
        print("\nNothing overflows. Try --quantize-ops conv,dot, which rounds fewer values.")
        return
    flags = shlex.join(word for node in found.nodes for word in ("--keep-float32", node))
    print(f"\nFirst overflow     {_listed(found.nodes)}: {found.description}")
    print(f"To avoid it        {flags or 'name fewer kinds of op with --quantize-ops'}")


def _check_alone(program: Program, job: Job, arguments: Namespace, tolerance: Tolerance) -> bool:
    compile_ = partial(compiled, arguments=arguments, optimize=False)
    failed: list[str] = []
    for level, source in ("op", program), ("fused kernel", fused(program)):
        with activity(f"Checking each {level}"):
            checks = list(check_alone(source, job.inputs, compile_, tolerance))
        print(f"\nEach {level} alone:")
        for check in checks:
            print(f"  {check.title} of {_listed(check.nodes)}: {check.difference}")
        failed += [_listed(check.nodes) for check in checks if check.difference.faults]
    print(f"\nWrong alone: {'; '.join(dict.fromkeys(failed)) or 'nothing'}")
    return not failed


def _reduce(program: Program, job: Job, arguments: Namespace, tolerance: Tolerance) -> None:
    with activity("Reducing"):
        fault = find_fault(program, job.inputs, partial(compiled, arguments=arguments), tolerance)
    if fault is None:
        suspects = (
            f", so the importer or {arguments.against} is at fault" if arguments.against else ""
        )
        print(f"\nThe outputs agree with Clave's own reference{suspects}.")
        return
    stem = arguments.model or arguments.file.stem
    fault.reproducer.save(path := arguments.output or Path(f"{stem}.reduced.mlir"))
    inputs = "its inputs"
    if fault.inputs:
        write_arrays(arrays := path.with_name(f"{path.stem}.inputs.npz"), fault.inputs)
        inputs = shlex.join(["--input", str(arrays)])
    print(f"\nFirst wrong value  {_listed(fault.nodes[-1:])}: {fault.difference}")
    print(f"At fault           {fault.culprit}")
    ops = f"{fault.op_count} op{'s' if fault.op_count > 1 else ''}"
    print(f"Reproducer         {path}, with {inputs}: {ops}, from {_listed(fault.nodes)}")


def _listed(nodes: Iterable[str]) -> str:
    return ", ".join(map(repr, nodes)) or "no node"


def _rounds_to_bytes(op: object) -> bool:
    return isinstance(op, graph.QuantizeOp) or (isinstance(op, graph.UnpackOp) and op.byte_products)
