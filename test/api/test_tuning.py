import json
from pathlib import Path

import faults
import numpy as np
import pytest
from graphs import Graph, assert_same_outputs

import clave
from clave.api.tuning import search
from clave.api.tuning.problems import Problem
from clave.api.tuning.results import Winner, add_results, read_results
from clave.dialects import host
from clave.lowering.pipeline import form_regions
from clave.lowering.region import regions
from clave.lowering.schedules import SCHEDULES, Naive
from clave.runtime.devices import choose_device

SAMPLE = Path(__file__).parents[1] / "formats/1/tuning.json"


@pytest.fixture
def product(monkeypatch):
    """A small dot, with two schedules to choose from."""
    first_two = lambda *arguments, all_=search._choices: all_(*arguments)[:2]  # noqa: E731
    monkeypatch.setattr(search, "_choices", first_two)
    g = Graph()
    g.output(g.input(40, 64) @ g.constant(64, 96))
    return g


def winners(path):
    return [winner for results in read_results(path).values() for winner in results.values()]


def schedules(compiled):
    return {
        kernel.work.schedule for kernel in compiled.manifest.kernels.values() if not kernel.calls
    }


def test_winners_are_stored_and_used_without_a_search(product, tmp_path, monkeypatch):
    program, path = product.program(), tmp_path / "tuning.json"
    (actual,) = program.compile(tune=True, tuning_file=path).run(product.inputs).values()
    (expected,) = program.compile("ref").run(product.inputs).values()
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert [winner.microseconds > 0 for winner in winners(path)] == [True]

    document = json.loads(path.read_text())
    for results in document["results"].values():
        for entry in results.values():
            entry.update(schedule="naive", parameters={})
    path.write_text(json.dumps(document, indent=2).replace("\n", "\r\n"), "utf-8-sig")
    monkeypatch.setattr(search, "Trials", None)
    assert schedules(program.compile(tune=True, tuning_file=path)) == {"naive"}
    assert schedules(program.compile()) != {"naive"}


def test_a_wrong_candidate_never_wins(product, tmp_path, monkeypatch):
    def is_tiled(op):
        dispatch = op and op.parent_op()
        return isinstance(dispatch, host.DispatchOp) and dispatch.schedule.data.kind != "naive"

    faults.in_kernel(monkeypatch, is_tiled, 1.01)
    product.program().compile(tune=True, tuning_file=tmp_path / "tuning.json")
    assert not winners(tmp_path / "tuning.json")


def test_results_for_other_devices_are_kept(product, tmp_path):
    (path := tmp_path / "shared.json").write_bytes(SAMPLE.read_bytes())
    product.program().compile(tune=True, tuning_file=path)
    before, after = read_results(SAMPLE), read_results(path)
    assert all(after[device].items() >= results.items() for device, results in before.items())
    assert any(device.startswith(choose_device().name) for device in after)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n\n ]", "damaged, or not a tuning file: line 3, column 2"),
        ('{"format": "clave-profile"}', 'damaged, or not a tuning file: "format" should be'),
        ('{"format": "clave-tuning"}', '"version" should be'),
        ('{"format": "clave-tuning", "version": 1}', '"results" should be'),
        (
            '{"format": "clave-tuning", "version": 1, "results": {"gpu": {"a1": {}}}}',
            r"missing, at results\['gpu'\]\['a1'\].problem",
        ),
        ('{"format": "clave-tuning", "version": 1, "results": {"gpu": 3}}', r"results\['gpu'\]"),
        ('{"format": "clave-tuning", "version": 99}', "upgrade"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(product, tmp_path, text, message):
    (path := tmp_path / "tuning.json").write_text(text)
    with pytest.raises(clave.InputError, match=message):
        product.program().compile(tune=True, tuning_file=path)
    assert path.read_text() == text


def test_open_sizes_are_tuned_with_schedules_that_always_hold(tmp_path, monkeypatch):
    """The second schedule needs a number, which the typical size must not stand in for."""

    class NeedsRows(Naive):
        name = "needs_rows"

        def emit(self, launches):
            range(launches.region.shape[0])
            super().emit(launches)

    def choices(*arguments, all_=search._choices):
        return [host.ScheduleChoice("needs_rows"), all_(*arguments)[0]]

    monkeypatch.setitem(SCHEDULES, "needs_rows", NeedsRows)
    monkeypatch.setattr(search, "_choices", choices)
    g, path = Graph(), tmp_path / "tuning.json"
    g.output(g.input(g.size("a", 5, 1) * g.size("b", 8, 3), 64) @ g.constant(64, 96))
    g.output(g.input(g.size("a", 5, 1)), g.input(g.size("b", 8, 3)))
    compiled = g.program().compile(tune=True, tuning_file=path)
    assert winners(path)
    assert "needs_rows" not in {winner.schedule for winner in winners(path)}
    for inputs in g.feeds():
        assert_same_outputs(compiled.run(inputs), g.program().compile("ref").run(inputs))
    monkeypatch.setattr(search, "Trials", None)
    assert schedules(g.program().compile(tune=True, tuning_file=path)) == schedules(compiled)


def test_a_winner_that_needs_packed_weights(tmp_path):
    """Bytes are multiplied in groups of four, which only packed weights allow."""
    g = Graph()
    g.output(g.input(40, 64) @ g.constant(64, 96))
    program = g.program().run_passes("quantize-int8,describe-device{like=avx512}")
    module, path = program.to_module(), tmp_path / "tuning.json"
    form_regions(module)
    (region,) = (x for x in regions(module) if x.has_integer_sums)
    parameters = {"width": 16, "vectors": 2, "rows": 4, "tiles": 1, "depth": 64, "group": 4}
    winner = Winner("dot", "register_tile", parameters, 1.0)
    device = choose_device()
    name = " ".join([device.name, *host.device_of(module).features])
    add_results(path, name, {Problem.of(region).key: winner})
    search.Tuner(path, 0).apply(module, device)
    assert region.dispatch.schedule.data == winner.choice
