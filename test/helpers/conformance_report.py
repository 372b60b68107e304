"""`make conformance`: runs every node case on OpenCL and on ref, and writes docs/operators.md."""

import argparse
import multiprocessing
import sys
import textwrap
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import onnx
from conformance import cases, known_failures, run_case

from clave.frontends.onnx.operators import CONVERTERS
from clave.frontends.onnx.schemas import defined_by_body
from clave.frontends.onnx.walking import operator_of
from clave.frontends.tf.operators import CONVERTERS as TF_CONVERTERS
from clave.runtime.devices import choose_device

PAGE = """# Operators

`make conformance` writes this page. [Importing](importing.md) explains the limits.

## ONNX node cases

The {total:,} node cases of onnx {version}, through `clave.backend`, at the suite's own tolerances:

| Target | Passed | Refused | Differ | Crashed |
|---|---|---|---|---|
{totals}

[`known_failures.txt`](../test/frontends/known_failures.txt) gives the reason for each case that is
refused or differs. Only an input that decides a shape or an axis becomes a constant. These
{idle_count} cases pass without launching a kernel, since each output is an input, is empty, or
follows from shapes alone:

<details><summary>Cases with no kernel</summary>

{idle}

</details>

## ONNX operators

A case counts for each operator in it. "By definition" means that Clave imports ONNX's own function
body.

| Operator | Imported | Cases | Pass on OpenCL | Pass on ref |
|---|---|---|---|---|
{operators}

## TensorFlow operators

{tf_count} operators: {tf}
"""


def run_all(device):
    """In fresh processes, since a driver does not survive a fork."""
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return dict(zip(cases(), pool.map(partial(run_case, device=device), cases(), chunksize=8)))


def operator_rows(results):
    users = defaultdict(list)
    for name, case in cases().items():
        for operator in set(map(operator_of, case.model.graph.node)):
            users[operator].append(name)
    for operator in sorted({*users, *CONVERTERS}, key=lambda name: ("." in name, name)):
        how = "by definition" if operator in defined_by_body() else "no"
        passed = [sum(own[n].verdict == "passed" for n in users[operator]) for own in results]
        yield row(operator, "yes" if operator in CONVERTERS else how, len(users[operator]), *passed)


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def page(on_device, on_ref):
    def total(target, results):
        counts = Counter(outcome.verdict for outcome in results.values())
        return row(target, *(f"{counts[v]:,}" for v in ("passed", "refused", "differs", "crashed")))

    idle = [n for n, o in on_device.items() if o.verdict == "passed" and not o.launched]
    return PAGE.format(
        total=len(cases()),
        version=onnx.__version__,
        totals=f"{total(choose_device(), on_device)}\n{total('`ref`', on_ref)}",
        idle_count=len(idle),
        idle=textwrap.fill(", ".join(f"`{name.removeprefix('test_')}`" for name in idle), 100),
        operators="\n".join(operator_rows([on_device, on_ref])),
        tf_count=len(TF_CONVERTERS),
        tf=textwrap.fill(", ".join(sorted(TF_CONVERTERS)), 100),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    path, known = parser.parse_args().page, known_failures()
    results = {device: run_all(device) for device in ("AUTO", "REF")}
    path.write_text(page(*results.values()), encoding="utf-8")
    surprises = [
        f"{device} {name} {outcome.verdict} {outcome.detail}"
        for device, outcomes in results.items()
        for name, outcome in outcomes.items()
        if outcome.verdict != "passed"
        and (name not in known or outcome.verdict != known[name].verdict)
    ]
    sys.exit("\n".join(surprises) or 0)


if __name__ == "__main__":
    main()
