"""What happens to a question about sizes that their ranges cannot answer."""

from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from ..errors import Error

_is_strict = ContextVar("is_strict", default=False)


class OpenSizeError(Error):
    """Something needs the value of a size that is open, or an answer that depends on it."""

    def __init__(
        self, message: str, size: int = 0, question: Literal["== 0", ">= 0"] | None = None
    ) -> None:
        super().__init__(message)
        self.size = size
        self.question: Literal["== 0", ">= 0"] | None = question
        """What was asked of `size`. Without a question, its value was needed."""
        self.is_required = False
        """Whether the model is valid only where the answer is yes."""
        self.node = ""
        """An importer's description of the node that asked."""


@contextmanager
def strict(enabled: bool = True) -> Generator[None]:
    """Makes `==` raise where sizes may or may not be equal.

    Elsewhere it means "provably equal", from which code that was written for fixed sizes would
    wrongly conclude that `size != 1`.
    """
    token = _is_strict.set(enabled)
    try:
        yield
    finally:
        _is_strict.reset(token)


def is_strict() -> bool:
    return _is_strict.get()


@contextmanager
def required() -> Generator[None]:
    """Every comparison inside must hold. An importer may narrow its sizes until one does."""
    token = _is_strict.set(True)
    try:
        yield
    except OpenSizeError as error:
        error.is_required = True
        raise
    finally:
        _is_strict.reset(token)
