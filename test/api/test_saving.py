import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import output_of
from graphs import Graph, scheduled
from language_models import Peer, decoder
from onnx_models import CASES, assert_close, small_network, stored_tensors

import clave
from clave.runtime import building
from clave.runtime.devices import choose_device
from clave.runtime.saved import save
from clave.support.container import read_container

MODEL, INPUTS = small_network(batch=2)
SAMPLES = sorted(Path(__file__).parents[1].glob("formats/*/*"))
OPEN_SAMPLES = Path(__file__).parents[1] / "formats/2"


@pytest.fixture(scope="module")
def compiled():
    return clave.parse_onnx(MODEL).compile()


@pytest.mark.parametrize("name", ["a.mlir", "a.clave", "A.JSON"])
def test_a_graph_reads_back(name, tmp_path):
    program = clave.parse_onnx(MODEL)
    program.save(tmp_path / name)
    restored = clave.load(tmp_path / name)
    assert str(restored) == str(program)
    np.testing.assert_equal(restored.compile("ref").run(INPUTS), program.compile("ref").run(INPUTS))


@pytest.mark.parametrize("target", ["auto", "ref"])
@pytest.mark.parametrize("suffix", [".clave", ".json"])
@pytest.mark.parametrize(
    "case", ["odd-tensor-names", "initializer-also-graph-input", "identity-graph-outputs"]
)
def test_a_compiled_program_gives_the_same_bits(case, suffix, target, tmp_path):
    inputs = stored_tensors(CASES / "onnx" / case, "input")
    first = clave.parse_onnx(CASES / "onnx" / case / "model.onnx").compile(target)
    first.save(path := tmp_path / f"model{suffix}")
    clave.load(path).save(path)
    second = clave.load(path)
    assert list(second.outputs.items()) == list(first.outputs.items())
    np.testing.assert_equal(second.run(inputs), first.run(inputs))


@pytest.mark.parametrize("case", ["family_control", "family_indexing"])
def test_loops_branches_and_index_checks_are_saved(case, tmp_path):
    inputs = dict(np.load(CASES / "tf" / case / "inputs.npz"))
    shapes = {name: x.shape for name, x in inputs.items()}
    first = clave.parse_tf(CASES / "tf" / case / "model.pb", input_shapes=shapes).compile()
    first.save(tmp_path / "model.clave")
    second = clave.load(tmp_path / "model.clave")
    assert second.manifest == first.manifest
    np.testing.assert_equal(second.run(inputs), first.run(inputs))


