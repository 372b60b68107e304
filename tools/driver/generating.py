"""`clave generate`."""

import sys
import time
from argparse import Namespace

from ...api.generation import Generator
from ...api.generation.folder import Folder
from ...api.generation.text import Text


def generate(arguments: Namespace) -> None:
    """The text goes to standard output, and the speed to standard error."""
    text = Text(Folder(arguments.folder).path)
    ids = text.encode(arguments.prompt, as_chat=not arguments.raw)
    generator = Generator(
        arguments.folder, arguments.target, device=arguments.device, precision=arguments.precision
    )
    sampling = {name: vars(arguments)[name] for name in ("temperature", "top_k", "top_p", "seed")}
    times = [time.perf_counter()]
    for piece in text.decode(generator.generate(ids, arguments.max_new_tokens, **sampling)):
        times.append(time.perf_counter())
        print(piece, end="", flush=True)
    print(flush=True)
    print(_speeds(len(ids), times), file=sys.stderr)


def _speeds(prompt: int, times: list[float]) -> str:
    """From when it started, and when each token came."""
    start, *tokens = times
    if not tokens:
        return "0 tokens"
    first = f"the first after {tokens[0] - start:.2f} s for a prompt of {prompt}"
    if len(tokens) == 1:
        return f"1 token, {first}"
    rate = (len(tokens) - 1) / (tokens[-1] - tokens[0])
    return f"{len(tokens)} tokens, {first}, then {rate:.1f} tokens a second"
