"""Running one program over many inputs, on Dask."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

from ...support.device import Target, checked_target
from ...support.errors import InputError
from ...support.progress import counted
from .items import Item, JobResult, Store, items_of
from .shipping import Shipment

if TYPE_CHECKING:
    from ...runtime.compiled import CompiledProgram
    from ..program import Program

TASKS_FOR_A_THREAD = 8


def run_many(
    program: "Program | CompiledProgram",
    inputs: str | os.PathLike[str] | Iterable[Mapping[str, npt.ArrayLike]],
    *,
    output: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    target: Target = "auto",
) -> Generator[JobResult]:
    """Gives a result for each file of a folder, or each dict of an iterable, in their order.

    The work is done on this machine's devices, or by the cluster at the address `scheduler`.
    Results are also stored in the folder `output`, from which a second job takes them again.
    """
    try:
        from .connecting import connected
    except ImportError as error:
        raise InputError(f"{error}: install Clave with its extra, as in 'clave[dask]'") from None
    if scheduler is not None and workers is not None:
        raise InputError("a scheduler has its own workers, so their number cannot be chosen")
    if workers is not None and workers < 1:
        raise InputError(f"there should be at least one worker, not {workers}")
    is_folder = isinstance(inputs, str | os.PathLike)
    if output is not None and is_folder and Path(output).resolve() == Path(str(inputs)).resolve():
        raise InputError("the results need a folder of their own, apart from the inputs")
    items, total = items_of(inputs, program.inputs)
    shipment = Shipment.of(program, checked_target(target))
    store = None if output is None else Store(Path(output), shipment.digest, program.outputs)

    def results() -> Generator[JobResult]:
        with connected(shipment, scheduler, workers) as cluster:
            pending: deque[tuple[Item, Any]] = deque()

            def oldest() -> JobResult:
                item, task = pending.popleft()
                if isinstance(task, JobResult):
                    return task
                result = JobResult(item.name, *cluster.outcome(task))
                if store:
                    store.keep(item, result)
                return result

            for item in items:
                known = JobResult(item.name, None, item.error) if item.error else None
                known = known or (store and store.recall(item))
                pending.append((item, known or cluster.submit(item.arrays)))
                if len(pending) > TASKS_FOR_A_THREAD * cluster.threads:
                    yield oldest()
            while pending:
                yield oldest()

    return (result for result in counted("Running", results(), total))
