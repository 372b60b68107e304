"""The example plug-in as an installed package, and Clave's IR in MLIR's own parser."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from commands import ROOT, call
from every_op import LOOP
from language_models import decoder
from onnx_models import small_network

import clave
from clave.dialects.storage import stored_arrays
from clave.dialects.text import parse_ir, print_ir
from clave.lowering.pipeline import STEPS

pytestmark = pytest.mark.system


def test_the_example_package_passes_its_own_tests(tmp_path):
    source = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    found = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])
    assert "Passed: 2" in call("lit", "-v", source / "test", PATH=path, PYTHONPATH=found)


@pytest.mark.parametrize("like", ["zen4", "h100"])
def test_mlir_opt_parses_the_generic_form_of_every_stage(like, tmp_path):
    (file := tmp_path / "stages.mlir").write_text(LOOP)
    programs = [clave.parse_mlir(file), clave.quantize_fp16(clave.parse_onnx(small_network()[0]))]
    programs.append(clave.parse_onnx(decoder(), open_sizes=True))
    texts = []
    for program in programs:
        for step in (f"describe-device{{like={like}}}", "optimize", *STEPS):
            program = program.run_passes(step)
            texts.append(print_ir(program.to_module(), locations=True, generic=True))
    file.write_text("// -----\n".join(dict.fromkeys(texts)))
    flags = "--allow-unregistered-dialect", "--split-input-file", "-o", tmp_path / "parsed.mlir"
    call("mlir-opt-19", file, *flags)
    parsed = (tmp_path / "parsed.mlir").read_text()
    assert all(name in parsed for name in ("graph.while", "host.dispatch", "kernel.func"))
    weights = {x: array.view for x, array in stored_arrays(program.to_module()).items()}
    assert print_ir(parse_ir(texts[-1], weights=weights)) == str(program)
