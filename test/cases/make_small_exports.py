"""Writes the small PyTorch exports in `exports/`. It needs the `bench` extra."""

from pathlib import Path

import torch
import transformers

FOLDER = Path(__file__).parent / "exports"
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}


class FirstOutput(torch.nn.Module):
    def __init__(self, network, names):
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *arrays):
        return self.network(**dict(zip(self.names, arrays)))[0]


class Tagger(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(50, 32)
        self.lstm = torch.nn.LSTM(32, 16, num_layers=2, bidirectional=True, batch_first=True)
        self.head = torch.nn.Linear(32, 10)

    def forward(self, input_ids):
        return [self.head(self.lstm(self.embedding(input_ids))[0])]


class ConvNet(torch.nn.Module):
    """It has most of the layers that a quantiser has an operator for."""

    def __init__(self):
        super().__init__()
        self.stem, self.block = torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.Conv2d(8, 8, 1)
        self.hidden, self.head = torch.nn.Linear(16, 32), torch.nn.Linear(32, 10)

    def forward(self, pixel_values):
        layers = torch.nn.functional
        x = layers.max_pool2d(self.stem(pixel_values).relu(), 2)
        y = layers.leaky_relu(self.block(x) + x, 0.1)
        x = layers.avg_pool2d(torch.cat([y * x.sigmoid(), x], 1), 3, 2, ceil_mode=True)
        x = layers.adaptive_avg_pool2d(x, 1).flatten(1)
        return [self.head(self.hidden(x).relu())]


def divided_attention(module, query, key, value, mask, **_):
    """As transformers 4 spells it. onnxruntime fuses no other form that has no mask."""
    weights = (query @ key.transpose(2, 3) / (1 / module.scaling)).softmax(-1)
    return (weights @ value).transpose(1, 2), weights


def export(name, network, inputs, axes):
    for parameter in network.parameters():  # so that no bias is zero, and no scale is one
        parameter.data += torch.randn_like(parameter) * 0.15
    path = FOLDER / f"{name}.onnx"
    torch.onnx.export(
        FirstOutput(network, list(inputs)).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes=dict.fromkeys([*inputs, "output"], axes),
        opset_version=17,
        dynamo=False,
    )


def main():
    FOLDER.mkdir(exist_ok=True)
    torch.manual_seed(0)
    ids = torch.ones(2, 7, dtype=torch.int64)
    bert = transformers.BertConfig(
        vocab_size=50, max_position_embeddings=16, attn_implementation="eager", **SIZES
    )
    sentences = {"input_ids": ids, "attention_mask": ids.tril(3), "token_type_ids": ids * 0}
    export("bert", transformers.BertModel(bert, False), sentences, {0: "batch", 1: "tokens"})
    transformers.AttentionInterface.register("divided", divided_attention)
    vit = transformers.ViTConfig(
        image_size=12, patch_size=4, num_labels=10, attn_implementation="divided", **SIZES
    )
    images = {"pixel_values": torch.zeros(2, 3, 12, 12)}
    export("vit", transformers.ViTForImageClassification(vit), images, {0: "batch"})
    export("convnet", ConvNet(), images, {0: "batch"})
    export("lstm", Tagger(), {"input_ids": ids}, {0: "batch", 1: "tokens"})


if __name__ == "__main__":
    main()
