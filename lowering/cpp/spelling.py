"""Text and numbers as C++ source."""

import math
import textwrap
from collections.abc import Iterable


def string_literal(data: str | bytes) -> str:
    """Safe inside a comment too. Only plain ASCII stands for itself."""
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    plain = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\?*' else f"\\{b:03o}" for b in raw)
    return f'"{"".join(plain)}"'


def float_literal(number: float) -> str:
    if math.isfinite(number):
        return f"{number!r}f"
    return "NAN" if math.isnan(number) else ("-" if number < 0 else "") + "INFINITY"


def braced(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def wrapped(statement: str) -> str:
    """For the body of a method. It must hold no text with spaces."""
    lines = textwrap.wrap(
        statement, 96, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(lines)


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["  " * depth + line for line in lines]
