import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from commands import ROOT

import clave

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def blocks(language):
    text = (ROOT / "docs/patterns.md").read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_tutorial(tmp_path):
    for language, suffix in ("python", "py"), ("mlir", "mlir"):
        (code,), name = blocks(language), f"negated_difference.{suffix}"
        assert code == (ROOT / "examples" / name).read_text()
        (tmp_path / name).write_text(code)
    assert len(blocks("python")[0].splitlines()) <= 15
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["sh", "-ec", "".join(blocks("sh"))]
    subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    assert "graph.sub %b, %a" in (tmp_path / "rewritten.mlir").read_text()


def test_the_reference_is_current():
    for path, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "run `make docs`"


def test_every_public_name_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    from clave import passes

    assert not [name for name in [*clave.__all__, *passes.__all__] if name not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
