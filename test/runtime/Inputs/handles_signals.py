"""Builds in a thread, and then gets a signal that it handles, and one that should end it."""

import ctypes
import signal
from concurrent.futures import ThreadPoolExecutor

import clave


def handlers():
    actions = {number: (ctypes.c_size_t * 64)() for number in range(1, 32)}
    for number, action in actions.items():
        ctypes.CDLL(None).sigaction(number, None, action)
    return {number: action[0] for number, action in actions.items()}


def work():
    compiled = clave.parse_onnx("net.onnx").compile()
    compiled.run(compiled.sample_inputs())


for number in signal.SIGUSR1, signal.SIGFPE:
    signal.signal(number, lambda *_: print("handled", flush=True))
signal.signal(signal.SIGHUP, signal.SIG_IGN)
before = handlers()
with ThreadPoolExecutor(1) as pool:
    pool.submit(work).result()
assert handlers() == before
signal.raise_signal(signal.SIGUSR1)
signal.raise_signal(signal.SIGUSR2)
