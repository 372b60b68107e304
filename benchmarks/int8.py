"""Checks the accuracy, the size and the speed of int8, beside onnxruntime's own quantiser."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import peers
from measuring import alternating, centred_cosines, print_header, print_row
from model_kinds import Inputs, Published, RealModel
from real_inputs import (
    CALIBRATION_PHOTOGRAPHS,
    CALIBRATION_SENTENCES,
    UNSEEN_PHOTOGRAPHS,
    crops,
    tokenized,
)
from real_models import MODELS, TOKENS, sentences

import clave

Check = tuple[str, str, bool]
CROPS = 12
PUBLISHED = Published(
    "minilm-int8", sentences, repository="Xenova/all-MiniLM-L6-v2", file="onnx/model_quantized.onnx"
)


@dataclass(frozen=True, kw_only=True)
class ByOnnxruntime(RealModel):
    """Static with a scale for each channel and uint8 activations, or else dynamic."""

    source: RealModel
    form: str = "dynamic"

    def create(self, path: Path) -> None:
        from onnxruntime import quantization as q

        logging.disable(logging.WARNING)

        class Reader(q.CalibrationDataReader):
            def __init__(self) -> None:
                self.samples = iter(crops(CALIBRATION_PHOTOGRAPHS, CROPS))

            def get_next(self) -> Inputs | None:
                return next(self.samples, None)

        with tempfile.TemporaryDirectory() as folder:
            folded = Path(folder, "a.onnx")
            q.quant_pre_process(self.source.path(), folded, skip_symbolic_shape=True)
            if self.form == "dynamic":
                q.quantize_dynamic(folded, path)
            else:
                settings = {"per_channel": True, "activation_type": q.QuantType.QUInt8}
                q.quantize_static(folded, path, Reader(), q.QuantFormat[self.form], **settings)


def by_onnxruntime(name: str, form: str) -> RealModel:
    source = MODELS[name]
    return ByOnnxruntime(f"{name}-{form.lower()}", source.inputs, source=source, form=form)


def first(outputs: dict[str, np.ndarray]) -> np.ndarray:
    return next(iter(outputs.values()))


def resnet50() -> clave.Program:
    model = MODELS["resnet50"]
    return clave.quantize_int8(
        model.program(model.inputs(1)), crops(CALIBRATION_PHOTOGRAPHS, CROPS)
    )


def images() -> Iterator[Check]:
    model, unseen = MODELS["resnet50"], crops(UNSEEN_PHOTOGRAPHS, CROPS)
    together = {"pixel_values": np.concatenate([x["pixel_values"] for x in unseen])}
    expected = peers.onnxruntime(model, together)[1][0]

    def judged(title: str, actual: np.ndarray, least: float) -> Check:
        cosine = centred_cosines(actual, expected).mean()
        agreement = (actual.argmax(1) == expected.argmax(1)).mean()
        return f"resnet50, {title}", f"{cosine:.3f}, top-1 {agreement:.0%}", cosine >= least

    def logits(program: clave.CompiledProgram) -> np.ndarray:
        return np.concatenate([first(program.run(x)) for x in unseen])

    theirs = peers.onnxruntime(by_onnxruntime("resnet50", "QDQ"), together)[1][0]
    least = centred_cosines(theirs, expected).mean() - 0.01
    yield judged("onnxruntime", theirs, least)
    yield judged("Clave", logits(ours := resnet50().compile()), least)
    for form in "QDQ", "QOperator":
        program = by_onnxruntime("resnet50", form).program(unseen[0])
        yield judged(f"onnxruntime's {form} file in Clave", logits(program.compile()), least)
    with tempfile.TemporaryDirectory() as folder:
        ours.save(saved := Path(folder, "a.clave"))
        share = saved.stat().st_size / model.path().stat().st_size
    yield "resnet50, saved size over the float32 file's", f"{share:.1%}", share <= 0.3


def texts() -> Iterator[Check]:
    inputs = tokenized(length=TOKENS)

    def judged(title: str, program: clave.Program, model: RealModel, least: float) -> Check:
        actual, expected = (
            first(program.compile().run(inputs)),
            peers.onnxruntime(model, inputs)[1][0],
        )
        cosine = centred_cosines(actual, expected)[inputs["attention_mask"] == 1].mean()
        return title, f"{cosine:.4f}", cosine >= least

    for name, least in ("minilm", 0.99), ("bert", 0.98):
        program = clave.quantize_int8(
            MODELS[name].program(inputs), [tokenized(CALIBRATION_SENTENCES, TOKENS)]
        )
        yield judged(f"{name}, against float32", program, MODELS[name], least)
    yield judged(
        "The published int8 minilm, against onnxruntime", PUBLISHED.program(inputs), PUBLISHED, 0.97
    )


def cpu_speed() -> None:
    print_header("Model", "Clave, ms", "Its file", "In float32", "onnxruntime, ms", "Ratio")
    for name, form in ("resnet50", "QDQ"), ("bert", "dynamic"):
        inputs, theirs = MODELS[name].inputs(1), by_onnxruntime(name, form)
        ours = (
            resnet50()
            if form == "QDQ"
            else clave.quantize_int8(MODELS[name].program(inputs), [inputs])
        )
        programs = ours, theirs.program(inputs), MODELS[name].program(inputs)
        runs = [partial(each.compile("cpu").run, inputs) for each in programs]
        times = alternating([*runs, peers.onnxruntime(theirs, inputs)[0]])
        print_row(
            f"{name} in int8", *(f"{t * 1e3:.2f}" for t in times), f"{times[0] / times[-1]:.2f}"
        )


def gpu_speed() -> None:
    """With inputs on the device."""
    inputs = MODELS["resnet50"].inputs(32)
    program = MODELS["resnet50"].program(inputs)
    programs = clave.quantize_int8(program, [inputs]), clave.quantize_fp16(program)
    with ExitStack() as stack:
        ours, half = alternating(
            [stack.enter_context(p.compile("gpu").repeatable(inputs)) for p in programs], 3
        )
    print_header("Model", "int8, ms", "float16, ms", "Ratio")
    print_row("resnet50, batch 32", f"{ours * 1e3:.2f}", f"{half * 1e3:.2f}", f"{ours / half:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["accuracy", "cpu", "gpu"])
    if (part := parser.parse_args().part) != "accuracy":
        (cpu_speed if part == "cpu" else gpu_speed)()
        return
    failures = 0
    print_header("Check", "Found", "")
    for checks in images, texts:
        for title, found, passed in checks():
            print_row(title, found, "ok" if passed else "FAILED")
            failures += not passed
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
