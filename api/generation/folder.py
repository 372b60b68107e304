"""An exported folder: which of its files are the model, and what its settings say."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from ...support.errors import ModelError

T = TypeVar("T")

ENCODER, MERGED = "encoder_model.onnx", "decoder_model_merged.onnx"
FIRST_STEP, LATER_STEPS = "decoder_model.onnx", "decoder_with_past_model.onnx"
_CONTEXTS = "context_length", "max_target_positions", "max_position_embeddings"


@dataclass(frozen=True)
class Recipe:
    """How a file becomes a program, for one sequence at a time."""

    path: Path
    flags: Mapping[str, bool] = field(default_factory=dict[str, bool])
    """Inputs to fix, if the model has them."""
    one_token: bool = False
    """Whether it was exported to take a token at a time."""
    cross_caches_only: bool = False
    """Whether all that is wanted is the keys and values of the encoder's results."""


class Folder:
    """As optimum or onnxruntime-genai's builder writes it. The models may lie in `onnx/`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_dir():
            raise ModelError(f"{self.path} is not a folder: give the one that the exporter wrote")
        genai, named = _genai_settings(self.path / "genai_config.json")
        self._settings = read_json(self.path / "config.json") | genai
        self._settings |= read_json(self.path / "generation_config.json")
        self.encoder = (file := self._find(ENCODER)) and Recipe(file)
        self.cross_caches = None
        if self.encoder is None:
            file = self._require(named, MERGED)
            self.decoder = Recipe(file, {"use_cache_branch": True})
        else:
            later, first = self._require(LATER_STEPS, MERGED), self._require(FIRST_STEP, MERGED)
            self.decoder = Recipe(later, {"use_cache_branch": True}, one_token=True)
            self.cross_caches = Recipe(first, {"use_cache_branch": False}, cross_caches_only=True)

    @property
    def context(self) -> int | None:
        """The most tokens that the decoder takes. Relative positions, as in T5, have no limit."""
        names = _CONTEXTS if self.encoder else (*_CONTEXTS, "n_positions")
        return next((n for name in names for n in self.numbers(name)), None)

    def numbers(self, name: str) -> list[int]:
        """A setting that is a whole number, a list of them, or absent."""
        value: Any = self._settings.get(name)
        values = cast(
            list[Any], value if isinstance(value, list) else ([value] if value is not None else [])
        )
        if not all(isinstance(each, int) for each in values):
            raise ModelError(f"{name} in {self.path} should be whole numbers, not {value!r:.60}")
        return values

    def _find(self, *names: str) -> Path | None:
        paths = (folder / name for name in names for folder in (self.path, self.path / "onnx"))
        return next(filter(os.path.isfile, paths), None)

    def _require(self, *names: str) -> Path:
        if (path := self._find(*names)) is None:
            raise ModelError(
                f"{self.path} has no {' or '.join(names)}: export the model with its past"
            )
        return path


def _genai_settings(path: Path) -> tuple[dict[str, Any], str]:
    """Those of the model, and the name of its file."""
    model = _setting(path, read_json(path), "model", dict[str, Any]())
    decoder = _setting(path, model, "decoder", dict[str, Any]())
    return model, _setting(path, decoder, "filename", "model.onnx")


def _setting(path: Path, settings: Mapping[str, Any], name: str, default: T) -> T:
    """It must have the type of its default."""
    if not isinstance(value := settings.get(name, default), type(default)):
        raise ModelError(f"{name} in {path} should be a {type(default).__name__}: {value!r:.60}")
    return value


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        found: object = json.loads(path.read_bytes()) if path.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"cannot read {path}: {error}") from None
    if not isinstance(found, dict):
        raise ModelError(f"{path} should hold a JSON object")
    return cast(dict[str, Any], found)
