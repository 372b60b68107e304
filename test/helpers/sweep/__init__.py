"""Compares Clave with an independent judge, on many seeded combinations for each operator.

`ref` shares the importer's mistakes, so it cannot find them. A judge has a `Sweep`, whose
generators each draw a `Case`, and a test in test/sweep that calls `Sweep.check` for each operator.

| Module | Job |
|---|---|
| `drawing` | Random choices, shapes and arrays |
| `comparing` | When two results are the same |
| `running` | The registry of generators, seeds and counts |
| `differences` | Where Clave differs from a judge on purpose, and why |
| `onnx_cases` | Cases for onnxruntime, whose generators are the files in `onnx_generators` |
"""

from .drawing import Draw
from .running import Case, RefusedError, Sweep

__all__ = ["Case", "Draw", "RefusedError", "Sweep"]
