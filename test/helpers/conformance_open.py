"""Runs ONNX's plain node cases with every dimension open."""

import re
from dataclasses import dataclass
from functools import cache

from conformance import assert_similar, cases, plain, run_case
from onnx import TensorProto
from open_models import run_open, with_constants

import clave

PLAIN_TYPES = {
    getattr(TensorProto, name)
    for name in (
        *("BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE"),
        *(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
    )
}

DIFFER_ONLY_WHEN_OPEN = {"test_attention_4d_causal_fp16_expanded"}
"""Two of its results miss the tolerance by the last bits of float16. It counts as a failure."""


@dataclass(frozen=True)
class OpenOutcome:
    verdict: str
    """`open`, `bound` or `static` if the case passes, and else `refused`, `differs` or `crashed`.

    Clave has narrowed or fixed a dimension of a `bound` case, with a warning. A `static` one is not
    one program, or its inputs break what that assumes, so a session compiles for them alone.
    """
    detail: str = ""

    @property
    def operators(self):
        return set(re.findall(r"([\w.]+) node '", self.detail))


@cache
def plain_cases():
    """Those of the default domain whose inputs and outputs are tensors of the usual types."""

    def is_plain(model):
        infos = (*model.graph.input, *model.graph.output)
        return all(info.type.tensor_type.elem_type in PLAIN_TYPES for info in infos) and not any(
            node.domain for node in model.graph.node
        )

    return [n for n, case in cases().items() if is_plain(case.model) and "training" not in n]


def feed_of(case, inputs):
    return {info.name: x for info, x in zip(case.model.graph.input, plain(inputs))}


def run_both_ways(name, device):
    """As the suite has it, and with the inputs that are axes, shapes or counts stored."""
    fed = run_open_case(name, device)
    return fed, fed if fed.verdict == "open" else run_open_case(name, device, stores_settings=True)


def run_open_case(name, device, stores_settings=False):
    case = cases()[name]
    ((inputs, expected),) = case.data_sets
    model, feed = case.model, feed_of(case, inputs)
    try:
        model, feed = with_constants(model, feed) if stores_settings else (model, feed)
        results, cautions = run_open(model, feed, device.lower())
        assert_similar(results, plain(expected), case)
    except clave.Error as error:
        static = run_case(name, device)
        verdict = "static" if static.verdict == "passed" else static.verdict
        return OpenOutcome(verdict, str(error))
    except AssertionError as error:
        return OpenOutcome("differs", " ".join(str(error).split())[:300])
    except Exception as error:
        return OpenOutcome("crashed", repr(error))
    return OpenOutcome("bound" if cautions else "open", "; ".join(cautions))
