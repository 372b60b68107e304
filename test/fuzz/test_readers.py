"""Damaged files of every format: each ends in a result, or in one of Clave's errors."""

import json
import os
import random
import shutil
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import onnx
import pytest
from caches import wait_for_the_cache
from commands import ROOT
from conformance import cases, plain
from google.protobuf import text_format
from graphs import Graph
from language_models import TEMPLATE, decoder, write_folder, write_tokenizer
from mutations import mutated_bytes, mutated_json, mutated_message, mutated_text
from onnx_models import CASES, ONNX_CASES, make_model, small_network
from random_models import random_graph

import clave
from clave.api.array_files import read_arrays
from clave.api.cluster.items import Item, JobResult, Store
from clave.api.executables import lowered
from clave.api.generation.text import Text
from clave.api.tuning.problems import Problem
from clave.api.tuning.results import Winner, add_results
from clave.dialects import graph, host
from clave.frontends.tf.schema import GraphDef
from clave.frontends.tf.scope import Graph as TensorFlowGraph
from clave.lowering.choose_schedules import proposal
from clave.lowering.pipeline import STEPS, form_regions
from clave.lowering.region import regions
from clave.runtime.cache import entries
from clave.runtime.devices import choose_device
from clave.support.container import Container, read_container
from clave.support.device import NAMED_DEVICES

COUNT = int(os.environ.get("CLAVE_FUZZ_FILES", 0))
"""With none, a few seeded ones."""
SAMPLES = sorted([*ROOT.glob("test/formats/*/*.clave"), *ROOT.glob("test/formats/*/graph.json")])
MOST_RUN_ELEMENTS = 100_000


def use(program, choices):
    """All that needs no driver: it is optimised, lowered and, if it is small, interpreted."""
    module = program.optimize().to_module()
    if host.device_of(module) is None:
        host.set_device(module, NAMED_DEVICES[choices.choice(["gpu", "h100", "zen4", "neon"])])
    ops = [op for op in program.to_module().walk() if isinstance(op, graph.GraphOp | graph.WhileOp)]
    lowered(module, "some device")
    specs = [*program.inputs.values(), *(graph.spec_of(x) for op in ops for x in op.results)]
    steps = [op.limit.data for op in ops if isinstance(op, graph.WhileOp)]
    steps += [np.prod(op.reach, dtype=float) for op in ops if isinstance(op, graph.WindowOp)]
    steps += [np.max(op.padding) for op in ops if isinstance(op, graph.WindowOp)]
    if max([0, *steps]) <= 100 and all(spec.size <= MOST_RUN_ELEMENTS for spec in specs):
        program.compile("ref", optimize=False).run(program.sample_inputs())


def damaged(choices, message):
    if choices.random() < 0.15:
        return mutated_bytes(choices, message.SerializeToString())
    return mutated_message(choices, message).SerializeToString()


def damage_bytes(choices, path):
    path.write_bytes(mutated_bytes(choices, path.read_bytes()))


@cache
def node_cases():
    return [case for case in cases().values() if case.model.ByteSize() < 3000]


def onnx_model(choices):
    """In a node case, most inputs become constants, so that the sizes among them can change."""
    if choices.random() < 0.1:
        return onnx.load(choices.choice(ONNX_CASES) / "model.onnx")
    if choices.random() < 0.15:
        return random_graph(choices).finish()[0]
    case, model = choices.choice(node_cases()), make_model([], {})
    model.CopyFrom(case.model)
    for info, value in list(zip(model.graph.input, plain(case.data_sets[0][0])))[1:]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "fib" and value.size < 50:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, info.name))
    model.ir_version = 3  # whose initialisers are no inputs
    return model


def onnx_file(choices, folder):
    (path := folder / "model.onnx").write_bytes(damaged(choices, onnx_model(choices)))
    use(clave.parse_onnx(path), choices)


def external_data(choices, folder):
    """The entries that say where a tensor lies, or the file that they point into."""
    path, data = folder / "model.onnx", folder / "weights.bin"
    onnx.save(small_network()[0], path, save_as_external_data=True, location=data.name)
    model = onnx.load(path, load_external_data=False)
    if choices.random() < 0.3:
        damage_bytes(choices, data)
    else:
        tensor = choices.choice([x for x in model.graph.initializer if x.external_data])
        tensor.CopyFrom(mutated_message(choices, tensor))
        path.write_bytes(model.SerializeToString())
    use(clave.parse_onnx(path), choices)


