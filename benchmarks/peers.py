"""The runtimes that Clave is compared with. Each gives a function to time, and its outputs."""

import os
from collections.abc import Callable

import numpy as np
from model_kinds import Exported, Inputs, RealModel

Peer = tuple[Callable[[], object], list[np.ndarray]]


def onnxruntime(model: RealModel, inputs: Inputs) -> Peer:
    """On all the cores that this process may use, with NumPy arrays in and out."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = len(os.sched_getaffinity(0)), 3
    session = onnxruntime.InferenceSession(model.path(), options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs), session.run(None, inputs)


def pytorch(model: RealModel, inputs: Inputs) -> Peer:
    """Eager, on a CUDA device that already holds the inputs, with TF32 off."""
    import torch

    assert isinstance(model, Exported)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    module = model.module().cuda()
    arrays = [torch.from_numpy(array).cuda() for array in inputs.values()]

    @torch.inference_mode()
    def run() -> torch.Tensor:
        output = module(*arrays)
        torch.cuda.synchronize()
        return output

    return run, [run().cpu().numpy()]
