"""What an import has had to assume about open sizes. It starts again after each new assumption."""

from ..support.errors import DynamicShapeError
from ..support.sizes import OpenSizeError, Size, Symbol, bound, example, symbols_of
from .narrowing import Narrower, Revision

MOST_REVISIONS = 200


class Assumptions:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        """About the sizes that Clave has narrowed or fixed, where the model itself does not."""
        self._values: dict[str, Size] = {}
        self._order: list[str] = []
        self._computed: set[str] = set()
        self._revisions = 0

    def given(self, symbol: Symbol) -> Size:
        """What now stands for a dimension of an input."""
        if symbol.name not in self._values:
            self._values[symbol.name] = symbol.size
            self._order.append(symbol.name)
        return self._values[symbol.name]

    def computed(self, symbol: Symbol) -> Size:
        """The same for a size that depends on data."""
        self._computed.add(symbol.name)
        return self.given(symbol)

    def is_given(self, name: str) -> bool:
        return name in self._order and name not in self._computed

    def revise(self, error: OpenSizeError) -> None:
        """Meets a requirement of the model. Any other question gets its typical answer."""
        self._revisions += 1
        symbols = symbols_of([error.size])
        is_computed = any(symbol.name in self._computed for symbol in symbols)
        revision = None
        if self._revisions < MOST_REVISIONS and (error.is_required or not is_computed):
            revision = self._narrowing(error)
        if not revision and (is_computed or not symbols):
            raise DynamicShapeError(
                f"a shape in {error.node} depends on data in a way that one program cannot "
                f"follow ({error}): run it with `clave run` or clave.InferenceSession"
            )
        if not (revision and error.is_required):
            revision = revision or {symbol.name: symbol.like for symbol in symbols}
            changes = ", and ".join(map(_described, revision.items()))
            self.warnings.append(f"{changes}, since {error.node} depends on it")
        self._apply(revision)

    def _narrowing(self, error: OpenSizeError) -> Revision | None:
        narrower = Narrower(self._order, len(self._order) - len(self._computed))
        size, usual = error.size, example(error.size)
        match error.question:
            case "== 0" if error.is_required or usual == 0:
                return narrower.to_zero(size)
            case "== 0":
                return narrower.to_not_negative(size - 1 if usual > 0 else -size - 1)
            case ">= 0":
                return narrower.to_not_negative(
                    size if error.is_required or usual >= 0 else -size - 1
                )
            case None:
                return None

    def _apply(self, revision: Revision) -> None:
        for name, value in revision.items():
            for new in (x.name for x in symbols_of([value]) if x.name not in self._order):
                self._order.insert(self._order.index(name), new)
                self._computed |= {new} if name in self._computed else set()
        self._values = {name: bound(value, revision) for name, value in self._values.items()}


def _described(change: tuple[str, Size]) -> str:
    name, value = change
    symbols = symbols_of([value])
    if not symbols:
        return f"dimension {name!r} is fixed at {value}"
    is_narrowed = symbols[0].name == name
    return f"dimension {name!r} has to be {symbols[0].range if is_narrowed else value}"
