"""Users' names stay text, wherever they go."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnx_models import CASES, random, small_network
from playwright.sync_api import sync_playwright

X = 'a="b"/c\\ */ é,=1'
Y = "</script><script>document.title='run'</script> &amp; {js} 名"


@pytest.fixture
def model(driver):
    network, _ = small_network(names=(X, Y))
    network.graph.node[0].name = X + Y
    network.graph.input[0].type.tensor_type.shape.dim[0].dim_param = X
    onnx.save(network, "odd.onnx")
    return "odd.onnx"


def test_flags_take_them(driver, model):
    np.save("x.npy", random(2, 3, 8, 8))
    for flags in [
        ["--input", f"{X}=x.npy"],
        ["--input-shape", f"{X}=2,3,8,8", "--fill0", X],
        ["--dim", f"{X}=2", "--fill1", X, "--output-name", Y],
    ]:
        assert driver("run", model, *flags, "-o", "y.npz").startswith(f"{Y}: float32[2, 7]")
        assert list(np.load("y.npz")) == [Y]


def test_json_holds_them_and_opencl_does_not(driver, model):
    manifest = json.loads(driver("compile", model, "--json"))["description"]["manifest"]
    assert [name for name, _ in manifest["inputs"] + manifest["outputs"]] == [X, Y]
    for kernel in manifest["kernels"].values():
        assert kernel["source"].isascii()
        assert "script" not in kernel["source"]


def drawn_text(source):
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True)
    return [each.text for each in ElementTree.fromstring(svg.stdout).findall(".//{*}text")]


@pytest.mark.system
@pytest.mark.parametrize("command", ["read", "compile"])
def test_graphviz_draws_them(driver, model, command):
    assert {X, Y, X + Y} <= set(drawn_text(driver(command, model, "--graphviz")))
    assert X + Y not in drawn_text(driver(command, model, "-g", "--brief"))
    loops = drawn_text(driver(command, CASES / "tf/family_control/model.pb", "-g"))
    assert any(text.endswith("while") for text in loops)


@pytest.mark.system
def test_the_page_in_a_browser(driver, model):
    driver("perf", model, "-n", 3, "--html", "page.html")
    address, requests, errors = Path("page.html").resolve().as_uri(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        assert page.title() == "Profile of odd.onnx"
        names = page.locator("#kernels td button")
        assert page.locator("circle.kernel").count() == names.count() >= 4

        for is_reversed in False, True:
            page.locator("#kernels th button", has_text="Name").click()
            assert names.all_inner_texts() == sorted(names.all_inner_texts(), reverse=is_reversed)

        names.filter(has_text="conv").click()
        assert X + Y in page.locator("#nodes").text_content()
        assert "kernel.func @conv" in page.locator("#ir").inner_text()
        assert "__global" in page.locator("#opencl").inner_text()
    assert (requests, errors) == ([address], [])
