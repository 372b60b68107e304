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
from conformance_open import DIFFER_ONLY_WHEN_OPEN, plain_cases, run_both_ways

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

## With open sizes

Each dimension of each input gets a name of its own, in the {plain:,} cases of the default domain
that have only plain tensors. They run on `ref`, at the suite's shapes.

- **Open:** one program, and Clave fixes nothing. Dimensions that the operator's rules tie together
  are still tied, and an open size that is broadcast is taken to equal the other.
- **Bound:** one program, in which Clave narrows or fixes a dimension, with a warning.
- **Static:** not one program, or not for these inputs. A session compiles for their sizes alone.

| Axes, shapes and counts are | Open | Bound | Static | Fail |
|---|---|---|---|---|
{open_totals}

These operators bind in some case, even with such inputs stored. Mostly it is the size of a
window or a scale, or the length of an axis that decides a rank, which a model seldom leaves open:

{binding}

These need the value of an input, in some case, to be one program:

{needing}

## ONNX operators

A case counts for each operator in it. "By definition" means that Clave imports ONNX's own function
body.

| Operator | Imported | Cases | Pass on OpenCL | Pass on ref |
|---|---|---|---|---|
{operators}

## TensorFlow operators

{tf_count} operators: {tf}
"""


def run_all(run, names, device):
    """In fresh processes, since a driver does not survive a fork."""
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return dict(zip(names, pool.map(partial(run, device=device), names, chunksize=8)))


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


def open_sections(pairs):
    """From each plain case's outcomes: with its settings fed, and with them stored."""
    fed, stored = zip(*pairs.values())

    def total(label, outcomes):
        counts = Counter(outcome.verdict for outcome in outcomes)
        passed = [counts[verdict] for verdict in ("open", "bound", "static")]
        share = f"{passed[0]:,} ({passed[0] / len(pairs):.1%})"
        return row(label, share, *passed[1:], len(pairs) - sum(passed))

    def listed(operators):
        return textwrap.fill(", ".join(sorted(operators)), 100)

    needing = (
        operator_of(cases()[name].model.graph.node[0])
        for name, (outcome, _) in pairs.items()
        if "the values in input" in outcome.detail and len(cases()[name].model.graph.node) == 1
    )
    alone = (x for name, (_, x) in pairs.items() if len(cases()[name].model.graph.node) == 1)
    return {
        "plain": len(pairs),
        "open_totals": f"{total('Inputs, as in the suite', fed)}\n{total('Stored', stored)}",
        "binding": listed({op for x in alone if x.verdict == "bound" for op in x.operators}),
        "needing": listed(set(needing)),
    }


def page(on_device, on_ref, opened):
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
        **open_sections(opened),
        tf_count=len(TF_CONVERTERS),
        tf=textwrap.fill(", ".join(sorted(TF_CONVERTERS)), 100),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    path, known = parser.parse_args().page, known_failures()
    results = {device: run_all(run_case, cases(), device) for device in ("AUTO", "REF")}
    opened = run_all(run_both_ways, plain_cases(), "REF")
    path.write_text(page(*results.values(), opened), encoding="utf-8")
    for position, label in enumerate(["open", "open and stored"]):
        results[label] = {n: opened[n][position] for n in opened.keys() - DIFFER_ONLY_WHEN_OPEN}
    surprises = [
        f"{device} {name} {outcome.verdict} {outcome.detail}"
        for device, outcomes in results.items()
        for name, outcome in outcomes.items()
        if outcome.verdict not in ("passed", "open", "bound", "static")
        and (name not in known or outcome.verdict != known[name].verdict)
    ]
    sys.exit("\n".join(surprises) or 0)


if __name__ == "__main__":
    main()
