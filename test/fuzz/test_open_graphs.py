"""Random graphs with open sizes: one build, beside a static import's reference at three shapes."""

import os
import random
import warnings
from contextlib import suppress
from unittest import mock

import numpy as np
import pytest
from graphs import kind_for, scheduled
from random_graphs import session
from random_models import random_graph

import clave
from clave.dialects.graph import GatherOp, ScatterOp
from clave.support.device import NAMED_DEVICES
from clave.support.sizes import bound, symbols_of
from clave.support.sizes.matching import SizeMismatchError

COUNT = int(os.environ.get("CLAVE_FUZZ_GRAPHS", 0))
SEED = int(os.environ.get("CLAVE_FUZZ_SEED", 0))
SHARES = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) if COUNT else 1
OTHER_SIZES = 2, 3, 7, 17, 31, 67

pytestmark = pytest.mark.kernel


def opened(graph, choices):
    """The model with names for most sizes of its inputs, and their ranges. Equal sizes mostly get
    one name, as an exporter would give them."""
    (model, outputs), ranges = graph.finish(), {}
    for info in model.graph.input:
        for dim in info.type.tensor_type.shape.dim:
            if (size := dim.dim_value) != 1 and choices.random() < 0.85:
                name = f"n{size}" if choices.random() < 0.8 else f"other{len(ranges)}"
                low = 0 if size == 0 or choices.random() < 0.15 else 1
                ranges.setdefault(name, (low, choices.choice([None, 100 + size]), size))
                dim.dim_param = name
    return model, outputs, ranges


def feeds(graph, program, choices):
    """The graph's own inputs, and then those cut or repeated to the smallest and to other sizes."""
    yield graph.inputs
    symbols = symbols_of(size for spec in program.inputs.values() for size in spec.shape)
    for choose in (lambda: 0), lambda: choices.choice(OTHER_SIZES):
        values = {x.name: min(x.low + choose(), x.high) for x in symbols}
        shapes = {n: [bound(size, values) for size in x.shape] for n, x in program.inputs.items()}
        if max(map(np.prod, shapes.values())) < 300_000:
            yield {name: np.resize(graph.inputs[name], shape) for name, shape in shapes.items()}


def reference(model, inputs):
    shapes = {name: array.shape for name, array in inputs.items()}
    return clave.parse_onnx(model, input_shapes=shapes).compile("ref", optimize=False).run(inputs)


def depends_on_a_bad_index(model, inputs):
    """The reference checks every index, and a program only those whose entries it uses."""

    def outputs(filler):
        def gather(op, x, *indices):
            """A bad index picks an entry that is added to its axis, and holds the filler."""
            axes = range(op.axis, op.axis + len(indices))
            widths = [(0, int(axis in axes)) for axis in range(x.ndim)]
            padded = np.pad(x, widths, constant_values=filler)
            places = [
                np.where((-size <= index) & (index < size), index % max(size, 1), size)
                for index, size in zip((each.astype(int) for each in indices), op.indexed_sizes)
            ]
            return padded[(slice(None),) * op.axis + tuple(places)]

        def scatter(op, x, updates, *indices, compute=ScatterOp.compute):
            """A bad index leaves nothing but the filler."""
            with suppress(clave.InputError):
                return compute(op, x, updates, *indices)
            return np.full_like(x, filler)

        with (
            mock.patch.object(GatherOp, "compute", gather),
            mock.patch.object(ScatterOp, "compute", scatter),
        ):
            return [x.tobytes() for x in reference(model, inputs).values()]

    return not outputs(0) == outputs(1) == outputs(100)


