"""Graph IR as a StableHLO module, with its weights."""

import io
from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.printer import Printer

from ...dialects import graph
from ...support.errors import InputError
from ..simpler_ops import spell_out
from .blocks import convert_block
from .writer import Writer


def as_stablehlo(module: ModuleOp) -> str:
    if symbols := graph.symbols(module):
        names = ", ".join(symbol.name for symbol in symbols)
        raise InputError(f"cannot write StableHLO with open sizes: fix {names}")
    function = graph.main_function(module.clone())
    inputs, outputs = graph.runnable_specs(function)
    spell_out(function, lambda op: isinstance(op, graph.BitcastOp | graph.Expm1Op | graph.Log1pOp))
    writer = Writer()
    arguments = list(map(writer.new_value, inputs.values()))
    results = convert_block(writer, function.body.block, arguments)
    writer.terminate("func.return", results)
    parameters = _named(inputs, (f"{x.name}: {x.type}" for x in arguments))
    result_types = _named(outputs, (x.type for x in results))
    head = f"func.func public @main({parameters}) -> ({result_types}) {{"
    return "\n".join(["module {", head, *writer.lines, "}", "}", ""])


def _named(names: Iterable[str], entries: Iterable[str]) -> str:
    def quoted(name: str) -> str:
        Printer(text := io.StringIO()).print_string_literal(name)
        return text.getvalue()

    return ", ".join(f"{x} {{graph.name = {quoted(name)}}}" for name, x in zip(names, entries))
