from types import SimpleNamespace

import pyopencl as cl
import pytest

import clave
from clave.runtime import devices, drivers


def handle(name, kind, driver):
    platform = SimpleNamespace(name=driver, version="OpenCL 3.0")
    return SimpleNamespace(name=name, type=kind, platform=platform, driver_version="1")


@pytest.fixture
def machine(monkeypatch):
    listed = [
        handle("GeForce RTX 4090", cl.device_type.GPU, "NVIDIA CUDA"),
        handle("cpu-Intel Xeon", cl.device_type.CPU, "Portable Computing Language"),
        handle("Xeon", cl.device_type.CPU, "Intel(R) OpenCL"),
    ]
    listed = [devices.Device(each) for each in listed]
    monkeypatch.setattr(devices, "list_devices", lambda: listed)
    monkeypatch.delenv("CLAVE_DEVICE", raising=False)
    return listed


@pytest.mark.parametrize(
    ("kind", "wanted", "index"),
    [(None, None, 0), ("cpu", None, 1), (None, 2, 2), (None, " INTEL ", 2), (None, "4090", 0)],
)
def test_choice(machine, kind, wanted, index):
    assert devices.choose_device(kind, wanted) is machine[index]


def test_the_environment_gives_way_to_arguments(machine, monkeypatch):
    monkeypatch.setenv("CLAVE_DEVICE", "portable")
    assert devices.choose_device() is machine[1]
    assert devices.choose_device("gpu") is machine[0]
    assert devices.choose_device(wanted="2") is machine[2]


@pytest.mark.parametrize(("kind", "wanted"), [(None, "radeon"), (None, 3), ("gpu", "xeon")])
def test_no_match_lists_what_there_is(machine, kind, wanted):
    with pytest.raises(clave.DeviceError, match="there is 0: GeForce"):
        devices.choose_device(kind, wanted)


def test_advice_fits_the_system(monkeypatch):
    release = {"ID": "ubuntu", "ID_LIKE": "debian"}
    monkeypatch.setattr(drivers.sys, "platform", "linux")
    monkeypatch.setattr(drivers.platform, "freedesktop_os_release", lambda: release)
    assert "apt install pocl-opencl-icd" in drivers.installation_advice()
