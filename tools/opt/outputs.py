"""What `clave-opt` can print in place of IR."""

import re
import sys
from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ...api.pass_registry import CLAVE_PASSES, PassFactory, installed_passes, own_patterns
from ...dialects import graph
from ...dialects.text import print_ir
from ...passes.driver import run_pass
from ...support.dtypes import TensorSpec
from ..reference import UPSTREAM_PASSES, description, first_line, pass_description

TARGETS = ("mlir", "opencl", "stablehlo", "checks")


def opencl(module: ModuleOp, context: Context) -> str:
    """Lowers whatever is not lowered yet."""
    from ...lowering.opencl import print_opencl
    from ...lowering.pipeline import Lower

    run_pass(Lower(), context, module)
    return print_opencl(module)


def results(module: ModuleOp) -> str:
    """The outputs of each function: from the reference or, once there are kernels, a device."""
    from ...api.program import Program

    target = "ref" if len(graph.functions(module)) == len(module.ops) else "auto"
    lines: list[str] = []
    for function in graph.functions(module):
        rest = [op for op in module.ops if op not in graph.functions(module)]
        program = Program(ModuleOp([op.clone() for op in (function, *rest)], module.attributes))
        outputs = program.compile(target, optimize=False).run(program.sample_inputs())
        for name, array in outputs.items():
            text = np.array2string(array, sys.maxsize, separator=", ", formatter={"all": str})
            title = f"@{function.sym_name.data} {name}: {TensorSpec.of(array)}"
            lines.append(f"{title} = {' '.join(text.split())}\n")
    return "".join(lines)


def check_lines(module: ModuleOp) -> str:
    """A draft of a FileCheck test: a label for each function, and a capture for each value."""
    lines: list[str] = []
    captured: set[str] = set()

    def capture(match: re.Match[str]) -> str:
        if not match[1]:
            return "{{\\[}}" if match[0] == "[" else match[0]
        name = re.sub(r"\W", "_", match[1] if match[1][0].isalpha() else f"v{match[1]}").upper()
        is_new = name not in captured
        captured.add(name)
        return f"[[{name}:%[a-zA-Z0-9_]+]]" if is_new else f"[[{name}]]"

    for op in module.ops:
        captured.clear()
        header, *body = (line.strip() for line in print_ir(op).splitlines())
        label, parenthesis, signature = header.partition("(")
        lines.append(f"// CHECK-LABEL: {label}{parenthesis}")
        for directive, line in [("SAME", signature), *(("NEXT", line) for line in body)]:
            # A bracket before another bracket or a capture would read as the start of a variable.
            if pattern := re.sub(r'"(?:[^"\\]|\\.)*"|%([\w$.-]+)|\[(?=[\[%])', capture, line):
                lines.append(f"// CHECK-{directive}:  {pattern}")
    return "\n".join(lines) + "\n"


def pattern_list() -> str:
    kinds = own_patterns().items()
    return "".join(f"{name:<34} {first_line(description(kind))}\n" for name, kind in kinds)


def pass_list(
    available: Mapping[str, PassFactory], loaded: Sequence[Mapping[str, PassFactory]]
) -> str:
    names = [
        *CLAVE_PASSES,
        *UPSTREAM_PASSES,
        *installed_passes(),
        *(n for each in loaded for n in each),
    ]
    lines = [
        f"{name:<21} {first_line(pass_description(available[name]()))}"
        for name in dict.fromkeys(names)
    ]
    return "\n".join([*lines, "", "All other passes of xdsl-opt are there too.", ""])