def array_file(choices, folder):
    array = np.ones([choices.randrange(4)] * choices.randrange(3), choices.choice("?bqefd"))
    path = folder / choices.choice(["x.npy", "x.npz", "x.pb"])
    if path.suffix == ".pb":
        path.write_bytes(damaged(choices, onnx.numpy_helper.from_array(array, "x")))
    else:
        write = choices.choice([np.savez, np.savez_compressed]) if ".npz" in path.name else np.save
        write(path, array)
        damage_bytes(choices, path)
    for found in read_arrays([str(path)], ["x"], "input").values():
        with suppress(clave.InputError):
            doubling().run({"x": found})


@cache
def doubling():
    x = onnx.helper.make_node("Add", ["x", "x"], ["y"])
    return clave.parse_onnx(make_model([x], {"x": np.ones(2, np.float32)}, ["y"])).compile("ref")


def generator_folder(choices, folder):
    """Its settings, its tokeniser or its chat template."""
    write_folder(folder, {"model": decoder()}, max_position_embeddings=20, eos_token_id=[0, 1])
    write_tokenizer(folder)
    genai = {"model": {"decoder": {"filename": "model.onnx"}, "context_length": 20}}
    named = {"chat_template": [{"name": "default", "template": TEMPLATE}]}
    others = {"genai_config": genai, "generation_config": {"suppress_tokens": [2]}}
    for name, settings in (others | {"tokenizer_config": named}).items():
        if choices.random() < 0.5:
            (folder / f"{name}.json").write_text(json.dumps(settings))
    path = choices.choice(sorted(folder.glob("*.json")))
    if choices.random() < 0.25:
        (folder / "chat_template.jinja").write_text(mutated_text(choices, TEMPLATE))
    elif choices.random() < 0.3:
        damage_bytes(choices, path)
    else:
        path.write_text(json.dumps(mutated_json(choices, json.loads(path.read_bytes()))))
    text = Text(folder)
    ids = text.encode("w5 w17")
    list(text.decode(clave.Generator(folder, "ref").generate(ids, 1)))


@cache
def tensorflow_graphs():
    """The stored cases, cut into one graph for each output."""
    found = []
    for path in sorted(CASES.glob("tf/*/model.pb")):
        whole = GraphDef.FromString(path.read_bytes())
        for output in np.load(path.with_name("outputs.npz")):
            nodes = TensorFlowGraph(whole.node).needed([output], ())
            calls = any(entry.value.func.name for node in nodes for entry in node.attr)
            found.append(GraphDef(node=nodes, library=whole.library if calls else None))
    return found


def tensorflow_file(choices, folder):
    source = choices.choice(tensorflow_graphs())
    if choices.random() < 0.2:
        text = mutated_text(choices, text_format.MessageToString(source))
        (path := folder / "model.pbtxt").write_text(text, "utf-8")
    else:
        (path := folder / "model.pb").write_bytes(damaged(choices, source))
    use(clave.parse_tf(path), choices)


@cache
def keras_models():
    """A folder with a `.keras` file, an `.h5` file and a SavedModel."""
    keras, kept = import_module("keras"), TemporaryDirectory()
    layers = keras.layers.Conv1D(3, 2, activation="relu"), keras.layers.Flatten()
    model = keras.Sequential([keras.Input([4, 2]), *layers, keras.layers.Dense(2)])
    model.save(f"{kept.name}/model.keras")
    model.save(f"{kept.name}/model.h5")
    model.export(f"{kept.name}/saved", verbose=False)
    return kept


def keras_file(choices, folder):
    name = choices.choice(["model.keras", "model.h5"])
    shutil.copy(Path(keras_models().name, name), path := folder / name)
    damage_bytes(choices, path)
    use(clave.parse_tf(path), choices)


def saved_model(choices, folder):
    shutil.copytree(Path(keras_models().name, "saved"), folder, dirs_exist_ok=True)
    variables = sorted(folder.glob("variables/*"))
    damage_bytes(choices, choices.choice([*[folder / "saved_model.pb"] * 6, *variables]))
    use(clave.parse_tf(folder), choices)


def pdl_file(choices, folder):
    rules = (ROOT / "test/tools/Inputs/rules.pdl.mlir").read_text("utf-8")
    (path := folder / "rules.mlir").write_text(mutated_text(choices, rules), "utf-8")
    if choices.random() < 0.1:
        damage_bytes(choices, path)
    program = clave.parse_mlir(ROOT / "examples/negated_difference.mlir")
    use(program.run_passes(f'apply-pdl{{pdl_file="{path}"}}'), choices)


def ir_file(choices, folder):
    program, path = None, folder / "model.mlir"
    while program is None:
        try:
            program = clave.parse_onnx(onnx_model(choices)).optimize()
        except clave.ModelError:
            continue
    if choices.random() < 0.6:
        describe = f"describe-device{{like={choices.choice(['gpu', 'h100', 'zen4'])}}}"
        program = program.run_passes(describe, *STEPS[: choices.randint(7, len(STEPS))])
    program.save(path)
    if choices.random() < 0.1:
        damage_bytes(choices, choices.choice(sorted(folder.iterdir())))
    else:
        path.write_text(mutated_text(choices, path.read_text("utf-8")), "utf-8")
    use(clave.parse_mlir(path), choices)


