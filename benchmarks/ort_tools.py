"""Puts real models through onnxruntime's own tools, and checks Clave on what those write.

In a deep model, a value on the boundary between two codes may take either, and the rest then
drifts. So where activations are rounded, Clave has to be about as near to onnxruntime as the tool's
result is to the original.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import onnx
from measuring import print_header, print_row
from real_models import MODELS

import clave

sys.path.append(str(Path(__file__).parents[1] / "test" / "helpers"))
from onnxruntime_tools import TOOLS, Network, distance, put_through, session, typed_for

# The optimiser's name for each, its heads and its width.
SETTINGS = {
    "minilm": ("bert", 12, 384),
    "bert": ("bert", 12, 768),
    "vit": ("vit", 12, 768),
    "lstm": ("bert", 0, 0),
}
ROUNDING = {
    "QuantizeLinear",
    "DynamicQuantizeLinear",
    "DynamicQuantizeMatMul",
    "DynamicQuantizeLSTM",
}
# Quantising all of a text model would include its mask, and leave only noise to compare. The LSTM's
# weights become constants in the optimiser.
USUAL = {
    "minilm": [
        *("optimizer+float16", "optimizer+dynamic-u8-channels"),
        *("qdq-products", "operators-products", "hqq"),
    ],
    "bert": ["optimizer", "optimizer+4-bit"],
    "vit": ["optimizer", "optimizer+dynamic-s8"],
    "lstm": ["optimizer+float16", "optimizer+dynamic-s8", "optimizer+dynamic-u8-channels"],
}


def check(name: str, tools: str, folder: Path) -> bool:
    model = MODELS[name]
    sample = model.inputs(1)
    path = put_through(model.path(), tools, Network(*SETTINGS[name], [sample]), folder)
    inputs = typed_for(path, sample)
    expected = session(path).run(None, inputs)[0]
    found = distance(clave.InferenceSession(path).run(None, inputs)[0], expected)
    loss = distance(expected, session(model.path()).run(None, sample)[0])
    operators = {node.op_type for node in onnx.load(path).graph.node}
    allowed = 1e-2 if "float16" in tools else 1.5 * loss if operators & ROUNDING else 0
    passed = found <= max(allowed, model.tolerance)
    print_row(f"{name}: {tools}", f"{found:.1e}", f"{loss:.1e}", "ok" if passed else "FAILED")
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=USUAL)
    parser.add_argument("--tools", nargs="+", help=f"of {', '.join(TOOLS)}, or several joined by +")
    options, failures = parser.parse_args(), 0
    logging.disable(logging.WARNING)
    print_header("Model and tools", "Clave's error", "The tools'", "")
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            for tools in options.tools or USUAL[name]:
                failures += not check(name, tools, Path(folder))
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
