"""`make docs`: writes the reference of ops and of passes, from their docstrings."""

from collections.abc import Iterator
from pathlib import Path

from clave.api.pass_registry import CLAVE_PASSES
from clave.dialects import DIALECTS
from clave.passes.driver import is_exact
from clave.tools.reference import all_ops, description, first_line, op_facts


def ops() -> Iterator[str]:
    yield "# Ops"
    yield (
        "`make docs` writes this page from the docstrings. `clave op NAME` prints one entry.\n"
        "An op is spelled `%result = dialect.name %operand, setting = value : type`.\n"
        "A setting that is marked `?` has a default."
    )
    for dialect in DIALECTS:
        yield f"## {dialect}"
        for name, op in all_ops().items():
            if name.startswith(f"{dialect}."):
                yield f"### `{name}` ({op.__name__})"
                yield description(op)
                yield "\n".join(f"- {title}: `{fact}`" for title, fact in op_facts(op).items())


def passes() -> Iterator[str]:
    yield "# Passes"
    yield (
        "`make docs` writes this page from the docstrings. A pattern that is not exact may round\n"
        "differently, and so fires only under fast math, unless lowering needs it."
    )
    for name, factory in CLAVE_PASSES.items():
        yield f"## `{name}`"
        yield description(kind := factory())
        if patterns := getattr(kind, "patterns", ()):
            rules = (first_line(description(type(each))).replace("|", "\\|") for each in patterns)
            rows = [
                f"| `{type(each).__name__}` | {'yes' * is_exact(each)} | {rule.replace('*', '×')} |"
                for each, rule in zip(patterns, rules)
            ]
            yield "\n".join(["| Pattern | Exact | Rule |", "|---|---|---|", *rows])


def pages() -> dict[Path, str]:
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n\n".join(filter(None, page())) + "\n"
        for page in (ops, passes)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
