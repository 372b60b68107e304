import json
from pathlib import Path

import pytest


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
