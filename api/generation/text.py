"""Text to tokens and back, with a folder's tokeniser and chat template."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, cast

from ...support.errors import InputError, ModelError
from .folder import read_json

_INSTALL = "pip install 'tokenizers<1' jinja2"


class Text:
    def __init__(self, folder: Path) -> None:
        self._folder, self._settings = folder, read_json(folder / "tokenizer_config.json")
        library = _extra("tokenizers")
        if not library.__version__.startswith("0."):  # transformers, too, needs one of those
            raise InputError(f"tokenizers {library.__version__} is too new: {_INSTALL}")
        tokenizer = library.Tokenizer
        try:
            self._tokenizer = tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # it raises nothing more particular
            raise ModelError(f"cannot read {folder / 'tokenizer.json'}: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def encode(self, prompt: str, as_chat: bool = True) -> list[int]:
        """As a user's message, if the folder has a chat template."""
        template = self._template() if as_chat else None
        text = prompt if template is None else self._rendered(template, prompt)
        try:
            return self._tokenizer.encode(text, add_special_tokens=template is None).ids
        except TypeError:
            raise InputError("the prompt is not valid Unicode text") from None

    def decode(self, tokens: Iterable[int]) -> Iterator[str]:
        """For each token, the text that it completes, which may be none."""
        stream = _extra("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
        return (stream.step(self._tokenizer, token) or "" for token in tokens)

    def _template(self) -> str | None:
        if (path := self._folder / "chat_template.jinja").is_file():
            return path.read_text("utf-8-sig", errors="replace")
        stored: Any = self._settings.get("chat_template")
        for each in cast(list[Any], stored if isinstance(stored, list) else [stored]):
            match each:
                case (str() as template) | {"name": "default", "template": str() as template}:
                    return template
                case None | {"name": str(), "template": str()}:
                    continue
                case _:
                    raise ModelError(f"the chat_template in {self._folder} should be text")
        return None

    def _rendered(self, template: str, prompt: str) -> str:
        """In a sandbox, since a template is a stranger's code."""
        jinja, sandbox = _extra("jinja2"), _extra("jinja2.sandbox")
        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )

        def refuse(message: str) -> NoReturn:
            raise jinja.TemplateError(message)

        special = {n: _content(x) for n, x in self._settings.items() if n.endswith("_token")}
        try:
            return environment.from_string(template).render(
                special,
                messages=[{"role": "user", "content": prompt}],
                add_generation_prompt=True,
                raise_exception=refuse,
                strftime_now=datetime.now().strftime,
            )
        except Exception as error:  # a template can divide by zero, or do any other wrong
            raise ModelError(f"the chat template in {self._folder} failed: {error}") from None


def _content(token: Any) -> Any:
    return cast(dict[str, str], token).get("content") if isinstance(token, dict) else token


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"text needs Clave's `generate` extra: {_INSTALL}") from None
