"""`clave devices --check`: a report on one device, to paste into a bug."""

import platform
from importlib.metadata import version

from ...api.features import described
from ...api.verification.device_check import speeds, trials
from ...lowering.schedules import SCHEDULES
from ...runtime.devices import Device


def check_device(device: Device) -> int:
    """Each line starts before its kernels run, so that the last one names any that crash."""
    _print_setting(device)
    failures, tried = 0, set[str]()
    for trial in trials(device):
        print(f"{trial.problem:<28}{', '.join(trial.schedules):<52} ", end="", flush=True)
        fault = trial.fault(device)
        print(f"FAILED: {fault}" if fault else "ok")
        failures += fault is not None
        tried.update(trial.schedules)
    print(f"Not used on this device: {', '.join(x for x in SCHEDULES if x not in tried)}\n")
    if failures:
        print(f"Check FAILED in {failures} trials. Try --portable, and verify each model.")
        return 1
    for title, rate in speeds(device):
        print(f"{title:<40}{rate:>18}", flush=True)
    print("\nCheck passed")
    return 0


def _print_setting(device: Device) -> None:
    found = described(device)
    refused = [name for name in device.likely_features if name not in found.features]
    versions = ", ".join(f"{name} {version(name)}" for name in ("clave", "pyopencl", "xdsl"))
    limits = f"groups of {found.max_group_size}, {found.local_memory // 1024} KiB of local memory"
    print(f"Software  {versions}, Python {platform.python_version()}, {platform.platform()}")
    print(f"Device    {device}\n          {device.handle.version}")
    print(f"Limits    {found.compute_units} units, {limits}")
    print(f"Features  {', '.join(found.features) or 'none'}")
    print(f"Refused   {', '.join(refused) or 'none'}\n", flush=True)
