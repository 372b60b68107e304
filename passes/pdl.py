"""The `apply-pdl` pass: xDSL's, through Clave's driver."""

from dataclasses import dataclass
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import pdl
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreters.pdl import PDLRewritePattern
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ..dialects.definition import Op
from ..dialects.locations import describe
from ..dialects.storage import read_text
from ..dialects.text import new_context, parse_ir
from ..support.errors import Error, PatternError
from .driver import apply_patterns

_DECLARATIONS = "exact", "spreads_nan", "may_overflow"


class PdlRule(RewritePattern):
    """A `pdl.pattern`, which declares what a class would with attributes of the same names."""

    def __init__(self, rewrite: pdl.RewriteOp, ctx: Context) -> None:
        self._pattern = PDLRewritePattern(rewrite, ctx, None)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        rewriter.operation_insertion_handler.append(_with_defaults)
        try:
            self._pattern.match_and_rewrite(op, rewriter)
        except (Error, MemoryError):
            raise
        except Exception as error:  # a traceback would show xDSL's interpreter, and not the rule
            heading = f"the rule {type(self).__name__} failed on {describe(op)}"
            raise PatternError(f"{heading}: {_cause(error)}") from error
        finally:
            rewriter.operation_insertion_handler.remove(_with_defaults)


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return "it uses a value that it has neither matched from its root nor built by then"
    return " ".join(str(error).split())


def _with_defaults(op: Operation) -> None:
    if isinstance(op, Op):
        op.complete_settings()


def _rule(rewrite: pdl.RewriteOp, number: int, ctx: Context) -> PdlRule:
    """In a class of its own, whose name messages and statistics give."""
    pattern = rewrite.parent_op()
    assert isinstance(pattern, pdl.PatternOp)
    name = pattern.sym_name.data if pattern.sym_name else f"Rule{number}"
    if rewrite.root is None:
        raise PatternError(f"the pdl.rewrite of the rule {name} does not name its root")
    declared = {each: each in pattern.attributes for each in _DECLARATIONS}
    return type(name, (PdlRule,), declared | {"__module__": "pdl"})(rewrite, ctx)


@dataclass(frozen=True)
class ApplyPdl(ModulePass):
    """Applies the PDL rules of `pdl_file`, or else those in the module itself."""

    name = "apply-pdl"
    pdl_file: str | None = None

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        source = op
        if self.pdl_file is not None:
            (context := new_context()).load_dialect(pdl.PDL)
            source = parse_ir(read_text(Path(self.pdl_file)), self.pdl_file, context=context)
        rewrites = [each for each in source.walk() if isinstance(each, pdl.RewriteOp)]
        apply_patterns(op, [_rule(each, n, ctx) for n, each in enumerate(rewrites, 1)])
