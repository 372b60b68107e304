import json
from pathlib import Path

import pytest
from graphs import Graph, dot, scheduled

from clave import DType
from clave.api.profiling.report import profile


def test_the_report_adds_up(driver):
    report = json.loads(driver("perf", "net.onnx", "--batch", 4, "-n", 5, "--json", "--trace", "t"))
    assert (report["version"], report["iterations"], report["with_transfers"]) == (1, 5, False)
    assert report["inferences_per_s"] == pytest.approx(4e3 / report["median_ms"])
    for rows in report["kernels"], report["kinds"]:
        assert sum(row["share"] for row in rows) == pytest.approx(1)
    (conv,) = (row for row in report["kinds"] if row["name"] == "conv")
    assert conv["nodes"] == ["conv", "norm", "relu"]
    assert conv["gflops"] * conv["ms"] * 1e6 == pytest.approx(4 * 5 * 8 * 8 * (2 * 27 + 2))
    assert report["code"].keys() == {row["name"] for row in report["kernels"]}
    launches = [e for e in json.loads(Path("t").read_text())["traceEvents"] if e["ph"] == "X"]
    assert [event["name"] for event in launches] == [each["kernel"] for each in report["timeline"]]


def test_it_says_whether_it_counted_transfers(driver):
    assert "without host transfers" in driver("perf", "net.onnx", "-n", 2, "--ref")
    printed = driver("perf", "net.onnx", "-n", 2, "--enable-offload-copy")
    assert "with host transfers" in printed
    assert "GFLOP/s" in printed


def test_the_first_format_keeps_its_keys(driver):
    stored = json.loads((Path(__file__).parents[1] / "formats/1/profile.json").read_text())
    driver("perf", "net.onnx", "-n", 2, "-o", "report.json")
    current = json.loads(Path("report.json").read_text())
    assert stored.keys() <= current.keys()
    assert stored["kernels"][0].keys() <= current["kernels"][0].keys()


@pytest.mark.long
@pytest.mark.parametrize(
    ("between", "also_returned", "reason"),
    [
        ("graph.abs %0", "%x", "its scores or weights go through graph.abs"),
        ("graph.add %0, %0", "%2", "its scores or weights have another use"),
    ],
)
def test_it_ends_with_the_losses_and_their_reasons(driver, between, also_returned, reason):
    square = "tensor<2x96x96xf32>"
    Path("a.mlir").write_text(f"""
        func.func @main(%x: {square}) -> ({square}, {square}) {{
          %0 = graph.dot %x, %x : {square}
          %1 = {between} : {square}
          %2 = graph.softmax %1, axis = 2 : {square}
          %3 = graph.dot %2, %x : {square}
          func.return %3, {also_returned} : {square}, {square}
        }}""")
    losses = driver("perf", "a.mlir", "-n", 2).partition("lost against the ceilings:\n")[2]
    assert f"(attention was not fused: {reason})" in losses


@pytest.mark.long
@pytest.mark.kernel
def test_a_kernel_is_held_to_the_ceiling_of_its_own_arithmetic():
    g = Graph()
    g.output(
        dot(g.input(64, 64, dtype=DType.UINT8), g.constant(64, 64, dtype=DType.INT8), integer=True)
    )
    compiled = scheduled(g.program(), "gpu").compile(optimize=False)
    found = profile(compiled, g.inputs, 2, with_transfers=False, compile_seconds=0)
    row = max(found.kernels, key=lambda row: row.gflops)
    shares = row.gflops / found.unit_gflops["dot ui8"], row.gb_per_s / found.ceilings.gb_per_s
    assert row.of_ceiling == pytest.approx(max(shares))
