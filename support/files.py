"""Writing files so that a failure leaves the old contents."""

import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from .errors import FileError


@contextmanager
def replacing(path: Path) -> Generator[Path]:
    """Yields a scratch path, which takes the place of `path` once the block has written it."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            yield path
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".clave-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            scratch.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {path}: {error.strerror}") from None
