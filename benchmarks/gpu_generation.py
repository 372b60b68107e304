"""The time from token to token on an NVIDIA GPU, for a model of the size of Llama 3.2 1B.

Each runner has a process of its own. They compile at the same time, and are then timed in turn.
"""

import argparse
import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from exporters import LLAMA_1B, by_optimum, seeded
from measuring import alternating, print_header, print_row
from peers import captured

import clave

CACHED, TOKENS, ROUNDS = 512, 64, 5
PROMPT = np.random.default_rng(0).integers(1000, 40000, CACHED).tolist()
MOST_REGRET = 0.02


def weights() -> Path:
    return seeded("llama-1b", "Llama", **LLAMA_1B)


def ours(precision: str):
    generator = clave.Generator(by_optimum("llama-1b", weights()), "gpu", precision=precision)
    return partial(generator.generate, PROMPT, ignore_end=True)


def pytorch(mode: str):
    """One CUDA graph holds the whole step, with the choice of the token and the new position."""
    import torch
    import transformers

    torch.set_grad_enabled(False)
    model = transformers.AutoModelForCausalLM.from_pretrained(weights(), dtype=torch.half).cuda()
    cache = transformers.StaticCache(model.config, max_cache_len=CACHED + TOKENS)
    token, position = (torch.zeros(1, 1, dtype=torch.long, device="cuda") for _ in range(2))

    def step(ids, positions) -> None:
        logits = model(ids, position_ids=positions, past_key_values=cache, logits_to_keep=1).logits
        token.copy_(logits.argmax(-1))
        position.copy_(positions[:, -1:] + 1)

    def start() -> None:
        cache.reset()
        step(torch.tensor([PROMPT], device="cuda"), torch.arange(CACHED, device="cuda")[None])

    start()
    graph, _ = captured(partial(torch.compile(step, mode=mode, fullgraph=True), token, position))

    def tokens() -> Iterator[int]:
        start()
        while True:
            yield token.item()
            graph.replay()

    return tokens


RUNNERS = {
    "torch.compile, float16": partial(pytorch, "default"),
    "torch.compile, autotuned, float16": partial(pytorch, "max-autotune-no-cudagraphs"),
    "Clave, float16": partial(ours, "fp16"),
    "Clave, int4": partial(ours, "int4"),
}


def measure(name: str, ready, turn) -> tuple[float, float, list[int]]:
    """The seconds until the first token and for each later one, and the tokens."""
    try:
        tokens = RUNNERS[name]()
        chosen = list(islice(tokens(), TOKENS))
        for writer in (each for each in threading.enumerate() if each.name == "clave-cache"):
            writer.join()
    finally:
        ready.wait()
    with turn:
        times = [
            [time.perf_counter(), *(time.perf_counter() for _ in islice(tokens(), TOKENS))]
            for _ in range(ROUNDS)
        ]
    gaps = np.diff(times)
    return float(np.median(gaps[:, 0])), float(np.median(gaps[:, 1:])), chosen


def regret(model, chosen: list[int]) -> float:
    """The most that a token's logit in float32 is below the best, in standard deviations."""
    import torch

    with torch.no_grad():
        logits = model(torch.tensor([PROMPT + chosen], device="cuda")).logits[0, CACHED - 1 : -1]
    return float(((logits.amax(1) - logits[range(TOKENS), chosen]) / logits.std(1)).max())


def bandwidth() -> float:
    """The bytes that a large copy reads and writes in a second."""
    import torch

    source, target = torch.zeros(2, 2**31, dtype=torch.uint8, device="cuda")
    (seconds,) = alternating([lambda: (target.copy_(source), torch.cuda.synchronize())], 2)
    return 2 * source.nbytes / seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    by_optimum("llama-1b", weights())
    context = multiprocessing.get_context("spawn")
    with context.Manager() as shared, ProcessPoolExecutor(len(RUNNERS), context) as pool:
        sharing = {"ready": shared.Barrier(len(RUNNERS)), "turn": shared.Lock()}
        results = dict(zip(RUNNERS, pool.map(partial(measure, **sharing), RUNNERS)))

    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(weights(), dtype="float32").cuda()
    peer = min(result[1] for name, result in results.items() if name.startswith("torch"))
    speed, half_bytes, wrong = bandwidth(), 2 * model.num_parameters(), []
    print_header("Runner", "Prompt, ms", "Token, ms", "Over the best peer's", "Bandwidth", "Regret")
    for name, (first, later, chosen) in results.items():
        found, is_half = regret(model, chosen), name.endswith("float16")
        share = f"{half_bytes / later / speed:.0%}" if is_half else ""
        times = f"{first * 1e3:.1f}", f"{later * 1e3:.3f}", f"{later / peer:.2f}"
        # Seeded weights amplify the rounding to 4 bits, so that regret tells nothing about it.
        print_row(name, *times, share, f"{found:.3f}" * is_half)
        wrong += [name] * (is_half and not found <= MOST_REGRET)
    print(f"A copy moves {speed / 1e9:,.0f} GB/s")
    sys.exit(f"{wrong[0]} chose a wrong token" if wrong else 0)


if __name__ == "__main__":
    main()
