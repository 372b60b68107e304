"""Single operators on an NVIDIA GPU: reductions beside a copy, and convolutions beside cuDNN."""

import statistics
import sys

import peers
import torch
from measuring import print_header, print_row

from clave.api.profiling.ceilings import measure_ceilings
from clave.runtime.devices import choose_device
from clave.tools.driver.arguments import build_parser
from clave.tools.driver.bench import operators
from clave.tools.driver.bench.running import device_seconds, wrong_outputs
from clave.tools.driver.jobs import compiled

REPEATS = 30
LENGTHS = 64, 64, 256, 256
REDUCTIONS = "--op norm2 --axes 0,1,2", "--op add --axes 3"
CONVOLUTIONS = [(32, 256, (4096,)), (32, 128, (56, 56)), (4, 64, (32, 56, 56))]
"""Images, channels in and out, and the image's size. Filters have 3 taps along each axis."""
TYPES = {"f32": torch.float32, "f16": torch.float16}


def listed(sizes: tuple[int, ...]) -> str:
    return ",".join(map(str, sizes))


def clave_bench(flags: str) -> tuple[operators.Workload, float]:
    arguments = build_parser().parse_args(["bench", *flags.split(), "--gpu"])
    work = getattr(operators, arguments.operator)(arguments)
    program = compiled(work.program, arguments)
    seconds = device_seconds(program, work, REPEATS)
    if wrong_outputs(program, work, arguments):
        sys.exit(f"clave bench {flags} gives wrong results")
    return work, seconds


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
        work, seconds = clave_bench(f"reduce --type f16 --lengths {listed(LENGTHS)} {flags}")
        rate = work.bytes / seconds
        print_row(flags, f"{rate / 1e9:,.0f}", f"{copy / 1e9:,.0f}", f"{rate / copy:.0%}")


def cudnn_seconds(batch: int, channels: int, image: tuple[int, ...], dtype: torch.dtype) -> float:
    """With channels first or last, whichever is faster."""
    conv = getattr(torch.nn.functional, f"conv{len(image)}d")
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
    reductions()
    convolutions()
