"""Single operators on an NVIDIA GPU: beside a copy, cuDNN, or PyTorch's fastest attention."""

import math
import statistics
import sys
from functools import partial
from typing import Any

import peers
import torch
from measuring import print_header, print_row, seconds
from model_kinds import Inputs
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

import clave
from clave.api.profiling.ceilings import measure_ceilings
from clave.dialects import graph
from clave.dialects.graph import Tensor
from clave.frontends.model_builder import ModelBuilder
from clave.runtime.device_program import DeviceProgram
from clave.runtime.devices import choose_device
from clave.tools.driver.arguments import build_parser
from clave.tools.driver.bench import operators
from clave.tools.driver.bench.running import wrong_outputs
from clave.tools.driver.jobs import compiled

REPEATS = 30
LENGTHS = 64, 64, 256, 256
REDUCTIONS = "--op norm2 --axes 0,1,2", "--op add --axes 3"
CONVOLUTIONS = [(32, 256, (4096,)), (32, 128, (56, 56)), (4, 64, (32, 56, 56))]
"""Images, channels in and out, and the image's size. Filters have 3 taps along each axis."""
ATTENTIONS = [(4, 16, 4096, 64), (4, 16, 4096, 128)]
BACK_ENDS = SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION
TYPES = {"f32": torch.float32, "f16": torch.float16}


def listed(sizes: tuple[int, ...]) -> str:
    return ",".join(map(str, sizes))


def clave_bench(flags: str) -> tuple[operators.Workload, float]:
    arguments = build_parser().parse_args(["bench", *flags.split(), "--gpu"])
    work = getattr(operators, arguments.operator)(arguments)
    program = compiled(work.program, arguments)
    time = clave_seconds(program, work.inputs)
    if wrong_outputs(program, work, arguments):
        sys.exit(f"clave bench {flags} gives wrong results")
    return work, time


def clave_seconds(program: DeviceProgram, inputs: Inputs) -> float:
    """Like `torch_seconds`, for one among four runs in a row."""
    context = program.new_context()
    context.upload(inputs)

    def timed(more: int) -> float:
        def runs() -> None:
            for _ in range(more):
                context.launch()
            context.launch_and_wait()

        return statistics.median(seconds(runs) for _ in range(REPEATS))

    return (timed(4) - timed(0)) / 4


def checked(layer: Any, shapes: list[tuple[int, ...]], peer: Any) -> tuple[float, list[Any]]:
    """The seconds of a float16 layer that agrees with its peer, and the peer's inputs."""
    arrays = [torch.randn(shape, dtype=torch.float16, device="cuda") for shape in shapes]
    b, inputs = ModelBuilder(), {f"x{n}": x.cpu().numpy() for n, x in enumerate(arrays)}
    y = layer(*(b.input(name, clave.TensorSpec.of(x)) for name, x in inputs.items()))
    program = clave.Program(b.finish([("y", y)])).compile("gpu")
    actual, expected = torch.from_numpy(program.run(inputs)["y"]).cuda(), peer(*arrays)
    if not (actual - expected).abs().max() <= 2e-3 * expected.abs().max():
        sys.exit(f"a layer of {shapes[0]} gives wrong results")
    return clave_seconds(program, inputs), arrays


def torch_seconds(work) -> float:
    graph, _ = peers.captured(lambda: [work() for _ in range(4)])
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def timed() -> float:
        start.record(), graph.replay(), end.record(), end.synchronize()
        return start.elapsed_time(end) / 4e3

    return statistics.median(timed() for _ in range(REPEATS))


def reductions() -> None:
    source, target = torch.empty((2, *LENGTHS), dtype=torch.float16, device="cuda")
    copy = 2 * source.nbytes / torch_seconds(lambda: target.copy_(source))
    copy = max(copy, measure_ceilings(choose_device("gpu")).gb_per_s * 1e9)
    print_header("Reduction", "GB/s", "Copy, GB/s", "Share")
    for flags in REDUCTIONS:
        work, time = clave_bench(f"reduce --type f16 --lengths {listed(LENGTHS)} {flags}")
        rate = work.bytes / time
        print_row(flags, f"{rate / 1e9:,.0f}", f"{copy / 1e9:,.0f}", f"{rate / copy:.0%}")