def check(seed):
    """Gives the number of shapes at which an open program was compared."""
    choices = random.Random(seed)
    graph = random_graph(choices)
    model, outputs, ranges = opened(graph, choices)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = clave.parse_onnx(model, open_sizes=ranges)
    except clave.DynamicShapeError:
        return 0
    like = choices.choice([*[None] * 6, "naive", *NAMED_DEVICES])
    optimized = program.run_passes("optimize", check_rewrites=choices.random() < 0.1)
    on_device = optimized if like is None else scheduled(optimized, like)
    compiled = on_device.compile((like and kind_for(like)) or "auto", optimize=False)
    compared = 0
    for inputs in feeds(graph, program, choices):
        sizes = (zip(x.shape, inputs[name].shape) for name, x in program.inputs.items())
        if any(isinstance(size, int) and size != own for axes in sizes for size, own in axes):
            continue  # an open size never broadcasts, so the import may fix it at another number
        try:
            actual = compiled.run(inputs)
        except SizeMismatchError:  # an open program may take fewer shapes than its model
            continue
        except clave.InputError:
            with pytest.raises(clave.Error):
                reference(model, inputs)
            continue
        try:
            expected = reference(model, inputs)
        except clave.Error as error:  # it refuses some empty tensors
            is_empty = "an empty tensor" in str(error) or not all(x.size for x in inputs.values())
            assert is_empty or not depends_on_a_bad_index(model, inputs), f"seed {seed}: {error}"
            continue
        growth = max(inputs[name].size / max(x.size, 1) for name, x in graph.inputs.items())
        for value in outputs if inputs is graph.inputs else stable(model, inputs, outputs):
            got, wanted = actual[value.name], expected[value.name]
            title = (
                f"seed {seed}, like {like}: {value.name} at {[x.shape for x in inputs.values()]}"
            )
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), title
            got, wanted = got.astype(float), wanted.astype(float)
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            scale = max(largest / np.abs(value.array.astype(float)).max(initial=1), growth, 1)
            tolerance = value.tolerance * scale
            if not np.allclose(got, wanted, 0, tolerance, equal_nan=True):
                # The reference may round a long sum less than onnxruntime, whose very bits pass.
                (by_onnxruntime,) = session(model).run([value.name], inputs)
                if not np.array_equal(got, by_onnxruntime):
                    np.testing.assert_allclose(got, wanted, 0, tolerance, err_msg=title)
        compared += 1
    return compared


def stable(model, inputs, outputs):
    """The tolerances were found at other sizes. At these, a value is compared only if the same
    tolerance covers what a change in the last bit of the inputs does to the reference."""

    def nudged(x):
        steps = np.random.default_rng(0).choice([-1, 1], x.shape)
        return (x * (1 + steps * np.finfo(x.dtype).eps)).astype(x.dtype)

    floats = {name: np.asarray(nudged(x)) for name, x in inputs.items() if x.dtype.kind == "f"}
    plain, noisy = reference(model, inputs), reference(model, inputs | floats)
    for value in outputs:
        first, second = (each[value.name].astype(float) for each in (plain, noisy))
        if value.is_exact or np.allclose(first, second, 0, value.tolerance / 2, equal_nan=True):
            yield value


def test_a_scan_over_a_pad_of_one_which_nvidia_miscompiled():
    assert check(2921) == 3


def test_a_mean_of_three_bytes_which_nvidia_miscompiled():
    assert check(102461) == 3


@pytest.mark.long
@pytest.mark.parametrize("seed", [100455, 101963, 103771, 200055])
def test_graphs_that_the_importer_or_the_checker_refused(seed):
    assert check(seed) == 3


@pytest.mark.long
@pytest.mark.parametrize("seed", [300407, 300457, 800005])
def test_an_empty_search_and_bad_indices_that_nothing_reads(seed):
    assert check(seed) > 0


@pytest.mark.long
def test_a_long_scan_which_rounds_as_in_onnxruntime():
    assert check(13910) == 3


@pytest.mark.long
def test_a_tensor_that_is_empty_for_one_token():
    assert check(24215) > 0


@pytest.mark.long
def test_biases_on_the_pieces_of_an_open_result():
    assert check(3459) > 0


@pytest.mark.long
@pytest.mark.parametrize("share", range(SHARES))
def test_random_graphs_with_open_sizes(share):
    seeds = range(SEED + share, SEED + (COUNT or 6), SHARES)
    assert sum(map(check, seeds)) >= 2 * len(seeds)
