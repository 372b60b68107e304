"""The real models that Clave is checked and timed on."""

from functools import partial
from typing import Any

import numpy as np
from model_kinds import BuiltIn, Exported, Frozen, Inputs, Published, RealModel
from networks import (
    bidirectional_lstm,
    detr,
    keras_application,
    pretrained,
    seeded,
    tensorflow_bert,
)

TOKENS = 128
HEADLINE = ["resnet50", "mobilenetv2", "minilm", "bert", "vit"]


def normal(name: str, shape: tuple[int, ...], batch: int) -> Inputs:
    return {name: np.random.default_rng(0).standard_normal((batch, *shape), np.float32)}


images = partial(normal, "pixel_values", (3, 224, 224))


def sentences(batch: int, tokens: int = TOKENS) -> Inputs:
    shape = (batch, tokens)
    mask = np.ones(shape, np.int64)
    mask[:, tokens - tokens // 11 :] = 0
    return {
        "input_ids": np.random.default_rng(0).integers(1000, 30000, shape),
        "attention_mask": mask,
        "token_type_ids": np.zeros(shape, np.int64),
    }


def prompts(batch: int) -> Inputs:
    return {name: x for name, x in sentences(batch).items() if name != "token_type_ids"}


def phonemes(batch: int) -> Inputs:
    """With both noise scales at zero."""
    return {
        "input": np.random.default_rng(0).integers(3, 120, (batch, 31)),
        "input_lengths": np.full(batch, 31),
        "scales": np.array([0, 1, 0], np.float32),
    }


def from_hub(
    name: str, inputs: Any, *source: str, dynamo: bool = False, **settings: Any
) -> RealModel:
    network = partial(pretrained, *source, **settings)
    return Exported(name + "-dynamo" * dynamo, inputs, network=network, dynamo=dynamo)


def from_keras(name: str, size: int) -> RealModel:
    network = partial(keras_application, name, size)
    return Frozen(
        f"keras-{name.lower()}", partial(normal, "x", (size, size, 3)), 1e-3, network=network
    )


TRANSFORMERS = {
    "bert": (sentences, "BertModel", "google-bert/bert-base-uncased"),
    "vit": (images, "ViTForImageClassification", "google/vit-base-patch16-224"),
    "distilgpt2": (prompts, "GPT2LMHeadModel", "distilbert/distilgpt2"),
}
CLASSIFIERS = {
    "convnext": "ConvNext",
    "swin": "Swin",
    "regnet": "RegNet",
    "mobilevit": "MobileViT",
}
SETTINGS = {"distilgpt2": {"use_cache": False}}
PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

MODELS: dict[str, RealModel] = {
    model.name: model
    for model in [
        from_hub(
            "resnet50",
            images,
            "ResNetForImageClassification",
            "microsoft/resnet-50",
            num_labels=1000,
        ),
        Published(
            "minilm", sentences, repository="Xenova/all-MiniLM-L6-v2", file="onnx/model.onnx"
        ),
        *(
            from_hub(name, *source, dynamo=dynamo, **SETTINGS.get(name, {}))
            for name, source in TRANSFORMERS.items()
            for dynamo in (False, True)
        ),
        Exported(
            "mobilenetv2",
            images,
            network=partial(seeded, "MobileNetV2ForImageClassification", num_labels=1000),
        ),
        *(
            Exported(name, images, network=partial(seeded, f"{kind}ForImageClassification"))
            for name, kind in CLASSIFIERS.items()
        ),
        BuiltIn("inceptionv3", partial(normal, "image", (3, 299, 299))),
        Exported("lstm", partial(normal, "input", (50, 64)), network=bidirectional_lstm),
        Published("piper", phonemes, 1e-3, repository="rhasspy/piper-voices", file=PIPER_VOICE),
        Exported("detr", images, network=detr),
        Exported("segformer", images, network=partial(seeded, "SegformerForSemanticSegmentation")),
        from_hub(
            "wav2vec2",
            partial(normal, "input_values", (16000,)),
            "Wav2Vec2ForCTC",
            "facebook/wav2vec2-base-960h",
        ),
        from_keras("ResNet50", 224),
        from_keras("MobileNetV2", 224),
        from_keras("InceptionV3", 299),
        Frozen("bert-tensorflow", sentences, network=tensorflow_bert),
    ]
}