def attention() -> None:
    print_header("Causal attention", "Clave, ms", "TFLOP/s", "PyTorch, ms", "Back end", "Ratio")
    for shape in ATTENTIONS:
        *outer, length, depth = shape

        def layer(q: Tensor, k: Tensor, v: Tensor, square=(length,) * 2, outer=outer) -> Tensor:
            keep = q.builder.iota(square, 1) <= q.builder.iota(square, 0)
            mask = keep.broadcast_to([*outer, *square]).value
            return q.apply(graph.AttentionOp, k.value, v.value, mask, q.shape[-1] ** -0.5)

        def theirs(backend: SDPBackend, arrays: list[torch.Tensor]) -> torch.Tensor:
            with sdpa_kernel(backend):
                return functional.scaled_dot_product_attention(*arrays, is_causal=True)

        ours, arrays = checked(layer, [shape] * 3, lambda *xs: theirs(BACK_ENDS[0], list(xs)))
        best, name = min((torch_seconds(partial(theirs, x, arrays)), x.name) for x in BACK_ENDS)
        rate = 2 * math.prod(outer) * length**2 * depth / ours
        cells = f"{ours * 1e3:.3f}", f"{rate / 1e12:.0f}", f"{best * 1e3:.3f}", name
        print_row(listed(shape), *cells, f"{ours / best:.2f}")


def norm(x: Tensor, rows: int, channels_last: bool, kind: type[graph.RowOp]) -> Tensor:
    """As exporters spell it: over `rows` rows of each image, with channels first."""
    image = x.move_axis(-1, 1) if channels_last else x
    y = image.reshape([x.shape[0], rows, -1]).apply(kind, 2).reshape(image.shape)
    return y.move_axis(1, -1) if channels_last else y


def print_beside_a_copy(name: str, layer: Any, shape: tuple[int, ...], peer: Any) -> None:
    ours, (x,) = checked(layer, [shape], peer)
    copy = torch_seconds(partial(torch.empty_like(x).copy_, x))
    times = f"{ours * 1e6:.1f}", f"{copy * 1e6:.1f}"
    print_row(name, f"{x.nbytes / 1e6:.0f}", *times, f"{copy / ours:.0%}")


def norms() -> None:
    print_header("Norm", "MB", "Clave, µs", "Copy, µs", "Share")
    for side in 128, 384:
        first, last = (2, 256, side, side), (2, side, side, 256)
        print_beside_a_copy("Only a negation", lambda x: -x, first, torch.neg)
        cases: dict[str, tuple[tuple[int, ...], Any, int, bool]] = {}
        for name, rows in ("Group", 32), ("Instance", 256):
            for layout, shape in ("first", first), ("last", last):
                settings = {"rows": rows, "channels_last": shape is last, "kind": graph.LayerNormOp}
                cases[f"{name}, channels {layout}"] = shape, partial(norm, **settings), rows, True
        for name, kind in ("Layer", graph.LayerNormOp), ("RMS", graph.RmsNormOp):
            for layout, shape, axis in ("first", first, 1), ("last", last, 3):
                layer = partial(lambda x, kind, axis: x.apply(kind, axis), kind=kind, axis=axis)
                cases[f"{name}, channels {layout}"] = shape, layer, 0, kind is graph.LayerNormOp
        for name, (shape, layer, rows, is_centred) in cases.items():
            expected = partial(torch_norm, rows=rows, last=shape is last, centred=is_centred)
            print_beside_a_copy(name, layer, shape, expected)


def torch_norm(x: torch.Tensor, rows: int, last: bool, centred: bool) -> torch.Tensor:
    """Without `rows`, over the channels of each pixel."""
    x = x.float().movedim(-1, 1) if last else x.float()
    if rows:
        y = functional.group_norm(x, rows)
    else:
        x = x - x.mean(1, keepdim=True) if centred else x
        y = x * (x.square().mean(1, keepdim=True) + 1e-5).rsqrt()
    return y.movedim(1, -1) if last else y


def cudnn_seconds(batch: int, channels: int, image: tuple[int, ...], dtype: torch.dtype) -> float:
    """With channels first or last, whichever is faster."""
    conv = getattr(functional, f"conv{len(image)}d")
    shapes = (batch, *image, channels), (channels, *[3] * len(image), channels)
    last = [torch.randn(shape, dtype=dtype, device="cuda").movedim(-1, 1) for shape in shapes]
    first = [x.contiguous() for x in last]
    return min(torch_seconds(lambda x=x: conv(*x, padding=1)) for x in (first, last))


def convolutions() -> None:
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    print_header("Convolution", "Clave, ms", "TFLOP/s", "cuDNN, ms", "Ratio")
    for batch, channels, image in CONVOLUTIONS:
        for name, dtype in TYPES.items():
            flags = f"-N {batch} -C {channels} -K {channels} --image {listed(image)} --type {name}"
            work, ours = clave_bench(f"conv --pads 1 {flags}")
            theirs, rate = cudnn_seconds(batch, channels, image, dtype), work.operations / ours
            cells = f"{ours * 1e3:.3f}", f"{rate / 1e12:.0f}", f"{theirs * 1e3:.3f}"
            print_row(flags, *cells, f"{ours / theirs:.2f}")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (reductions, convolutions, attention, norms)}
    for name in sys.argv[1:] or parts:
        parts[name]()
