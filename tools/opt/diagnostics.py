"""`// expected-error {{...}}`, under `--verify-diagnostics`, as in mlir-opt."""

import re
from dataclasses import dataclass

from ...support.errors import InputError

_MARK = re.compile(r"//.*?\bexpected-error\b")
_EXPECTATION = re.compile(r"(-re)?\s*(?:@\s*([+-]\d+|below|above))?\s*\{\{(.*)\}\}\s*$")


@dataclass(frozen=True)
class Expectation:
    line: int
    text: str
    is_regex: bool

    def matches(self, message: str) -> bool:
        """In a regex, only what stands in further double braces is one."""
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_regex else [self.text]
        pattern = "".join(part if n % 2 else re.escape(part) for n, part in enumerate(parts))
        first = message.partition("\n")[0]  # the excerpt after it may hold the comment itself
        lines = {int(line) for line in re.findall(r":(\d+):\d+\b", first)}
        return bool(re.search(pattern, first)) and (not lines or self.line in lines)


def expectations(text: str, name: str) -> list[Expectation]:
    lines, found = text.split("\n"), list[Expectation]()
    for number, line in enumerate(lines):
        if mark := _MARK.search(line):
            if (parts := _EXPECTATION.match(line, mark.end())) is None:
                raise InputError(f"{name}:{number + 1}: it should read expected-error {{{{text}}}}")
            found.append(
                Expectation(_target(lines, number, parts[2]) + 1, parts[3], bool(parts[1]))
            )
    return found


def _target(lines: list[str], number: int, offset: str | None) -> int:
    if offset not in ("below", "above"):
        return number + int(offset or 0)
    step = 1 if offset == "below" else -1
    while 0 <= (number := number + step) < len(lines) and lines[number].lstrip().startswith("//"):
        pass
    return number


def mismatches(expected: list[Expectation], error: str | None, name: str) -> list[str]:
    """A part of the input ends at its first error."""
    missed = [each for each in expected if error is None or not each.matches(error)]
    found = [f"{name}:{x.line}: the expected error {x.text!r} did not come" for x in missed]
    if error is not None and missed == expected:
        found.append(f"unexpected error: {error}")
    return found
