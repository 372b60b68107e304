import os
import re
import runpy
import shutil
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import ROOT, call
from onnx_models import make_model, node, random

import clave

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
READERS_NAMES = """
import runpy, subprocess, numpy, clave
array = start = numpy.load("input.npy")
batches, samples, steps = [array], [{"x": array}], 2
program = clave.parse_onnx("model.onnx")
globals().update({k: v for k, v in runpy.run_path("my_pattern.py").items() if k[0] != "_"})
"""


def blocks(page, languages="python|sh"):
    return re.findall(rf"```({languages})\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def write_readers_files(folder):
    """What the examples suppose that a reader has."""
    x = random(1, 16)
    product = node("MatMul", ["x", "w"], ["p"], "/encoder/MatMul_7")
    model = make_model(
        [product, node("Relu", ["p"], ["y"])], {"x": x}, ["y"], {"w": random(16, 16)}
    )
    onnx.save(model, folder / "model.onnx")
    text = make_model([node("Softmax", ["x"], ["y"])], {"x": x}, shapes={"x": ["batch", "seq"]})
    onnx.save(text, folder / "text.onnx")
    (folder / "photos").mkdir()
    for name in "input.npy", "photos/first.npy":
        np.save(folder / name, x)
    np.savez(folder / "photos.npz", x=x)
    shutil.copy(ROOT / "examples/negated_difference.py", folder / "my_pattern.py")
    for path in (*ROOT.glob("examples/*.mlir"), *ROOT.glob("examples/*.py")):
        shutil.copy(path, folder)
    shutil.copy(ROOT / "examples/c/deploy.c", folder / "app.c")


@pytest.mark.system  # some need CMake and a C compiler
@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path):
    write_readers_files(tmp_path)
    script = [READERS_NAMES]
    for language, run in groupby(blocks(page), key=lambda block: block[0]):
        code = "".join(code for _, code in run if not code.startswith("make "))  # CI's own steps
        if language == "python":
            script.append(code)
        else:
            script.append(
                f"if __name__ == '__main__': subprocess.run(['sh', '-ec', {code!r}], check=True)"
            )
    (tmp_path / "page.py").write_text("\n".join(script), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    call(sys.executable, "page.py", cwd=tmp_path, PATH=path)


def test_the_tutorial_shows_its_files():
    for language, suffix in ("python", "py"), ("mlir", "mlir"):
        (_, code), *_ = blocks(ROOT / "docs/patterns.md", language)
        assert code == (ROOT / f"examples/negated_difference.{suffix}").read_text()
        assert language == "mlir" or len(code.splitlines()) <= 15
        (_, code), *_ = blocks(ROOT / "docs/plugins.md", language)
        assert code == (ROOT / f"examples/log_sum_exp.{suffix}").read_text()


def test_the_reference_is_current():
    for path, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_every_public_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    from clave import passes

    assert not [name for name in [*clave.__all__, *passes.__all__] if name not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
