"""Building small graphs, and checking their kernels against the reference."""

import dataclasses

import numpy as np
import pytest

from clave import DType, IRError, Program, TensorSpec
from clave.api.features import described
from clave.dialects import graph, host
from clave.frontends.model_builder import ModelBuilder
from clave.lowering.choose_schedules import ChooseSchedules
from clave.lowering.pipeline import STEPS
from clave.lowering.region import Region
from clave.runtime.devices import choose_device, list_devices
from clave.support.device import NAMED_DEVICES
from clave.support.sizes import Symbol, symbols_of


class Graph:
    """Many independent cases in one program, since each build of a driver takes a while."""

    def __init__(self, dtype=DType.FLOAT32):
        self.dtype = dtype
        self.builder = ModelBuilder()
        self.inputs, self.open_inputs, self.sizes = {}, {}, {}
        self.outputs = []
        self._program = None
        self._random = np.random.default_rng(0)

    def given(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array = np.asarray(array)
        return self.builder.input(name, TensorSpec.of(array))

    def size(self, name, *values, low=1, high=2**31 - 1):
        """An open size. Kernels are chosen for the first of its values, and checked at each."""
        self.sizes[name] = values
        return Symbol(name, low, high, values[0]).size

    def input(self, *shape, dtype=None):
        if not symbols_of(shape):
            return self.given(self.random(shape, dtype or self.dtype))
        name, spec = f"open{len(self.open_inputs)}", TensorSpec(shape, dtype or self.dtype)
        self.open_inputs[name] = spec
        return self.builder.input(name, spec)

    def feeds(self):
        """The inputs, for each value of the open sizes."""
        for values in zip(*self.sizes.values(), strict=True) if self.sizes else [()]:
            specs = {n: x.bound(dict(zip(self.sizes, values))) for n, x in self.open_inputs.items()}
            yield self.inputs | {n: self.random(x.shape, x.dtype) for n, x in specs.items()}

    def constant(self, *shape, dtype=None):
        return self.builder.constant(self.random(shape, dtype or self.dtype))

    def random(self, shape, dtype):
        values = np.asarray(self._random.standard_normal(shape))
        if dtype is DType.BOOL:
            return np.asarray(values > 0)
        return (values if dtype.is_float else np.asarray(values * 5, int)).astype(dtype.numpy)

    def output(self, *tensors):
        for tensor in tensors:
            name = (
                f"{len(self.outputs)} {getattr(tensor.value.owner, 'name', 'input')} {tensor.spec}"
            )
            self.outputs.append((name, tensor))

    def program(self):
        self._program = self._program or Program(self.builder.finish(self.outputs))
        return self._program

    def check(self, like, expect=(), schedule=None, passes=None, resident=False):
        """Runs the kernels for a named kind of device, or the naive ones, on the device at hand.

        `expect` lists schedules that must be chosen. `schedule` is used wherever it can be.
        """
        program = self.program()
        regions = scheduled(program.run_passes(passes) if passes else program, like, resident)
        module = regions.to_module()
        dispatches = [op for op in module.walk() if isinstance(op, host.DispatchOp)]
        for op in dispatches if schedule else ():
            if schedule.can_compute(Region(op)):
                op.schedule = schedule.as_attribute()
        assert {op.schedule.data.kind for op in dispatches} >= set(expect)
        try:
            compiled = Program(module).compile(kind_for(like) or "auto", optimize=False)
        except IRError as error:
            has_less = schedule and host.device_of(module).local_memory < 64 * 1024
            if has_less and "exceeds the device's limits" in str(error):
                pytest.skip("the device has too little local memory for this schedule")
            raise
        reference = program.compile("ref", optimize=False)
        for inputs in self.feeds():
            assert_same_outputs(compiled.run(inputs), reference.run(inputs))


def kind_for(like):
    """A GPU may lack the private memory that the schedules of a CPU take."""
    has_cpu = any(device.kind == "cpu" for device in list_devices())
    return "cpu" if has_cpu and like != "naive" and NAMED_DEVICES[like].kind == "cpu" else None


def scheduled(program, like, resident=False):
    """With `resident`, a CPU runs resident launches too, on one worker: rusticl ends long waits."""
    own, module = described(choose_device(kind_for(like))), program.to_module()
    wanted = own if like == "naive" else NAMED_DEVICES[like]
    limits = {
        name: min(getattr(own, name), getattr(wanted, name))
        for name in ("max_group_size", "local_memory")
    }
    lacking = set(wanted.features) - set(own.features)
    if lacking:  # instructions then get their portable spelling
        dropped = "ptx", "x86", "chains", *["resident"] * (not resident)
        dropped += "amd_shuffle", "intel_shuffle"
        kept = [name for name in wanted.features if name not in dropped]
        kept += ["imitated"] * bool(lacking & {"wmma", "dpas", "neon_dot", "amd_dot"})
        wanted = dataclasses.replace(wanted, features=tuple(kept))
        limits |= {"compute_units": 1} if resident else {}
    host.set_device(module, dataclasses.replace(wanted, **limits))
    choose = "choose-schedules{naive=true}" if like == "naive" else "choose-schedules"
    before = [step.name for step in STEPS[: STEPS.index(ChooseSchedules)]]
    return Program(module).run_passes(",".join([*before, choose]))


def assert_same_outputs(actual, expected):
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        got, dtype = actual[name], DType.of(wanted.dtype)
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
        if not dtype.is_float or dtype.is_storage:
            exact = dtype.widened.numpy
            np.testing.assert_array_equal(got.astype(exact), wanted.astype(exact), name)
            continue
        with np.errstate(invalid="ignore"):  # a signalling NaN
            got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        tolerance = dtype.limits.epsilon * (2 if dtype.is_half else 40)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, tolerance, tolerance * largest, err_msg=name)


def conv(x, weights, **settings):
    return x.apply(graph.ConvOp, weights.value, **settings)


def dot(a, b, **settings):
    return a.apply(graph.DotOp, b.value, **settings)


def packed(
    g, rows, columns, bits, block, has_zeros=False, byte_products=False, dtype=DType.FLOAT32
):
    random, blocks = np.random.default_rng(rows), (columns, rows // block)
    codes = random.integers(256, size=(columns, rows * bits // 8), dtype=np.uint8)
    zeros = random.integers(1 << bits, size=blocks, dtype=np.uint8) if has_zeros else None
    # With few bits, so that each weight is exact in a half type too.
    scales = (random.integers(-8, 8, blocks) / 64).astype(dtype.numpy)
    return graph.packed_matrix(g.builder, codes, scales, zeros, bits, byte_products, dtype)


def suppress(g, images, classes, count, most, floor=-0.5, limit=1000):
    """Edges and scores are multiples of a quarter, which tie often and are not rounded."""
    lows, sizes, scores = (
        (g.input(images, rows, count) * 4).apply(graph.RoundOp) * 0.25 for rows in (2, 2, classes)
    )
    boxes = g.builder.concat([lows, lows + abs(sizes) + 1], 1)
    scalars = map(g.given, (np.float32(0.3), np.float32(floor), np.int64(limit)))
    operands = (x.value for x in (scores, *scalars))
    return boxes.apply(graph.SuppressOp, *operands, shape=(images, classes, most))
