"""What an exported model tells its caller about its inputs, outputs and open dimensions."""

from collections.abc import Iterator, Mapping

from ...support.dtypes import TensorSpec
from ...support.manifest import Manifest
from ...support.sizes import Dim, Size
from .size_code import SizeCode, in_comment
from .spelling import braced, indented, string_literal


def signature_comment(manifest: Manifest, sizes: SizeCode) -> Iterator[str]:
    for role, specs in _roles(manifest).items():
        for position, (name, spec) in enumerate(specs.items()):
            yield f" *   {role} {position}: {string_literal(name)}, {in_comment(spec)}"
    for symbol in sizes.symbols:
        source = ", from data" if sizes.is_from_data(symbol) else ""
        yield f" *   dimension {string_literal(symbol.name)} {symbol.range}{source}"


def tables(manifest: Manifest, sizes: SizeCode, model: str) -> Iterator[str]:
    def number(size: Size) -> object:
        return f"{model}_OPEN" if isinstance(size, Dim) else size

    for role, specs in _roles(manifest).items():
        rows: list[list[object]] = []
        for position, (name, spec) in enumerate(specs.items()):
            lengths, formulas = f"{role}{position}_lengths", f"{role}{position}_dimensions"
            shape = spec.shape or (1,)
            yield f"static const size_t {lengths}[] = {braced(map(number, shape))};"
            yield f"static const char* const {formulas}[] = {braced(map(_formula, shape))};"
            is_optional = int(role == "input" and name in manifest.defaults)
            names = string_literal(name), string_literal(spec.dtype.name.lower())
            rows.append([*names, spec.rank, lengths, number(spec.nbytes), is_optional, formulas])
        yield from _table(f"{model}_tensor {model}_{role}s", rows)
    rows = [
        [string_literal(x.name), x.low, x.high, int(sizes.is_from_data(x))] for x in sizes.symbols
    ]
    yield from _table(f"{model}_dimension {model}_dimensions", rows)


def _roles(manifest: Manifest) -> dict[str, Mapping[str, TensorSpec]]:
    return {"input": manifest.signature.inputs, "output": manifest.signature.outputs}


def _formula(size: Size) -> str:
    return string_literal(str(size)) if isinstance(size, Dim) else "nullptr"


def _table(declaration: str, rows: list[list[object]]) -> list[str]:
    """It ends with an entry that has no name."""
    return [f"const {declaration}[] = {{", *indented(f"{braced(x)}," for x in [*rows, []]), "};"]
