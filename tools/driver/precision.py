"""The flags that make a model's numbers cheaper."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from ...api import quantizing
from ...api.int8 import quantize_int8, rank_int8_layers
from ...api.program import Program
from ...support.errors import InputError
from .calibration import calibration_batches


def quantizer(arguments: Namespace) -> Callable[[Program], Program]:
    chosen = {"ops": arguments.quantize_ops, "keep": arguments.keep_float32}
    if arguments.precision == "int8":
        return partial(_in_int8, arguments=arguments, **chosen)
    if arguments.precision == "int4":
        if arguments.quantize_ops:
            raise InputError("--int4 packs only dots and embeddings, and takes no --quantize-ops")
        return partial(quantizing.quantize_int4, keep=arguments.keep_float32)
    return partial(getattr(quantizing, f"quantize_{arguments.precision}"), **chosen)


def _in_int8(program: Program, arguments: Namespace, **options: Any) -> Program:
    method = arguments.calibration_method or (arguments.percentile and "percentile")
    given = {"method": method, "percentile": arguments.percentile}
    options |= {name: value for name, value in given.items() if value is not None}
    options |= {"target": arguments.target, "device": arguments.device}
    options["dynamic_dots"] = not arguments.static_dots
    paths = arguments.calibration
    data = partial(calibration_batches, paths, program.inputs) if paths else lambda: None
    if arguments.int8_report:
        report = partial(print, file=sys.stderr)
        report(f"{'Error':<10}{'Kind':<8}Nodes")
        for layer in rank_int8_layers(program, data(), **options):
            report(f"{layer.error:<10.2e}{layer.kind:<8}{', '.join(map(repr, layer.nodes))}")
    return quantize_int8(program, data(), min_similarity=arguments.min_similarity, **options)
