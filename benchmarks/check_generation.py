"""Checks generated tokens against onnxruntime's, and what 4-bit weights cost in accuracy."""

import argparse
import json
import runpy
import sys
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
from exporters import SMOL, by_genai, by_optimum, made, seeded
from generation_peers import PlainLoop, genai
from measuring import print_header, print_row
from peers import onnxruntime_session
from real_models import MODELS, PIPER_VOICE
from tokenizers import Tokenizer

import clave

Check = tuple[str, object, bool]
ROOT = Path(__file__).parents[1]
EXAMPLE = runpy.run_path(str(ROOT / "examples/transcribe.py"))
PROMPT = "Write a long story about a lighthouse keeper. Once upon a time,"
SPOKEN = "The weather is nice today, so we will walk to the river and look at the boats."
PHONEMES = "ðə wˈɛðɚ ɪz nˈaɪs tədˈeɪ, sˌoʊ wiː wɪl wˈɔːk tə ðə ɹˈɪvɚ ænd lˈʊk æt ðə bˈoʊts."
SMALL = {"vocab_size": 1000, "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}
SMALL |= {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "tie_word_embeddings": False}
FAMILIES = {
    "Qwen2": {},
    "Qwen3": {"head_dim": 32},
    "Gemma": {"head_dim": 32},
    "Gemma2": {"head_dim": 32, "sliding_window": 16},
    "Phi": {"num_key_value_heads": 4},
    "Phi3": {},
}


def whisper() -> Path:
    return by_optimum("whisper-tiny", "openai/whisper-tiny", "automatic-speech-recognition")


def sound() -> Path:
    """A sentence in Piper's voice."""

    def create(folder: Path) -> None:
        from huggingface_hub import hf_hub_download
        from scipy.io import wavfile

        voice = json.loads(
            Path(hf_hub_download("rhasspy/piper-voices", f"{PIPER_VOICE}.json")).read_bytes()
        )
        ids = [n for x in f"^_{'_'.join(PHONEMES)}_$" for n in voice["phoneme_id_map"][x]]
        feed = MODELS["piper"].inputs(1) | {"input": [ids], "input_lengths": [len(ids)]}
        samples = onnxruntime_session(MODELS["piper"].path()).run(None, feed)[0].ravel()
        wavfile.write(
            folder / "a.wav", voice["audio"]["sample_rate"], (samples * 3e4).astype("<i2")
        )

    return made("sound", create) / "a.wav"


def encoded(folder: Path, text: str) -> list[int]:
    return Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids


def same_tokens(title: str, folder: Path, ids: list[int], start=None, source=None) -> Check:
    generator = clave.Generator(folder)
    peer = PlainLoop(folder)(start or ids, source or {})
    expected = list(islice(takewhile(lambda token: token not in generator.end_tokens, peer), 64))
    found = list(generator.generate(ids, 64, encoder_inputs=None if start else source))
    return f"{title}: equal tokens", f"{len(found)} of {len(expected)}", found == expected != []


def decoders() -> Iterator[Check]:
    for title, folder in {
        "SmolLM2 from optimum": by_optimum("smol", SMOL),
        "SmolLM2 from genai": by_genai("smol", SMOL, "fp32"),
        "distilgpt2": by_optimum("distilgpt2", "distilbert/distilgpt2"),
    }.items():
        yield same_tokens(title, folder, encoded(folder, PROMPT))


def encoders() -> Iterator[Check]:
    folder = by_optimum("flan-t5", "google/flan-t5-small", "text2text-generation")
    ids = encoded(folder, PROMPT)
    source = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, len(ids)), np.int64)}
    yield same_tokens("flan-t5-small", folder, ids, [0], source)
    folder = whisper()
    ids = list(
        map(Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id, EXAMPLE["START"])
    )
    yield same_tokens("Whisper-tiny", folder, ids, None, EXAMPLE["features_of"](folder, sound()))
    text = EXAMPLE["transcribe"](folder, sound())
    yield "examples/transcribe.py", text, text.casefold() == SPOKEN.casefold()


def families() -> Iterator[Check]:
    for name, settings in FAMILIES.items():
        folder = by_genai(name, seeded(name, name, **SMALL | settings), "fp32")
        ids, generator = list(range(10, 50)), clave.Generator(folder)
        found = list(generator.generate(ids, 64))
        expected = list(islice(genai(folder)(ids), len(found)))
        yield f"seeded {name}: equal tokens", len(found), found == expected != []


def accuracy() -> Iterator[Check]:
    """On a page of prose."""
    full, packed = by_optimum("smol", SMOL), by_genai("smol", SMOL, "int4")
    ids = encoded(full, (ROOT / "benchmarks/page.txt").read_text("utf-8"))

    def perplexity(logits: np.ndarray) -> float:
        shifted = logits[:-1].astype(np.float64) - logits[:-1].max(1, keepdims=True)
        chosen = shifted[np.arange(len(shifted)), ids[1:]]
        return float(np.exp(np.mean(np.log(np.exp(shifted).sum(1)) - chosen)))

    def measured(folder: Path, convert=lambda program: program) -> tuple[float, int]:
        program = clave.parse_onnx(
            folder / "model.onnx", open_sizes=True, dimensions={"batch_size": 1}
        )
        compiled = convert(program).compile()
        logits = compiled.new_state().step({"input_ids": np.array([ids])})["logits"][0]
        return perplexity(logits), sum(x.nbytes for x in compiled.manifest.weights.values())

    exact, theirs = (perplexity(PlainLoop(folder).logits(ids)) for folder in (full, packed))
    yield f"perplexity over {len(ids)} tokens: float32", f"{exact:.2f}", True
    yield "genai's int4 in onnxruntime", f"{theirs:.2f}", True
    found, their_size = measured(packed)
    yield "genai's int4 in Clave", f"{found:.2f}", abs(found / theirs - 1) <= 0.02
    found, size = measured(full, clave.quantize_int4)
    yield "Clave's int4", f"{found:.2f}", found <= theirs
    yield "its size over genai's", f"{size / their_size:.2f}", size <= 1.1 * their_size


def main() -> None:
    parts = {each.__name__: each for each in (decoders, encoders, families, accuracy)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    failures = 0
    print_header("Check", "Found", "")
    for name in parser.parse_args().parts:
        for title, found, passed in parts[name]():
            print_row(title, found, "ok" if passed else "FAILED")
            failures += not passed
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
