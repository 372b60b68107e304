"""The pretrained models that Clave is checked and timed on, fetched or exported into a cache."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

FOLDER = Path(os.environ.get("CLAVE_MODELS_DIR") or platformdirs.user_cache_path("clave-models"))
TOKENS = 128


@dataclass(frozen=True)
class RealModel:
    name: str
    create: Callable[[Path], None]
    inputs: Callable[[int], dict[str, np.ndarray]]
    """Seeded inputs, for a batch size."""

    def path(self) -> Path:
        path = FOLDER / f"{self.name}.onnx"
        if not path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            self.create(partial)
            partial.replace(path)
        return path


def images(batch: int) -> dict[str, np.ndarray]:
    shape = (batch, 3, 224, 224)
    return {"pixel_values": np.random.default_rng(0).standard_normal(shape, np.float32)}


def sentences(batch: int) -> dict[str, np.ndarray]:
    shape = (batch, TOKENS)
    mask = np.ones(shape, np.int64)
    mask[:, -11:] = 0
    return {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, shape),
        "attention_mask": mask,
        "token_type_ids": np.zeros(shape, np.int64),
    }


def export(network, inputs: dict[str, np.ndarray], path: Path, dynamo: bool = False) -> None:
    """Exports the first output of a transformers model, with an open batch size."""
    import torch

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = network

        def forward(self, *arrays):
            return self.network(**dict(zip(inputs, arrays)))[0]

    if dynamo:
        options = {"dynamic_shapes": (tuple({0: "batch"} for _ in inputs),), "external_data": False}
    else:
        # Constant folding would merge the batch norms, which is Clave's job.
        axes = {name: {0: "batch"} for name in [*inputs, "output"]}
        options = {"dynamic_axes": axes, "do_constant_folding": False, "opset_version": 17}
    torch.onnx.export(
        FirstOutput().eval(),
        tuple(map(torch.from_numpy, inputs.values())),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamo=dynamo,
        **options,
    )


def resnet50(path: Path) -> None:
    from transformers import ResNetForImageClassification

    export(ResNetForImageClassification.from_pretrained("microsoft/resnet-50"), images(2), path)


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    path.write_bytes(
        Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes()
    )


def bert(path: Path, dynamo: bool = False) -> None:
    from transformers import BertModel

    export(BertModel.from_pretrained("google-bert/bert-base-uncased"), sentences(2), path, dynamo)


MODELS = {
    model.name: model
    for model in [
        RealModel("resnet50", resnet50, images),
        RealModel("minilm", minilm, sentences),
        RealModel("bert", bert, sentences),
        RealModel("bert-dynamo", lambda path: bert(path, dynamo=True), sentences),
    ]
}
