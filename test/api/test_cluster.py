"""Jobs on Dask. Every cluster here is started by the test, on the loopback address."""

import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import LocalCluster
from onnx_models import random, small_network

import clave
from clave.api.cluster.items import Item, JobResult, Store

PROGRAM = clave.parse_onnx(small_network()[0])


def inputs(count):
    return (PROGRAM.sample_inputs(seed) for seed in range(count))


@pytest.mark.system
def test_a_killed_worker_loses_nothing():
    compiled, me = PROGRAM.compile(), psutil.Process()
    before, results = set(me.children(recursive=True)), []
    for result in clave.run_many(compiled, inputs(1000), workers=2):
        results.append(result)
        if len(results) == 400:
            started = set(me.children(recursive=True)) - before
            workers = [child for child in started if "spawn_main" in " ".join(child.cmdline())]
            sockets = [each for process in (me, *workers) for each in process.net_connections()]
            assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
            assert len(workers) == 2
            workers[0].kill()
    assert [result.name for result in results] == list(map(str, range(1000)))
    np.testing.assert_equal([x.outputs for x in results], list(map(compiled.run, inputs(1000))))


def test_bad_inputs_and_resuming_on_a_given_cluster(tmp_path):
    given = [*inputs(3), {"x": np.zeros(3, np.float32)}, "nonsense", *inputs(1)]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp", **local) as cluster:
        options = {"scheduler": cluster.scheduler_address, "output": tmp_path, "target": "ref"}
        stopped = clave.run_many(PROGRAM, given, **options)
        first = next(stopped)
        stopped.close()
        written = (tmp_path / "0.npz").stat().st_mtime_ns
        results = list(clave.run_many(PROGRAM, given, **options))
        assert (tmp_path / "0.npz").stat().st_mtime_ns == written
        changed = next(iter(clave.run_many(PROGRAM, given[1:2], **options)))
    assert [result.error is None for result in results] == [True] * 3 + [False] * 2 + [True]
    assert "has shape [3]" in results[3].error
    np.testing.assert_equal([results[0].outputs, results[5].outputs], [first.outputs] * 2)
    np.testing.assert_equal(changed.outputs, results[1].outputs)


def test_a_stored_result_that_lost_an_output_is_not_recalled(tmp_path):
    item, y = Item("first", {}), random(3)
    store = Store(tmp_path, "some program", dict.fromkeys("yz", clave.TensorSpec.of(y)))
    store.keep(item, JobResult(item.name, {"y": y, "z": y}))
    assert list(store.recall(item).outputs) == ["y", "z"]
    store.keep(item, JobResult(item.name, {"y": y}))
    assert store.recall(item) is None


@pytest.mark.long
def test_the_driver(driver, tmp_path):
    (tmp_path / "in").mkdir()
    for number, sample in enumerate(inputs(3)):
        np.savez(f"in/{number}.npz", **sample)
    (tmp_path / "in/broken.npz").write_text("not arrays")
    command = "map", "net.onnx", "--inputs", "in", "-o"
    assert driver(*command, "out", status=1) == "3 of 4 results are in out\n"
    np.testing.assert_equal(dict(np.load("out/2.npz")), PROGRAM.compile().run(sample))
    assert "a folder of their own" in driver(*command, "in", status=1)


def test_wrong_arguments(tmp_path):
    for given, message in ({"x": 1}, "iterable of dicts"), (tmp_path, "holds no data"):
        with pytest.raises(clave.InputError, match=message):
            clave.run_many(PROGRAM, given)


@pytest.mark.system  # the sample needs PoCL
def test_a_stored_result_is_taken_up_without_a_cluster(tmp_path):
    samples = Path(__file__).parents[1] / "formats/1"
    shutil.copy(samples / "result.npz", tmp_path / "0.npz")
    stored = dict(np.load(samples / "inputs.npz"))
    (result,) = clave.run_many(clave.load(samples / "chained.clave"), [stored], output=tmp_path)
    assert (tmp_path / "0.npz").read_bytes() == (samples / "result.npz").read_bytes()
    np.testing.assert_equal(result.outputs, dict(np.load(samples / "result.npz")))


def test_items_of_different_shapes_share_an_open_program():
    program = clave.parse_onnx(small_network()[0], open_sizes={"batch": (1, 4)})
    given = [{"x": random(rows, 3, 8, 8)} for rows in (1, 4, 5, 3)]
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=1, protocol="tcp", **local) as cluster:
        options = {"scheduler": cluster.scheduler_address, "target": "ref"}
        results = list(clave.run_many(program, given, **options))
    assert "'batch' should be in 1..4" in results.pop(2).error
    assert [result.outputs["y"].shape for result in results] == [(1, 7), (4, 7), (3, 7)]
