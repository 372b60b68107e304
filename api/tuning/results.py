"""The tuning file: for each device and problem, the fastest schedule that was found."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from cattrs import BaseValidationError, transform_error
from cattrs.preconf.json import make_converter

from ...dialects import host
from ...support.errors import InputError
from ...support.files import replacing

FORMAT = "clave-tuning"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Winner:
    problem: str
    """For people."""
    schedule: str
    parameters: dict[str, int]
    microseconds: float

    @property
    def choice(self) -> host.ScheduleChoice:
        return host.ScheduleChoice(self.schedule, tuple(self.parameters.items()))


Results = dict[str, dict[str, Winner]]
"""By device, and then by the problem's key."""


def read_results(path: Path) -> Results:
    try:
        return _results_in(json.loads(path.read_bytes()), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        flaw = f"line {error.lineno}, column {error.colno}: {error.msg}"
    except BaseValidationError as error:
        flaw = transform_error(error, "results")[0].replace(" @ ", ", at ")
    except (ValueError, RecursionError) as error:
        flaw = str(error)
    raise InputError(f"{path} is damaged, or not a tuning file: {flaw}")


def _results_in(document: object, path: Path) -> Results:
    fields = cast(dict[str, Any], document if isinstance(document, dict) else {})
    if fields.get("format") != FORMAT:
        raise ValueError(f'"format" should be "{FORMAT}"')
    if not isinstance(version := fields.get("version"), int):
        raise ValueError('"version" should be a whole number')
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}; this Clave reads up to {FORMAT_VERSION}: upgrade it"
        )
    if not isinstance(fields.get("results"), dict):
        raise ValueError('"results" should be an object, with a key for each device')
    return make_converter().structure(fields["results"], Results)


def add_results(path: Path, device: str, winners: dict[str, Winner]) -> None:
    """Keeps whatever else the file holds by now."""
    results = read_results(path) if path.exists() else {}
    results[device] = results.get(device, {}) | winners
    document = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "results": make_converter().unstructure(results),
    }
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
