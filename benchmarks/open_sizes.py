"""Programs with open sizes, beside static ones and onnxruntime."""

import argparse
import dataclasses
import sys
import time
from contextlib import ExitStack
from functools import partial

import numpy as np
import psutil
from measuring import REST_SECONDS, alternating, error, print_header, print_row, seconds
from model_kinds import SEEDED, Exported, Inputs, RealModel
from networks import seeded
from peers import onnxruntime_session
from real_models import MODELS, normal, sentences

import clave

LENGTH, SIDES = ((1, "length"),), ((2, "height"), (3, "width"))
MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}


def prompts(batch: int, tokens: int) -> Inputs:
    return {n: x for n, x in sentences(batch, tokens).items() if n != "token_type_ids"}


def sounds(batch: int, samples: int) -> Inputs:
    return normal("input_values", (samples,), batch)


def pictures(batch: int, height: int, width: int) -> Inputs:
    return normal("pixel_values", (3, height, width), batch)


def reopened(name: str, axes) -> RealModel:
    return dataclasses.replace(MODELS[name], name=f"{name}-open", open_axes=axes)


def minilm() -> RealModel:
    if not SEEDED:
        return MODELS["minilm"]
    network = partial(seeded, "BertModel", **MINILM)
    return Exported("minilm-open", sentences, network=network, open_axes=LENGTH)


# The first sizes are timed. The others are the smallest, primes, and the bounds or large ones.
TEXTS = (1, 128), (1, 1), (3, 37), (1, 512)
SOUNDS = (1, 16000), (1, 400), (3, 7919), (1, 80000)
PICTURES = (1, 224, 224), (1, 1, 1), (3, 97, 211), (1, 480, 640)
CASES = {
    "minilm": (minilm(), sentences, TEXTS),
    "bert": (reopened("bert", LENGTH), sentences, TEXTS),
    "distilgpt2": (reopened("distilgpt2", LENGTH), prompts, (*TEXTS[:-1], (1, 1024))),
    "wav2vec2": (reopened("wav2vec2", LENGTH), sounds, SOUNDS),
    "detr": (reopened("detr", SIDES), pictures, PICTURES),
    "resnet50": (reopened("resnet50", SIDES), pictures, PICTURES),
}


def compare(name: str, target: str, convert) -> bool:
    model, inputs_at, sizes = CASES[name]
    peer, feeds = onnxruntime_session(model.path()), [inputs_at(*each) for each in sizes]
    compiled = convert(clave.parse_onnx(model.path(), open_sizes=True)).compile(target)
    static = convert(model.program(feeds[0])).compile(target)
    with ExitStack() as stack:
        if target == "cpu":
            runs = [partial(each.run, feeds[0]) for each in (compiled, static)]
            runs.append(partial(peer.run, None, feeds[0]))
        else:
            runs = [stack.enter_context(each.repeatable(feeds[0])) for each in (compiled, static)]
        times = alternating(runs, rounds=5)
    errors, excesses = [error(compiled.run(feeds[0]).values(), peer.run(None, feeds[0]))], []
    for feed in feeds[1:]:
        first, *later = (seconds(partial(compiled.run, feed)) for _ in range(4))
        excesses.append(first - 1.2 * np.median(later))
        errors.append(error(compiled.run(feed).values(), peer.run(None, feed)))
    cells = [*(f"{time * 1e3:.2f}" for time in times), ""][:3]
    ratio = f"{times[0] / times[1]:.2f}"
    print_row(name, *cells, ratio, f"{max(excesses) * 1e3:.1f}", f"{max(errors):.1e}")
    return max(errors) <= model.tolerance


def mixed_texts() -> None:
    model, random = minilm(), np.random.default_rng(0)
    sizes = zip(random.choice([1, 1, 2, 4, 8], 200), random.integers(4, 129, 200))
    feeds = [sentences(batch, tokens) for batch, tokens in sizes]
    session, peer = clave.InferenceSession(model.path(), "cpu"), onnxruntime_session(model.path())
    for feed in feeds[:2]:
        session.run(None, feed)
    totals, resident = np.zeros(2), []
    for start in range(0, 200, 20):  # in turns, so that a busy machine slows both alike
        for n, each in enumerate([session, peer]):
            time.sleep(REST_SECONDS)
            totals[n] += sum(seconds(partial(each.run, None, x)) for x in feeds[start : start + 20])
        resident.append(psutil.Process().memory_info().rss >> 20)
    print_header("", "Clave, s", "onnxruntime, s", "Ratio", "MB after 40", "MB after 200")
    cells = *(f"{total:.2f}" for total in totals), f"{totals[0] / totals[1]:.2f}"
    print_row("200 texts through MiniLM", *cells, resident[1], resident[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CASES, "texts"])
    parser.add_argument("--target", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--fp16", action="store_true", help="whose errors are not judged")
    arguments = parser.parse_args()
    convert = clave.quantize_fp16 if arguments.fp16 else lambda program: program
    titles = "Open, ms", "Static, ms", "onnxruntime, ms", "Over static"
    print_header("Model", *titles, "First run less 1.2 later ones, ms", "Error")
    models = [name for name in arguments.parts if name in CASES]
    wrong = [name for name in models if not compare(name, arguments.target, convert)]
    if "texts" in arguments.parts and arguments.target == "cpu":
        mixed_texts()
    if wrong and not arguments.fp16:
        sys.exit(f"{', '.join(wrong)} differ from onnxruntime")


if __name__ == "__main__":
    main()
