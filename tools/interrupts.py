"""Ctrl-C, which Python sees only between its own steps, while a driver's call can last minutes."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT
PATIENCE_SECONDS = 1.0


@contextmanager
def ending_promptly() -> Generator[None]:
    """After Ctrl-C, ends the process once the main thread has stood in one call for too long."""
    reader, writer = socket.socketpair()
    with writer:
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno())
        threading.Thread(target=_watch, args=[reader], daemon=True).start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)


def _watch(signals: socket.socket) -> None:
    with signals:
        while (arrived := signals.recv(1)) and arrived[0] != signal.SIGINT:
            pass
    seen = object()
    while arrived:
        if seen == (seen := _position()):
            os._exit(INTERRUPTED)
        time.sleep(PATIENCE_SECONDS)


def _position() -> object:
    frames = sys._current_frames()  # pyright: ignore[reportPrivateUsage]
    frame = frames.get(threading.main_thread().ident or 0)
    return frame and (frame, frame.f_lasti)
