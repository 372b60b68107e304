"""A session's model, opened no further than the cache makes necessary."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from .cache import ProgramCache, options_key
from .held_model import HeldModel, hold
from .stages import SessionOptions

if TYPE_CHECKING:
    from ...frontends.source import SourceModel
    from .compiler import SessionCompiler


class SessionModel:
    """Opening it leaves the driver alone, so a server may still fork."""

    def __init__(self, model: object, nhwc: bool, options: SessionOptions) -> None:
        key = options_key(options)
        held = hold(model, nhwc) if key else None
        self._model, self._options = held or _opened(model, nhwc), options
        self.cache = ProgramCache(held, options) if held else None
        self.interface = (self.cache and self.cache.interface()) or self.compiler.interface()
        if self.cache and not self.cache.complete_key(self.interface):
            self.cache = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != "compiler"}

    @property
    def compiles_kernels(self) -> bool:
        return self._options.target != "ref"

    @cached_property
    def compiler(self) -> "SessionCompiler":
        from .compiler import SessionCompiler

        model = self._model.parsed() if isinstance(self._model, HeldModel) else self._model
        return SessionCompiler(model, self._options)


def _opened(model: Any, nhwc: bool) -> "SourceModel":
    from ..loading import open_model

    return open_model(model, nhwc=nhwc)