def saved_file(choices, folder):
    """Most get a checksum that fits. Kernels are code, so such a program is loaded but not run."""
    sample = choices.choice(SAMPLES)
    path, container = folder / sample.name, read_container(sample, sample.suffix == ".json")
    if choices.random() < 0.3:
        path.write_bytes(mutated_bytes(choices, sample.read_bytes()))
    else:
        path, blobs = path.with_suffix(choices.choice([".clave", ".json"])), dict(container.blobs)
        description = container.description
        if choices.random() < 0.15:
            name = choices.choice([name for name in blobs if name.startswith("weights")] or [""])
            blobs[name] = blobs.get(name, np.zeros(8, np.uint8))[: choices.randrange(200)]
        else:
            description = mutated_json(choices, description)
        with path.open("wb") as file:
            changed = Container(description, blobs)
            (changed.write_json if path.suffix == ".json" else changed.write_binary)(file)
    if isinstance(program := clave.load(path), clave.Program):
        use(program, choices)


@cache
def tunable_programs():
    g = Graph()
    g.output(g.input(13, 40) @ g.constant(40, 37))
    return clave.parse_onnx(small_network(batch=2)[0]).optimize(), g.program()


def tuning_file(choices, folder):
    """Whatever it accepts must still give the right answer."""
    program, device = choices.choice(tunable_programs()), choose_device()
    module, path = program.to_module(), folder / "tuning.json"
    host.set_device(module, device.description)
    form_regions(module)
    region = choices.choice(regions(module))
    problem, chosen = Problem.of(region), proposal(region, device.description).as_attribute().data
    winner = Winner(problem.title, chosen.kind, dict(chosen.parameters), 1)
    add_results(path, device.name, {problem.key: winner})
    if choices.random() < 0.3:
        damage_bytes(choices, path)
    else:
        path.write_text(json.dumps(mutated_json(choices, json.loads(path.read_bytes()))))
    inputs = program.sample_inputs()
    (actual,) = program.compile(portable=True, tuning_file=path).run(inputs).values()
    np.testing.assert_allclose(actual, *program.compile("ref").run(inputs).values(), 1e-4, 1e-4)


def stored_result(choices, folder):
    """That of `clave map` is recalled whole, or else computed again."""
    item, outputs = Item("first", {}), {"y": np.arange(6, dtype=np.float32)}
    store = Store(folder, "some program", {"y": clave.TensorSpec.of(outputs["y"])})
    store.keep(item, JobResult(item.name, outputs))
    damage_bytes(choices, folder / "first.npz")
    if found := store.recall(item):
        np.testing.assert_equal(found.outputs, outputs)


def cache_entry(choices, folder):
    """A kernel, a program or a model's description, whose damage may only cost time."""
    model, inputs = small_network()
    with mock.patch.dict(os.environ, CLAVE_CACHE_DIR=str(folder)):
        expected = clave.InferenceSession(model).run(None, inputs)
        wait_for_the_cache()
        damage_bytes(choices, choices.choice(sorted(entries())))
        actual = clave.InferenceSession(model).run(None, inputs)
        wait_for_the_cache()
    np.testing.assert_equal(actual, expected)


SHARES = {
    onnx_file: 0.25,
    external_data: 0.03,
    tensorflow_file: 0.15,
    keras_file: 0.04,
    saved_model: 0.02,
    ir_file: 0.18,
    pdl_file: 0.04,
    saved_file: 0.1,
    tuning_file: 0.05,
    array_file: 0.06,
    generator_folder: 0.05,
    stored_result: 0.02,
    cache_entry: 0.01,
}


def check(read, seed, folder: Path):
    folder.mkdir()
    try:
        with warnings.catch_warnings(action="ignore"):
            read(random.Random(seed), folder)
    except clave.Error as error:
        assert "Traceback" not in str(error), f"seed {seed}, in {folder}: {str(error)[-250:]}"
    except Exception as error:
        error.add_note(f"seed {seed}, in {folder}")
        raise
    shutil.rmtree(folder)


@pytest.mark.system
@pytest.mark.parametrize("read", SHARES, ids=lambda read: read.__name__)
def test_damaged_files(read, tmp_path):
    first = random.getrandbits(32) if COUNT else 0
    for seed in range(first, first + round((COUNT or 200) * SHARES[read])):
        check(read, seed, tmp_path / str(seed))
