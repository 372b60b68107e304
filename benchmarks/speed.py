"""Times Clave on a CPU, beside onnxruntime and OpenVINO."""

import argparse
import statistics
import sys
from functools import partial
from pathlib import Path

import peers
from measuring import alternating, error, print_header, print_row
from model_kinds import RealModel
from real_models import HEADLINE, MODELS

import clave

OTHERS = "inceptionv3 distilgpt2 convnext swin regnet mobilevit segformer detr wav2vec2 lstm"
PEERS = {"onnxruntime": peers.onnxruntime, "OpenVINO": peers.openvino}


def compare(model: RealModel, batch: int, names: list[str]) -> list[float]:
    """The seconds of Clave and of each peer."""
    inputs = model.inputs(batch)
    compiled = model.program(inputs).compile("cpu")
    runs, (expected, *_) = zip(*(PEERS[name](model, inputs) for name in names))
    found = error(compiled.run(inputs).values(), expected)
    times = alternating([partial(compiled.run, inputs), *runs])
    cells = *(f"{time * 1e3:.2f}" for time in times), f"{ratio(times):.2f}", f"{found:.1e}"
    print_row(f"{model.name}, batch {batch}", *cells)
    if not found <= model.tolerance:
        sys.exit(f"{model.name} differs from onnxruntime")
    return times


def ratio(times: list[float]) -> float:
    return times[0] / min(times[1:])


def table(models: list[str], batches: list[int], names: list[str]) -> dict[str, list[float]]:
    print_header("Model", *(f"{name}, ms" for name in ("Clave", *names)), "Ratio", "Error")
    rows = {f"{m}, {n}": compare(MODELS[m], n, names) for m in models for n in batches}
    print(f"The geometric mean is {statistics.geometric_mean(map(ratio, rows.values())):.2f}")
    return rows


def compare_variants() -> None:
    """The Keras network strides in its 1 x 1 convolutions, and so does 6% less work."""

    def run(name: str, convert=lambda program: program):
        inputs = MODELS[name].inputs(1)
        return partial(convert(MODELS[name].program(inputs)).compile("cpu").run, inputs)

    print_header("Variant", "ms", "Plain, ms", "Speed-up")
    for title, runs in {
        "resnet50 from Keras": lambda: [run("keras-resnet50"), run("resnet50")],
        "bert in bfloat16": lambda: [run("bert", clave.quantize_bf16), run("bert")],
    }.items():
        variant, plain = alternating(runs())
        print_row(title, f"{variant * 1e3:.2f}", f"{plain * 1e3:.2f}", f"{plain / variant:.2f}")


def draw(rows: dict[str, list[float]], path: Path) -> None:
    from matplotlib.figure import Figure

    axes = (figure := Figure(figsize=(7, 2.8), layout="constrained")).subplots()
    relative = {name: [t / min(times[1:]) for t in times] for name, times in rows.items()}
    heights = dict(zip(["Clave", *PEERS], zip(*relative.values())))
    for n, ((name, own), colour) in enumerate(zip(heights.items(), ["#1769aa", "#999", "#ccc"])):
        bars = axes.bar([x + 0.28 * (n - 1) for x in range(len(own))], own, 0.28, color=colour)
        bars.set_label(name)
        axes.bar_label(bars, fmt="%.2f", fontsize=8)
    axes.set_xticks(range(len(rows)), [name.partition(",")[0] for name in rows])
    axes.set_ylabel("Time over the faster peer's")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="to time only these, beside onnxruntime")
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    parser.add_argument("--chart", type=Path, help="to draw the first table in")
    arguments = parser.parse_args()
    if not arguments.models:
        rows = table(HEADLINE, arguments.batch, list(PEERS))
        if arguments.chart:
            draw(rows, arguments.chart)
        compare_variants()
    table(arguments.models or OTHERS.split(), arguments.batch, ["onnxruntime"])


if __name__ == "__main__":
    main()
