"""Runs an ONNX model with each dimension of each input open, under a name of its own."""

import copy
from functools import partial

from onnx import numpy_helper

import clave
from clave.api.loading import open_model
from clave.frontends.converting import ImportOptions
from clave.frontends.model_builder import ModelBuilder, UndecidedError, cone
from clave.frontends.pieces import import_open


def run_open(model, feed, target, optimize=True):
    """The results, and the cautions about sizes that Clave has narrowed or fixed."""
    piece = opened(model, feed)
    results = clave.Program(piece.module).compile(target, optimize).run(feed)

    def gathered(names):
        return [results[n] for n in names] if isinstance(names, list) else results.get(names)

    return list(map(gathered, piece.outputs.values())), piece.cautions


def opened(model, feed):
    """The shapes in `feed` are the typical ones."""
    model = copy.deepcopy(model)
    for info in model.graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"{info.name}_{axis}"
    options = ImportOptions(open_sizes={}, typical_shapes={n: x.shape for n, x in feed.items()})
    return import_open(partial(open_model(model).build, options))


def with_constants(model, feed):
    """As an exporter would write it: the inputs that are axes, shapes or counts are stored."""
    model, feed = copy.deepcopy(model), dict(feed)
    while names := _settings(model, feed):
        model.graph.initializer.extend(numpy_helper.from_array(feed.pop(n), n) for n in names)
        kept = [info for info in model.graph.input if info.name not in names]
        model.graph.ClearField("input")
        model.graph.input.extend(kept)
    return model, feed


def _settings(model, feed):
    builder, shapes = ModelBuilder(), {name: x.shape for name, x in feed.items()}
    try:
        open_model(model).build(ImportOptions(input_shapes=shapes), builder)
    except UndecidedError as stop:
        names = [builder.names[x] for x in cone([stop.value], ()) if x in builder.names]
        return [name for name in names if feed[name].ndim <= 1] * (len(names) < len(feed))
    return []
