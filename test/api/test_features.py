"""Probing a device, and falling back on simpler kernels."""

import dataclasses

import numpy as np
import pytest
from onnx_models import small_network

import clave
from clave.api import compiling, features
from clave.runtime.devices import Device, choose_device, list_devices
from clave.support.device import NAMED_DEVICES

MODEL, INPUTS = small_network(batch=2)
has_no_gpu = all(device.kind != "gpu" for device in list_devices())


@pytest.mark.gpu
@pytest.mark.kernel
@pytest.mark.skipif(has_no_gpu, reason="needs a GPU")
def test_a_gpu_has_the_features_of_its_family():
    gpu = choose_device("gpu")
    assert features.described(gpu).features == gpu.likely_features
    assert not clave.parse_onnx(MODEL).compile("gpu", portable=True).manifest.features


def test_a_feature_that_does_not_build_is_left_out(monkeypatch):
    monkeypatch.setattr(Device, "likely_features", ("ptx", "shuffle"))
    assert not features.described(Device(choose_device("cpu").handle)).features


def test_a_model_that_does_not_build_gets_portable_kernels(monkeypatch):
    hopeful = dataclasses.replace(NAMED_DEVICES["a100"], local_memory=32768)
    monkeypatch.setattr(compiling, "described", lambda device: hopeful)
    monkeypatch.setattr(Device, "likely_features", hopeful.features)
    program = clave.parse_onnx(MODEL)
    with pytest.warns(UserWarning, match="using simpler kernels"):
        actual = program.compile("cpu").run(INPUTS)["y"]
    np.testing.assert_allclose(actual, program.compile("ref").run(INPUTS)["y"], atol=1e-5)
