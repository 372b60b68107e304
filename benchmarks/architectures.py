"""Today's architectures, from their libraries' own code, with seeded weights.

They take turns at PyTorch's two exporters, and at being exported in float16 or converted to it.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from model_kinds import Inputs

Depth = Callable[[int], int]
"""From a network's number of layers to the number that is wanted."""


@dataclass(frozen=True)
class Architecture:
    name: str
    network: Callable[[Depth], Any]
    inputs: Callable[[], Inputs]
    dynamo: bool = False
    exported_as_half: bool = False

    def module(self, device: str = "cpu", shallow: bool = False) -> Any:
        """A module from the inputs, in order, to the network's first output."""
        import torch

        torch.manual_seed(0)
        with torch.device(device):
            network = self.network(partial(min, 2) if shallow else int)
        names = list(self.inputs())

        class FirstOutput(torch.nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.network = network

            def forward(self, *arrays: Any) -> Any:
                output = self.network(**dict(zip(names, arrays)))
                return output if isinstance(output, torch.Tensor) else output[0]

        module = FirstOutput().to(device).eval()
        with torch.no_grad():  # biases of 0 and scales of 1 would be optimised away
            for vector in (x for x in module.parameters() if x.ndim == 1):
                vector += 0.02 * torch.randn_like(vector)
        _calibrate_batch_norms(module, self.tensors(device, torch.float32))
        return module.half() if self.exported_as_half else module

    def tensors(self, device: str, dtype: Any) -> list[Any]:
        import torch

        arrays = (torch.from_numpy(array).to(device) for array in self.inputs().values())
        return [x.to(dtype) if x.is_floating_point() else x for x in arrays]

    def export(self, module: Any, path: Path) -> None:
        import torch

        like = next(module.parameters())
        options = {"verbose": False} if self.dynamo else {"opset_version": 17}
        # The older exporter cannot share key heads, so the library has to repeat them itself.
        sharing = "transformers.integrations.sdpa_attention.use_gqa_in_sdpa"
        repeating = nullcontext() if self.dynamo else mock.patch(sharing, return_value=False)
        with torch.no_grad(), repeating:
            torch.onnx.export(
                module,
                tuple(self.tensors(like.device, like.dtype)),
                str(path),
                input_names=list(self.inputs()),
                output_names=["output"],
                dynamo=self.dynamo,
                **options,
            )


def _calibrate_batch_norms(module: Any, inputs: list[Any]) -> None:
    """So that activations keep their size."""
    import torch

    if norms := [m for m in module.modules() if isinstance(m, torch.nn.BatchNorm2d)]:
        for norm in norms:
            norm.weight.data.fill_(1)
            norm.train().momentum = 1.0
        with torch.no_grad():
            module(*(x[:2] for x in inputs))
        module.eval()


def transformer(kind: str, layers: int, field: str = "num_hidden_layers", **settings: Any) -> Any:
    def network(depth: Depth) -> Any:
        import transformers

        model = getattr(transformers, kind)
        return model(model.config_class(**{field: depth(layers)}, **settings))

    return network


def staged(kind: str, depths: tuple[int, ...], **settings: Any) -> Any:
    def network(depth: Depth) -> Any:
        import transformers

        model = getattr(transformers, kind)
        return model(model.config_class(depths=list(map(depth, depths)), **settings))

    return network


def decoder(kind: str, layers: int, width: int, heads: tuple[int, int], inner: int, **more: Any):
    sizes = {"hidden_size": width, "intermediate_size": inner, "vocab_size": 1024}
    sizes |= {"num_attention_heads": heads[0], "num_key_value_heads": heads[1]}
    return transformer(kind, layers, pad_token_id=0, **sizes, **more)


def whisper_encoder(depth: Depth) -> Any:
    from transformers.models.whisper import modeling_whisper as whisper

    sizes = {"d_model": 768, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
    return whisper.WhisperEncoder(whisper.WhisperConfig(encoder_layers=depth(12), **sizes))


def detr(depth: Depth) -> Any:
    import transformers

    stages = list(map(depth, (3, 4, 6, 3)))
    backbone = transformers.ResNetConfig(depths=stages, out_features=["stage4"])
    layers = {"encoder_layers": depth(6), "decoder_layers": depth(6)}
    return transformers.DetrForObjectDetection(
        transformers.DetrConfig(backbone_config=backbone, **layers)
    )


def efficientnet(depth: Depth) -> Any:
    import torch
    import transformers

    repeats = list(map(depth, (1, 2, 2, 3, 3, 4, 1)))
    sizes = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}
    model = transformers.EfficientNetModel(
        transformers.EfficientNetConfig(num_block_repeats=repeats, **sizes)
    )
    return model.apply(lambda m: isinstance(m, torch.nn.Conv2d) and m.reset_parameters())


def unet(depth: Depth) -> Any:
    """Stable Diffusion 1.5's first three levels, whose heads have depths of 40, 80 and 160."""
    import diffusers

    return diffusers.UNet2DConditionModel(
        block_out_channels=(320, 640, 1280),
        down_block_types=("CrossAttnDownBlock2D",) * 2 + ("DownBlock2D",),
        up_block_types=("UpBlock2D",) + ("CrossAttnUpBlock2D",) * 2,
        layers_per_block=1,
        cross_attention_dim=768,
    )


def vae_decoder(depth: Depth) -> Any:
    from diffusers.models.autoencoders.vae import Decoder

    blocks = {"block_out_channels": (128, 256, 512, 512), "layers_per_block": depth(3) - 1}
    return Decoder(4, 3, ("UpDecoderBlock2D",) * 4, **blocks)


def dit(depth: Depth) -> Any:
    import diffusers

    return diffusers.DiTTransformer2DModel(num_layers=depth(8), sample_size=64)


def sd3(depth: Depth) -> Any:
    import diffusers

    return diffusers.SD3Transformer2DModel(sample_size=64, num_layers=depth(6))


def pegasus(depth: Depth) -> Any:
    import transformers

    sizes = {"encoder_layers": depth(6), "decoder_layers": depth(6), "vocab_size": 1024}
    return transformers.PegasusModel(transformers.PegasusConfig(use_cache=False, **sizes))


def dpt(depth: Depth) -> Any:
    import transformers

    layers = 2 * depth(6)
    taken = [layers * quarter // 4 - 1 for quarter in (1, 2, 3, 4)]
    config = transformers.DPTConfig(num_hidden_layers=layers, backbone_out_indices=taken)
    return transformers.DPTForDepthEstimation(config)


def normal(**shapes: tuple[int, ...]) -> Callable[[], Inputs]:
    def inputs() -> Inputs:
        random = np.random.default_rng(0)
        return {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    return inputs


def images(batch: int, size: int = 224) -> Callable[[], Inputs]:
    return normal(pixel_values=(batch, 3, size, size))


def tokens(batch: int, length: int, padded: bool = True) -> Callable[[], Inputs]:
    """With a mask, each text is a little shorter than the one before."""

    def inputs() -> Inputs:
        ids = {"input_ids": np.random.default_rng(0).integers(3, 1000, (batch, length))}
        mask = np.arange(length) < length - 11 * np.arange(batch)[:, None]
        return ids | ({"attention_mask": mask.astype(np.int64)} if padded else {})

    return inputs


def unet_inputs() -> Inputs:
    floats = normal(sample=(2, 4, 64, 64), encoder_hidden_states=(2, 77, 768))()
    return floats | {"timestep": np.array([500, 500])}


def dit_inputs() -> Inputs:
    conditions = {"timestep": np.full(4, 500), "class_labels": np.arange(4)}
    return normal(hidden_states=(4, 4, 64, 64))() | conditions


def sd3_inputs() -> Inputs:
    text = {"encoder_hidden_states": (2, 154, 4096), "pooled_projections": (2, 2048)}
    return normal(hidden_states=(2, 16, 64, 64), **text)() | {"timestep": np.array([500, 500])}


def pegasus_inputs() -> Inputs:
    return tokens(8, 512)() | {"decoder_input_ids": tokens(8, 128)()["input_ids"]}


BASE = {"hidden_size": 768, "num_attention_heads": 12, "intermediate_size": 3072}
T5_BASE = {"d_model": 768, "num_heads": 12, "d_ff": 2048, "feed_forward_proj": "gated-gelu"}
NO_SPECIAL_TOKENS = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}

ARCHITECTURES = {
    each.name: each
    for each in [
        Architecture(
            "llama",
            decoder("LlamaModel", 8, 2048, (32, 8), 8192),
            tokens(1, 1024, padded=False),
            exported_as_half=True,
        ),
        Architecture(
            "qwen3",
            decoder("Qwen3Model", 8, 1024, (16, 8), 3072, use_cache=False),
            tokens(2, 2048),
            dynamo=True,
        ),
        Architecture(
            "gemma3",
            decoder("Gemma3TextModel", 6, 1152, (4, 1), 6912, sliding_window=512, use_cache=False),
            tokens(1, 4096, padded=False),
            dynamo=True,
            exported_as_half=True,
        ),
        Architecture(
            "gpt2", transformer("GPT2Model", 12, use_cache=False, vocab_size=1024), tokens(8, 512)
        ),
        Architecture(
            "modernbert",
            transformer("ModernBertModel", 9, vocab_size=1024, **NO_SPECIAL_TOKENS),
            tokens(4, 1024),
            dynamo=True,
        ),
        Architecture(
            "t5", transformer("T5EncoderModel", 12, vocab_size=1024, **T5_BASE), tokens(8, 512)
        ),
        Architecture("whisper", whisper_encoder, normal(input_features=(1, 80, 3000))),
        Architecture(
            "conformer",
            transformer("Wav2Vec2ConformerModel", 6, **BASE),
            normal(input_values=(4, 160_000)),
        ),
        Architecture("unet", unet, unet_inputs, exported_as_half=True),
        Architecture("vae", vae_decoder, normal(sample=(1, 4, 64, 64))),
        Architecture("dit", dit, dit_inputs, dynamo=True),
        Architecture(
            "vit", transformer("ViTModel", 12), images(32), dynamo=True, exported_as_half=True
        ),
        Architecture("swin", staged("SwinModel", (2, 2, 6, 2)), images(32)),
        Architecture("convnext", staged("ConvNextModel", (3, 3, 9, 3)), images(32), dynamo=True),
        Architecture("efficientnet", efficientnet, images(32)),
        Architecture(
            "segformer", staged("SegformerForSemanticSegmentation", (2, 2, 2, 2)), images(8, 512)
        ),
        Architecture("detr", detr, images(4, 800)),
        Architecture("phi", decoder("PhiModel", 6, 2560, (32, 32), 10240), tokens(2, 1024)),
        Architecture("pegasus", pegasus, pegasus_inputs, dynamo=True),
        Architecture("sd3", sd3, sd3_inputs, dynamo=True, exported_as_half=True),
        Architecture("dpt", dpt, images(4, 384)),
    ]
}
