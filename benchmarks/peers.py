"""The runtimes that Clave is compared with. Each gives a function to time, and its outputs."""

import ctypes
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from model_kinds import Exported, Inputs, RealModel

Peer = tuple[Callable[[], object], list[np.ndarray]]


def onnxruntime_session(path: Path) -> Any:
    """On all the cores that this process may use."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = len(os.sched_getaffinity(0)), 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def onnxruntime(model: RealModel, inputs: Inputs) -> Peer:
    """With NumPy arrays in and out."""
    session = onnxruntime_session(model.path())
    return lambda: session.run(None, inputs), session.run(None, inputs)


def openvino(model: RealModel, inputs: Inputs) -> Peer:
    """Likewise, held to float32."""
    sys.modules["openvino_telemetry"] = None  # so that importing it reports nothing
    import openvino

    core = openvino.Core()
    network = core.read_model(model.path())
    network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs), list(request.infer(inputs).values())


def pytorch(model: RealModel, inputs: Inputs, half: bool) -> Peer:
    import torch

    assert isinstance(model, Exported)
    arrays = [torch.from_numpy(array).cuda() for array in inputs.values()]
    return pytorch_module(model.module(), arrays, half)


def pytorch_module(module: Any, arrays: list[Any], half: bool, compiled: bool = True) -> Peer:
    """`torch.compile` with freezing, in a CUDA graph, with TF32 off and inputs on the device."""
    import torch
    import torch._inductor.config

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = torch._inductor.config.freezing = True
    dtype, last = torch.float16 if half else torch.float32, torch.channels_last
    module = module.cuda().to(dtype, memory_format=last)
    module = torch.compile(module, dynamic=False) if compiled else module
    arrays = [x.to(dtype) if x.is_floating_point() else x for x in arrays]
    arrays = [x.to(memory_format=last) if x.ndim == 4 else x for x in arrays]
    graph, output = captured(lambda: module(*arrays))

    def run() -> None:
        graph.replay()
        torch.cuda.synchronize()

    run()
    run.keeps_alive = module, arrays, output
    return run, [output.float().cpu().numpy()]


def captured(work: Callable[[], Any]) -> tuple[Any, Any]:
    """A CUDA graph of PyTorch's work, and the tensor that a replay fills."""
    import torch

    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        for _ in range(3):
            work()
        with torch.cuda.graph(graph):
            return graph, work()


def tinygrad(model: RealModel, inputs: Inputs) -> Peer:
    """Its OpenCL back end, untuned, with its JIT and inputs on the device."""
    os.environ["DEV"] = "CL"
    from tinygrad import Device, Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner
    from tinygrad.runtime.autogen import opencl
    from tinygrad.runtime.ops_cl import CLDevice

    from clave.runtime.devices import choose_device

    # It would take the first platform, which may be a CPU's.
    CLDevice.device_ids = [ctypes.cast(choose_device().handle.int_ptr, opencl.cl_device_id)]
    runner = OnnxRunner(model.path())
    tensors = {name: Tensor(array).realize() for name, array in inputs.items()}
    jitted = TinyJit(lambda **given: [y.realize() for y in runner(given).values()])

    def run() -> list[Any]:
        outputs = jitted(**tensors)
        Device[Device.DEFAULT].synchronize()
        return outputs

    run(), run()
    return run, [output.numpy() for output in run()]
