"""The real models that Clave is checked and timed on, fetched or exported into a cache.

With `CLAVE_SEEDED_MODELS=1`, the exported ones get seeded weights and need no download.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

FOLDER = Path(os.environ.get("CLAVE_MODELS_DIR") or platformdirs.user_cache_path("clave-models"))
SEEDED = bool(os.environ.get("CLAVE_SEEDED_MODELS"))
TOKENS = 128

Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class RealModel:
    name: str
    inputs: Callable[[int], Inputs]
    """Seeded inputs, for a batch size."""
    tolerance: float = 1e-4
    """Of the largest output, against onnxruntime."""

    def create(self, path: Path) -> None:
        raise NotImplementedError

    def path(self) -> Path:
        path = FOLDER / f"{self.name}{'-seeded' * SEEDED}.onnx"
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


@dataclass(frozen=True, kw_only=True)
class Exported(RealModel):
    network: Callable[[], Any]
    dynamo: bool = False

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

        inputs = self.inputs(2)
        if self.dynamo:
            shapes = (tuple({0: "batch"} for _ in inputs),)
            options = {"dynamic_shapes": shapes, "external_data": False, "verbose": False}
        else:
            # Constant folding would merge the batch norms, which is Clave's job.
            axes = {name: {0: "batch"} for name in [*inputs, "output"]}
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


def pretrained(architecture: str, repository: str, **settings: Any) -> Any:
    import transformers

    kind = getattr(transformers, architecture)
    if SEEDED:
        return kind(kind.config_class(**settings))
    return kind.from_pretrained(repository, **settings)


def images(batch: int) -> Inputs:
    shape = (batch, 3, 224, 224)
    return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


def sentences(batch: int, tokens: int = TOKENS) -> Inputs:
    shape = (batch, tokens)
    mask = np.ones(shape, np.int64)
    mask[:, tokens - tokens // 11 :] = 0
    return {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, shape),
        "attention_mask": mask,
        "token_type_ids": np.zeros(shape, np.int64),
    }


resnet50 = partial(
    pretrained, "ResNetForImageClassification", "microsoft/resnet-50", num_labels=1000
)
bert = partial(pretrained, "BertModel", "google-bert/bert-base-uncased")

MODELS: dict[str, RealModel] = {
    model.name: model
    for model in [
        Exported("resnet50", images, network=resnet50),
        Published(
            "minilm", sentences, repository="Xenova/all-MiniLM-L6-v2", file="onnx/model.onnx"
        ),
        Exported("bert", sentences, network=bert),
        Exported("bert-dynamo", sentences, network=bert, dynamo=True),
    ]
}
