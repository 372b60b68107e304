"""ONNX's plain node cases through Clave's optimiser, out to ONNX, and into onnxruntime."""

import tempfile
import warnings
from pathlib import Path

import onnx
import onnxruntime
from conformance import assert_similar, cases, plain

import clave


def round_trip(name):
    """`passed`, `not imported`, or what went wrong."""
    case = cases()[name]
    inputs, expected = map(plain, case.data_sets[0])
    feed = dict(zip((x.name for x in case.model.graph.input), inputs))
    try:
        with warnings.catch_warnings(action="ignore"):
            program = clave.parse_onnx(case.model, open_sizes=True).optimize()
    except clave.Error:
        return "not imported"
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    with tempfile.TemporaryDirectory() as folder:
        try:
            program.save(path := Path(folder, "case.onnx"))
            onnx.checker.check_model(path, full_check=True)
            session = onnxruntime.InferenceSession(path, options)
            assert_similar(session.run(None, {x: feed[x] for x in program.inputs}), expected, case)
        except Exception as error:
            return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
    return "passed"
