"""Descriptions of ops and passes, from their definitions."""

import inspect
import re
from typing import cast

from xdsl.ir import Operation

from ..dialects import DIALECTS
from ..dialects.definition import PLUGGED_IN, Op, SettingField

UPSTREAM_PASSES = {
    "cse": "Merges identical ops (from xDSL).",
    "dce": "Removes unused ops (from xDSL).",
}


def all_ops() -> dict[str, type[Operation]]:
    return {
        op.name: op
        for dialect in DIALECTS.values()
        for op in sorted(dialect().operations, key=lambda op: op.name)
    } | PLUGGED_IN


def description(kind: type) -> str:
    return inspect.cleandoc(kind.__doc__ or "")


def pass_description(kind: type) -> str:
    return UPSTREAM_PASSES.get(getattr(kind, "name", "")) or description(kind)


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def op_facts(op: type[Operation]) -> dict[str, str]:
    """Its operands, its settings with their types, and the element types that it takes."""
    fields = (op if issubclass(op, Op) else Op).FIELDS
    settings = {name: field for name, field in fields.items() if isinstance(field, SettingField)}
    facts = {
        "Operands": [name for name in fields if name not in settings],
        "Settings": [
            _setting(name, field) for name, field in settings.items() if not field.from_type
        ],
        "Element types": cast(list[str], getattr(op, "DTYPES", [])),
    }
    return {title: ", ".join(items) for title, items in facts.items() if items}


def _setting(name: str, field: SettingField) -> str:
    hint = inspect.formatannotation(field.hint)
    hint = re.sub(r"Literal\[(.*)\]", lambda m: m[1].replace("'", "").replace(", ", "|"), hint)
    return f"{name}{'?' if field.default else ''}: {hint}"
