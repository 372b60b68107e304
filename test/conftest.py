import os
import re
import sys
import warnings

import onnx
import pytest
from onnx_models import small_network

from clave import DeviceError
from clave.support.device import NAMED_DEVICES
from clave.tools.driver import main

os.environ["CLAVE_STRICT"] = "1"
GPUS = [name for name, device in NAMED_DEVICES.items() if device.kind == "gpu"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Builds take most of the time, above all those of a GPU's kernels on a CPU's driver.

    So `make test` tries every schedule once, and each other kernel test with its first parameters.
    """
    seen = set()
    for item in items:
        if item.get_closest_marker("system") or item.path.name == "test_every_schedule.py":
            continue
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("like") in GPUS:
            item.add_marker("like_a_gpu")
        elif item.get_closest_marker("kernel"):
            if (test := (item.path, item.originalname)) in seen:
                item.add_marker("long")
            seen.add(test)
        if item.get_closest_marker("long") or item.get_closest_marker("like_a_gpu"):
            item.add_marker("system")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Tests leave the user's cache alone."""
    os.environ["CLAVE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI, only a missing GPU excuses a test."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Some drivers are rightly refused a program."""
    try:
        return (yield)
    except DeviceError as error:
        if re.search("uses float64|builds wrongly", str(error)):
            pytest.skip(str(error))
        raise


@pytest.fixture
def driver(monkeypatch, capfd, tmp_path):
    """Runs `clave` in this process, in a folder that holds `net.onnx`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)
    onnx.save(small_network()[0], "net.onnx")

    def run(*arguments, status=0):
        """Gives what it printed or, if it ends with a message, that."""
        monkeypatch.setattr(sys, "argv", ["clave", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        printed, code = capfd.readouterr(), stop.value.code
        assert (1 if isinstance(code, str) else code) == status, (code, printed)
        return code if isinstance(code, str) else printed.out

    return run
