"""What `clave.h` declares."""

import re
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent


class Parameter(NamedTuple):
    type: str
    name: str


def declarations() -> str:
    """Without comments and without the preprocessor's lines."""
    text = (FOLDER / "include/clave.h").read_text("utf-8")
    return re.sub(r"(?s:/\*.*?\*/|#ifdef __cplusplus.*?#endif)|#.*", "", text)


def functions() -> dict[str, list[Parameter]]:
    """Those that give a status."""
    return {
        name: [
            Parameter(type_.strip(), own)
            for type_, own in re.findall(r"([^,]*?)(\w+)(?:,|$)", listed)
        ]
        for name, listed in re.findall(
            r"^clave_status (\w+)\((.*?)\);", declarations(), re.M | re.S
        )
    }
