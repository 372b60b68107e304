"""Faults to plant in the compiler. Each takes pytest's `monkeypatch`."""

from xdsl.pattern_rewriter import RewritePattern

from clave.dialects import graph
from clave.lowering.codegen.region_kernel import RegionKernel
from clave.passes.fold_batchnorm import FoldBatchNorm
from clave.passes.matching import replace, tensor


def in_kernel(monkeypatch, is_chosen, factor=1.05):
    """The chosen anchors' kernels store results that are a little too large."""
    store = RegionKernel.store

    def wrong_store(k, at, value, *mask):
        store(k, at, value * factor if is_chosen(k.region.anchor) else value, *mask)

    monkeypatch.setattr(RegionKernel, "store", wrong_store)


def in_pass(monkeypatch, is_chosen):
    """`fold-batchnorm` drops the chosen batch norms."""

    class DropBatchNorm(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if isinstance(op, graph.BatchNormOp) and is_chosen(op):
                replace(rewriter, op, tensor(rewriter, op.input))

    monkeypatch.setattr(FoldBatchNorm, "patterns", (DropBatchNorm(), *FoldBatchNorm.patterns))
