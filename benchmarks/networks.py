"""The networks that are exported. Those without published weights get seeded, lively ones."""

from typing import Any

import numpy as np
from model_kinds import SEEDED


def pretrained(architecture: str, repository: str, **settings: Any) -> Any:
    import transformers

    kind = getattr(transformers, architecture)
    return (
        seeded(architecture, **settings) if SEEDED else kind.from_pretrained(repository, **settings)
    )


def seeded(architecture: str, **settings: Any) -> Any:
    """With batch norms that have seen an image, so that activations keep their size."""
    import torch
    import transformers

    kind = getattr(transformers, architecture)
    network = kind(kind.config_class(**settings))
    if norms := [m for m in network.modules() if isinstance(m, torch.nn.BatchNorm2d)]:
        for norm in norms:
            norm.momentum = 1.0
        with torch.no_grad():
            network.train()(torch.randn(2, 3, 224, 224))
    return network


def detr() -> Any:
    import transformers

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    return seeded("DetrForObjectDetection", backbone_config=backbone)


def bidirectional_lstm() -> Any:
    import torch

    return torch.nn.LSTM(64, 128, num_layers=2, bidirectional=True, batch_first=True)


def keras_application(name: str, size: int) -> Any:
    import keras

    network = getattr(keras.applications, name)(weights=None, classifier_activation=None)
    random = np.random.default_rng(0)
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(random.uniform(-0.2, 0.2, layer.beta.shape))
    network(random.standard_normal((2, size, size, 3), np.float32), training=True)
    return network


def tensorflow_bert(layers: int = 12, width: int = 768, heads: int = 12) -> Any:
    """BERT-base with the ops of its first release: rows of tokens, and norms from moments."""
    import tensorflow as tf

    def weights(*shape: int, mean: float = 0) -> Any:
        return tf.Variable(tf.random.normal(shape, mean, 0.04))

    def dense(inputs: int, outputs: int) -> Any:
        matrix, bias = weights(inputs, outputs), weights(outputs)
        return lambda x: tf.nn.bias_add(x @ matrix, bias)

    def layer_norm() -> Any:
        scale, shift = weights(width, mean=1), weights(width)
        return lambda x: tf.nn.batch_normalization(
            x, *tf.nn.moments(x, [1], keepdims=True), shift, scale, 1e-12
        )

    def layer() -> Any:
        *projections, mix = (dense(width, width) for _ in range(4))
        widen, narrow = dense(width, 4 * width), dense(4 * width, width)
        first, second = layer_norm(), layer_norm()

        def apply(x: Any, bias: Any) -> Any:
            shape = [-1, bias.shape[-1], heads, width // heads]
            q, k, v = (tf.transpose(tf.reshape(p(x), shape), [0, 2, 1, 3]) for p in projections)
            scores = tf.matmul(q, k, transpose_b=True) * (width // heads) ** -0.5 + bias
            context = tf.transpose(tf.nn.softmax(scores) @ v, [0, 2, 1, 3])
            x = first(x + mix(tf.reshape(context, [-1, width])))
            return second(x + narrow(tf.nn.gelu(widen(x))))

        return apply

    words, places, kinds = weights(30522, width), weights(512, width), weights(2, width)
    stack, norm = [layer() for _ in range(layers)], layer_norm()

    def network(tokens: Any, mask: Any, segments: Any) -> Any:
        x = tf.gather(words, tokens) + tf.one_hot(segments, 2) @ kinds + places[: tokens.shape[1]]
        x = norm(tf.reshape(x, [-1, width]))
        for apply in stack:
            x = apply(x, (1 - tf.cast(mask[:, None, None], tf.float32)) * -10000)
        return x

    return network
