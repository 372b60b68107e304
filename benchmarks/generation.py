"""Tokens a second on the CPU, beside llama.cpp and onnxruntime, and the time to a first token."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from check_generation import EXAMPLE, sound, whisper
from exporters import LLAMA_1B, SMOL, by_genai, by_optimum, seeded
from generation_peers import PlainLoop, Tokens, genai, llama_cpp
from measuring import REST_SECONDS, alternating, print_header, print_row

import clave

ROUNDS, TOKENS = 3, 48
LLAMA_550M = {"hidden_size": 1536, "intermediate_size": 4096, "num_hidden_layers": 19}
LLAMA_550M |= {"num_attention_heads": 24, "num_key_value_heads": 8, "vocab_size": 49152}
LLAMA_550M |= {"tie_word_embeddings": True, "eos_token_id": 0}
PROCESS = """
import re, sys, time, clave
folder, model = sys.argv[1], sys.argv[1] + "/model.onnx"
{}
print(time.time(), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
FIRST_TOKEN = "next(clave.Generator(folder, 'cpu').generate(list(range(1000, 1032))))"
COMPILES = {
    "parse_onnx": "clave.parse_onnx(model, open_sizes=True).compile('cpu')",
    "Generator": "clave.Generator(folder, 'cpu')",
    "Lowered for an H100": (
        "from clave.api.executables import lowered\n"
        "program = clave.parse_onnx(model, open_sizes=True).optimize()\n"
        "lowered(program.run_passes('describe-device{like=h100}').to_module(), 'a GPU')"
    ),
}


def ours(folder: Path) -> Tokens:
    """An end token must not cut a run short."""
    generator = clave.Generator(folder, "cpu")
    return partial(generator.generate, ignore_end=True)


def seconds_for(tokens: Tokens, ids: list[int]) -> tuple[float, float]:
    """Until the first token, and for each later one."""
    time.sleep(REST_SECONDS)
    times = [time.perf_counter()]
    times += (time.perf_counter() for _ in islice(tokens(ids), TOKENS))
    return times[1] - times[0], float(np.median(np.diff(times[1:])))


def compare(title: str, runners: Mapping[str, Tokens], lengths=(128, 2048)) -> None:
    print_header(f"{title}, tokens a second", *runners, "Time over the best peer's")
    for tokens in runners.values():
        seconds_for(tokens, [1000] * 8)
    for length in lengths:
        ids = np.random.default_rng(0).integers(1000, 40000, length).tolist()
        rounds = [[seconds_for(each, ids) for each in runners.values()] for _ in range(ROUNDS)]
        for name, count, times in zip(("Prompt of", "After"), (length, 1), np.median(rounds, 0).T):
            rates = (f"{count / each:.1f}" for each in times)
            print_row(f"{name} {length}", *rates, f"{times[0] / min(times[1:]):.2f}")


def in_four_bits(name: str, folder: Path, config: Mapping[str, int]) -> None:
    peers = {"llama.cpp": llama_cpp(name, config), "onnxruntime-genai": genai(folder)}
    compare(f"{name} in 4 bits", {"Clave": ours(folder), **peers})


def int4() -> None:
    config = json.loads((by_optimum("smol", SMOL) / "config.json").read_bytes())
    in_four_bits("smol", by_genai("smol", SMOL, "int4"), config)


def float32() -> None:
    folder = by_genai("smol", SMOL, "fp32")
    compare("smol in float32", {"Clave": ours(folder), "onnxruntime-genai": genai(folder)})


def large() -> None:
    weights = seeded("llama-1b", "Llama", **LLAMA_1B)
    in_four_bits("llama-1b", by_genai("llama-1b", weights, "int4"), LLAMA_1B)


def speech() -> None:
    from tokenizers import Tokenizer

    folder = whisper()
    ids = list(
        map(Tokenizer.from_file(str(folder / "tokenizer.json")).token_to_id, EXAMPLE["START"])
    )
    source, peer = EXAMPLE["features_of"](folder, sound()), PlainLoop(folder)
    generate = partial(clave.Generator(folder, "cpu").generate, ids, encoder_inputs=source)
    count = len(list(generate())) + 1
    times = alternating([lambda: list(generate()), lambda: list(islice(peer(ids, source), count))])
    print_header("", "Clave, ms", "onnxruntime, ms", "Ratio")
    cells = *(f"{each * 1e3:.0f}" for each in times), f"{times[0] / times[1]:.2f}"
    print_row(f"Whisper-tiny, {count} tokens", *cells)


def in_a_process(code: str, folder: Path, caches: str) -> tuple[float, float]:
    """The seconds from its start until `code` has run, and its peak memory in MB."""
    environment = os.environ | {"CLAVE_CACHE_DIR": caches, "POCL_CACHE_DIR": caches}
    start, command = time.time(), [sys.executable, "-c", PROCESS.format(code), folder]
    end, peak = map(float, subprocess.check_output(command, env=environment).split())
    return end - start, peak * 1024e-6


def start_up() -> None:
    print_header("SmolLM2's first token", "Cold, s", "Peak, MB", "Seen before, s", "Peak, MB")
    for folder in by_genai("smol", SMOL, "int4"), by_optimum("smol", SMOL):
        with tempfile.TemporaryDirectory() as caches:
            cold, *later = (in_a_process(FIRST_TOKEN, folder, caches) for _ in range(4))
        rows = cold, [statistics.median(each) for each in zip(*later)]
        print_row(folder.name, *(cell for s, mb in rows for cell in (f"{s:.1f}", f"{mb:.0f}")))


def large_compile() -> None:
    """The peak memory of a cold compile, over the size of the model's files."""
    print_header("A compile's peak over the size", "Size, MB", *COMPILES)
    for folder in (
        by_optimum("llama-550m", seeded("llama-550m", "Llama", **LLAMA_550M)),
        by_genai("llama-1b", seeded("llama-1b", "Llama", **LLAMA_1B), "fp16"),
    ):
        size, ratios = sum(x.stat().st_size for x in folder.glob("model.onnx*")) / 1e6, []
        for code in COMPILES.values():
            with tempfile.TemporaryDirectory() as caches:
                ratios.append(f"{in_a_process(code, folder, caches)[1] / size:.2f}")
        print_row(folder.name, f"{size:.0f}", *ratios)


def main() -> None:
    parts = {
        each.__name__: each for each in (int4, float32, speech, start_up, large, large_compile)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    usual = list(parts)[:-2]
    parser.add_argument("parts", nargs="*", default=usual, help=f"of {', '.join(parts)}")
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
