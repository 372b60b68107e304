"""Writing files so that a failure leaves the old contents."""

import os
import shutil
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import FileError
from .scratch_folders import scratch_folder


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """Yields a scratch path, which takes the place of `path` once the block has written it."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            yield path
            return
        target = Path(os.path.realpath(path))  # a link stays a link
        with scratch_folder(target.parent) as folder:
            scratch = folder / path.name
            yield scratch
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {path}: {error.strerror}") from None
