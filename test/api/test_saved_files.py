"""What a saved file gives away, who may read it, and what happens when it changes."""

import os
import stat

import numpy as np
import pytest
from graphs import Graph
from onnx_models import small_network

import clave
from clave.api.saved_programs import start
from clave.runtime.drivers import pocl_cache_folder
from clave.runtime.saved import read_saved
from clave.support.blobs import PIECE_BYTES

MODEL, INPUTS = small_network(batch=2)


def results(program):
    return (program.compile("ref") if isinstance(program, clave.Program) else program).run(INPUTS)


@pytest.mark.parametrize("kept", [0, 1], ids=["truncated", "overwritten"])
@pytest.mark.parametrize(
    ("target", "name"), [("auto", "a.clave"), ("ref", "a.clave"), ("", "a.clave"), ("", "a.mlir")]
)
def test_a_program_keeps_what_it_loaded(target, name, kept, tmp_path):
    program = clave.parse_onnx(MODEL)
    program = program.compile(target) if target else program
    program.save(tmp_path / name)
    loaded = clave.load(tmp_path / name)
    for file in tmp_path.iterdir():
        file.write_bytes(bytes(kept * file.stat().st_size))
    np.testing.assert_equal(results(loaded), results(program))
    loaded.save(tmp_path / name)
    np.testing.assert_equal(results(clave.load(tmp_path / name)), results(program))


@pytest.mark.parametrize("kept", [0, 1], ids=["truncated", "overwritten"])
def test_a_file_that_changes_during_the_load_is_an_error(kept, tmp_path):
    g = Graph()  # with weights that no other program has put on the device
    g.output(g.input(67) * g.constant(67))
    g.program().compile().save(path := tmp_path / "a.clave")
    os.utime(path, (0, 0))
    executable = read_saved(path, is_json=False)
    path.write_bytes(bytes(kept * path.stat().st_size))
    with pytest.raises(clave.ModelError, match="overwritten while it was being loaded"):
        start(executable, "auto", None)


def test_large_weights_reach_the_device_in_pieces(tmp_path):
    g = Graph()
    g.output(g.input(size := PIECE_BYTES // 2 + 3) * g.constant(size))
    g.program().compile().save(path := tmp_path / "a.clave")
    np.testing.assert_equal(
        clave.load(path).run(g.inputs), g.program().compile("ref").run(g.inputs)
    )


def test_every_file_gets_the_mode_of_the_umask(tmp_path):
    program, before = clave.parse_onnx(MODEL), os.umask(0o027)
    try:
        for name in "a.mlir", "a.clave", "a.json":
            program.save(tmp_path / name)
        clave.export_cpp(program.compile(), tmp_path)
    finally:
        os.umask(before)
    assert {stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()} == {0o640}


def test_a_binary_does_not_name_its_builders_folder(tmp_path):
    """LLVM's bitcode also has it at 7 bits a character, from any bit on."""
    clave.parse_onnx(MODEL).compile().save(path := tmp_path / "a.clave")
    (binary,) = read_saved(path, is_json=False).binaries.values()
    bits = np.unpackbits(binary, bitorder="little").tobytes()
    folder = np.frombuffer(os.fsencode(pocl_cache_folder()), np.uint8)
    for width in 7, 8:
        assert np.unpackbits(folder[:, None], 1, width, "little").tobytes() not in bits
