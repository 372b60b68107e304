"""Dask's side of a job: a local cluster or someone's own, with the program on each worker."""

import logging
import os
import uuid
from collections.abc import Generator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from ...support.dtypes import Array
from ...support.errors import DeviceError
from .shipping import Outcome, Runner, Shipment

distributed: Any = import_module("distributed")

CONNECT_SECONDS = 15
LOOPBACK = "127.0.0.1"


class _Plugin(distributed.WorkerPlugin):
    """The scheduler also gives it to workers that start later."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner


class Cluster:
    """It starts with the first task, so a job that is finished already needs none."""

    def __init__(
        self, stack: ExitStack, shipment: Shipment, scheduler: str | None, workers: int | None
    ) -> None:
        self._stack, self._shipment = stack, shipment
        self._scheduler, self._workers = scheduler, workers
        self._name = f"clave-{uuid.uuid4().hex}"
        self.threads = 1

    def submit(self, arrays: dict[str, Array]) -> Any:
        # Wrapped, or Dask would search the inputs' names for those of its tasks.
        return self._client.submit(
            partial(_run, self._name, arrays), key=f"clave-{uuid.uuid4().hex}"
        )

    def outcome(self, task: Any) -> Outcome:
        try:
            return task.result()
        except distributed.KilledWorker:
            return None, "each worker that took this input died"
        except CancelledError as error:
            raise DeviceError(f"the cluster has dropped the job: {error}") from None

    @cached_property
    def _client(self) -> Any:
        devices = [] if self._scheduler else _local_devices(self._shipment)
        where = self._scheduler or self._stack.enter_context(
            distributed.LocalCluster(
                n_workers=self._workers or len(devices) or 1,
                threads_per_worker=1,
                memory_limit=0,
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",
                worker_dashboard_address=None,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = distributed.Client(where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DeviceError(f"cannot reach a Dask scheduler at {where}: {error}") from None
        self._stack.enter_context(client)
        client.register_plugin(_Plugin(Runner(self._shipment, devices)), name=self._name)
        self._stack.callback(self._unregister, client)
        self.threads = max(sum(client.nthreads().values()), 1)
        return client

    def _unregister(self, client: Any) -> None:
        with suppress(OSError, ValueError):
            client.unregister_worker_plugin(self._name)


@contextmanager
def connected(shipment: Shipment, scheduler: str | None, workers: int | None) -> Generator[Cluster]:
    with ExitStack() as stack:
        yield Cluster(stack, shipment, scheduler, workers)


def _run(plugin: str, arrays: dict[str, Array]) -> Outcome:
    worker = distributed.get_worker()
    return worker.plugins[plugin].runner.run(worker.name, arrays)


def _local_devices(shipment: Shipment) -> list[int]:
    """Each GPU, and the CPU once, however many drivers list it. `CLAVE_DEVICE` narrows them."""
    if shipment.target == "ref" or shipment.is_reference:
        return []
    from ...runtime.devices import choose_device, list_devices

    devices, kind = list_devices(), None if shipment.target == "auto" else shipment.target
    first = choose_device(kind, None, shipment.compiled_for)
    if os.environ.get("CLAVE_DEVICE", "").strip():
        return [devices.index(first)]
    if shipment.compiled_for is not None:
        return [n for n, device in enumerate(devices) if str(device) == str(first)]
    gpus, cpus = (
        [n for n, d in enumerate(devices) if d.kind == own and kind in (None, own)]
        for own in ("gpu", "cpu")
    )
    return gpus + cpus[:1]
