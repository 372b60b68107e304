"""How real models are fetched or exported into a cache.

With `CLAVE_SEEDED_MODELS=1`, the exported ones get seeded weights and need no download.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

FOLDER = Path(os.environ.get("CLAVE_MODELS_DIR") or platformdirs.user_cache_path("clave-models"))
SEEDED = bool(os.environ.get("CLAVE_SEEDED_MODELS"))

Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class RealModel:
    name: str
    inputs: Callable[[int], Inputs]
    """Seeded inputs, for a batch size."""
    tolerance: float = 1e-4
    """Of the largest output, against onnxruntime or TensorFlow."""
    suffix: str = ".onnx"

    def create(self, path: Path) -> None:
        raise NotImplementedError

    def program(self, inputs: Inputs) -> Any:
        import clave

        parse = clave.parse_onnx if self.suffix == ".onnx" else clave.parse_tf
        return parse(self.path(), input_shapes={name: x.shape for name, x in inputs.items()})

    def path(self) -> Path:
        path = FOLDER / f"{self.name}{'-seeded' * SEEDED}{self.suffix}"
        if not path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            self.create(unfinished := path.with_suffix(".partial"))
            unfinished.replace(path)
        return path


@dataclass(frozen=True, kw_only=True)
class Published(RealModel):
    repository: str
    file: str

    def create(self, path: Path) -> None:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(self.repository, self.file), path)


class BuiltIn(RealModel):
    def create(self, path: Path) -> None:
        from clave.frontends.builtin import generate

        path.write_bytes(generate(self.name).SerializeToString())


@dataclass(frozen=True, kw_only=True)
class Exported(RealModel):
    network: Callable[[], Any]
    dynamo: bool = False
    open_axes: tuple[tuple[int, str], ...] = ()
    """Of every input, beside the batch."""

    def module(self) -> Any:
        """A PyTorch module from the inputs, in order, to the network's first output."""
        import torch

        torch.manual_seed(0)
        names, network = list(self.inputs(1)), self.network()

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = network

            def forward(self, *arrays: Any) -> Any:
                return self.network(**dict(zip(names, arrays)))[0]

        return FirstOutput().eval()

    def create(self, path: Path) -> None:
        import torch

        inputs, named = self.inputs(2), {0: "batch", **dict(self.open_axes)}
        if self.dynamo:
            shapes = (tuple(named for _ in inputs),)
            options = {"dynamic_shapes": shapes, "external_data": False, "verbose": False}
        else:
            # Constant folding would merge the batch norms, which is Clave's job.
            axes = dict.fromkeys(inputs, named) | {"output": {0: "batch"}}
            options = {"dynamic_axes": axes, "do_constant_folding": False, "opset_version": 17}
        torch.onnx.export(
            self.module(),
            tuple(map(torch.from_numpy, inputs.values())),
            path,
            input_names=list(inputs),
            output_names=["output"],
            dynamo=self.dynamo,
            **options,
        )


@dataclass(frozen=True, kw_only=True)
class Frozen(RealModel):
    """A TensorFlow graph. What TensorFlow gives for its inputs is stored beside it."""

    network: Callable[[], Any]
    suffix: str = ".pb"

    def create(self, path: Path) -> None:
        import tensorflow as tf
        from tensorflow.python.framework.convert_to_constants import (
            convert_variables_to_constants_v2,
        )

        tf.keras.utils.set_random_seed(0)
        inputs, network = self.inputs(1), self.network()
        specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype, name) for name, x in inputs.items()]
        function = tf.function(lambda *arrays: network(*arrays)).get_concrete_function(*specs)
        graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
        np.save(path.with_suffix(".npy"), function(*map(tf.constant, inputs.values())).numpy())
        path.write_bytes(graph.SerializeToString())