def test_running_a_saved_program_loads_no_compiler(compiled, tmp_path):
    compiled.save(path := tmp_path / "model.clave")
    script = f"""
import sys, clave
program = clave.load({str(path)!r})
program.run(program.sample_inputs())
from clave.tools.driver import main
sys.argv = ["clave", "run", {str(path)!r}]
try:
    main()
finally:
    print(sorted({{"xdsl", "onnx"}} & sys.modules.keys()))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert printed.stdout.endswith(b"[]\n")


def test_the_saved_binary_spares_a_build(compiled, tmp_path, monkeypatch):
    program = clave.parse_onnx(small_network(batch=3)[0]).compile()
    program.save(tmp_path / "model.clave")
    del program
    monkeypatch.setenv("CLAVE_CACHE_DIR", str(tmp_path / "empty"))
    create = building._Program
    monkeypatch.setattr(
        building, "_Program", lambda context, on, binary: create(context, on, binary)
    )
    assert clave.load(tmp_path / "model.clave").inputs["x"].shape[0] == 3


def test_a_program_that_does_not_fit_says_what_it_was_built_for(compiled, tmp_path):
    executable = compiled.executable()
    kernels = {
        name: dataclasses.replace(kernel, group_size=1 << 20)
        for name, kernel in executable.manifest.kernels.items()
    }
    manifest = dataclasses.replace(executable.manifest, kernels=kernels)
    save(dataclasses.replace(executable, manifest=manifest, device="Huge"), tmp_path / "a.clave")
    with pytest.raises(clave.DeviceError, match="built for Huge, and needs larger work-groups"):
        clave.load(tmp_path / "a.clave")


@pytest.mark.parametrize("version", ["5.0+debian", "6.0"])
def test_drivers_that_miscompile_barriers_get_only_a_cpus_schedules(version, monkeypatch):
    g, device = Graph(), choose_device()
    g.output(g.input(40, 70) @ g.constant(70, 50))
    for_a_gpu, for_a_cpu = scheduled(g.program(), "gpu"), scheduled(g.program(), "naive")
    monkeypatch.setattr(device, "kind", "cpu")
    monkeypatch.setattr(device, "driver", f"Portable Computing Language {version}")
    with pytest.raises(clave.DeviceError, match=r"barriers .* builds wrongly"):
        for_a_gpu.compile(optimize=False)
    assert for_a_cpu.compile(optimize=False).run(g.inputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": ""}, "not a digest"),
        ({"spec": clave.TensorSpec((9999,), clave.DType.INT8)}, "are not"),
    ],
)
def test_each_buffer_must_fit_its_weights(compiled, tmp_path, change, message):
    executable = compiled.executable()
    _, *others = executable.manifest.buffers
    constant = next(buffer for buffer in others if buffer.weights)
    buffers = dataclasses.replace(constant, **change), *others
    manifest = dataclasses.replace(executable.manifest, buffers=buffers)
    save(dataclasses.replace(executable, manifest=manifest), tmp_path / "a.clave")
    with pytest.raises(clave.ModelError, match=message):
        clave.load(tmp_path / "a.clave")


def test_any_damage_is_found(compiled, tmp_path):
    compiled.save(path := tmp_path / "model.clave")
    data = path.read_bytes()
    for place in [*range(24), *range(24, len(data), len(data) // 40)]:
        for damaged in data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]:
            path.unlink()
            path.write_bytes(damaged)
            with pytest.raises(clave.ModelError, match=r"damaged|upgrade"):
                clave.load(path)


def test_json_may_be_reformatted_but_not_changed(compiled, tmp_path):
    compiled.save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(document, sort_keys=True, indent=4), "utf-8-sig", newline="\r\n")
    np.testing.assert_equal(clave.load(path).run(INPUTS), compiled.run(INPUTS))
    for change, message in [({"version": 3}, "format 3.*upgrade"), ({"blobs": {}}, "checksum")]:
        path.write_text(json.dumps(document | change))
        with pytest.raises(clave.ModelError, match=message):
            clave.load(path)


def test_a_failed_write_leaves_the_old_file(compiled, tmp_path, monkeypatch):
    def fill_the_disk(container, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.clave").write_text("old")
    monkeypatch.setattr("clave.support.container.Container.write_binary", fill_the_disk)
    with pytest.raises(clave.FileError, match="No space"):
        compiled.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "old")]


@pytest.mark.parametrize(
    "sample",
    [
        pytest.param(path, marks=[pytest.mark.system] * (path.stem == "chained"))  # needs PoCL
        for path in SAMPLES
        if path.stem in ("graph", "compiled", "chained")
    ],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_files_of_every_format_still_open(sample):
    """The compiled ones were built for another device, so they are also built again here."""
    loaded = clave.load(sample)
    program = loaded.compile() if isinstance(loaded, clave.Program) else loaded
    inputs, outputs = (dict(np.load(sample.with_name(f"{n}.npz"))) for n in ("inputs", "outputs"))
    assert_close(program.run(inputs).values(), outputs.values())


def test_a_stored_program_with_caches_and_packed_weights_has_a_state():
    ids = np.array([[5, 17, 3]])
    logits = clave.load(OPEN_SAMPLES / "decoder.clave").new_state().step({"input_ids": ids})
    expected = Peer(decoder("genai")).step(ids)
    assert np.linalg.norm(logits["logits"] - expected) < 0.05 * np.linalg.norm(expected)


def test_a_stored_program_with_open_sizes_takes_any_that_fit():
    compiled = clave.load(OPEN_SAMPLES / "compiled.clave")
    reference = clave.load(OPEN_SAMPLES / "graph.mlir").compile("ref")
    random = np.random.default_rng(0).standard_normal
    for x in np.zeros((1, 1, 8), np.float32), random((2, 100, 8), np.float32):
        assert_close(compiled.run({"x": x}).values(), reference.run({"x": x}).values())
    with pytest.raises(clave.InputError, match=r"'seq length' should be in 1\.\.100"):
        compiled.run({"x": np.zeros((1, 101, 8), np.float32)})


@pytest.mark.parametrize(("open_sizes", "version"), [(False, 1), (True, 2)])
def test_a_graph_is_written_in_the_oldest_format_that_holds_it(open_sizes, version, tmp_path):
    program = clave.parse_onnx(small_network()[0], open_sizes=open_sizes)
    for name in "a.mlir", "a.clave", "a.json":
        program.save(tmp_path / name)
        assert str(clave.load(tmp_path / name)) == str(program)
    assert (tmp_path / "a.mlir").read_text().startswith(f"// Clave IR, format {version}\n")
    assert read_container(tmp_path / "a.clave", False).version == version
    assert read_container(tmp_path / "a.json", True).version == version


def test_a_compiled_program_of_fixed_sizes_has_nothing_of_the_second_format(compiled):
    container = compiled.executable().to_container()
    manifest = container.description["manifest"]
    assert container.version == 1
    assert not {"extents", "caches"} & manifest.keys()
    assert "first_part" not in str(manifest)
    assert not any("sizes" in buffer for buffer in manifest["buffers"])


BATCH = {"symbol": ["batch", 1, 2**31 - 1, 1]}


@pytest.mark.parametrize(
    "size",
    [
        "batch",
        None,
        [[]],
        [[-1, BATCH]],
        [[1, {"power": [2, 3]}]],
        [[1, {"floordiv": [[[1, BATCH]], 0]}]],
        [[1, {"floordiv": [5, [[1, BATCH], [-4]]]}]],
        [[1, {"symbol": ["batch", 5, 2, 1]}]],
        [[1, {"symbol": ["unheard of", 1, 5, 1]}]],
    ],
    ids=str,
)
def test_a_damaged_size_is_one_error(size, tmp_path):
    container = read_container(OPEN_SAMPLES / "compiled.clave", False)
    container.description["manifest"]["buffers"][-1]["spec"]["shape"][0] = size
    with (tmp_path / "a.clave").open("wb") as file:
        container.write_binary(file)
    with pytest.raises(clave.ModelError, match=r"a\.clave does not describe a program"):
        clave.load(tmp_path / "a.clave")


@pytest.mark.parametrize("sample", [path for path in SAMPLES if path.stem == "int8"], ids=str)
def test_quantised_files_still_open(sample):
    inputs, outputs = (dict(np.load(sample.with_name(f"{n}.npz"))) for n in ("inputs", "outputs"))
    assert_close(clave.load(sample).compile().run(inputs).values(), outputs.values(), 0.1, 0.01)


@pytest.mark.system
def test_resnet50_gives_the_same_bits_in_another_process(tmp_path):
    program = clave.builtin_model("resnet50").compile()
    program.save(tmp_path / "model.clave")
    output_of("clave", "run", "model.clave", "-o", "y.npz", cwd=tmp_path)
    np.testing.assert_equal(dict(np.load(tmp_path / "y.npz")), program.run(program.sample_inputs()))
