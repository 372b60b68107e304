"""Resize, and the other operators that sample an image."""

import numpy as np

from ..comparing import assert_same
from ..onnx_cases import generator, int64

SCALES = (
    0.1,
    0.2,
    0.2,
    0.25,
    0.3,
    1 / 3,
    1 / 3,
    0.5,
    0.6,
    2 / 3,
    0.7,
    0.9,
    1,
    1.05,
    1.1,
    1.5,
    2,
    3,
)
SIZES = (1, 2, 4, 5, 9, 9, 10, 14, 15, 20, 30)
TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "asymmetric")


def picture(d, mode):
    """And the axes that onnxruntime can resize in this mode."""
    rank, axes = d.choice((2, [0, 1]), (4, [2, 3]), (4, [2, 3]), (4, [1, 2]), (5, [2, 3, 4]))
    if mode in (None, "nearest") and d.chance(0.3):
        rank = d.integer(1, 3)
        axes = list(range(rank))
    sizes = SIZES if len(axes) < 3 else SIZES[:6]
    shape = [d.choice(*sizes) if axis in axes else d.integer(1, 2) for axis in range(rank)]
    shape[0] = shape[0] if 0 in axes else d.batch()
    dtype = d.dtype(among=["float16", "float32"]) if mode == "cubic" else d.dtype()
    return d.array(shape, dtype, -100, 100) if dtype.kind != "f" else d.array(shape, dtype), axes


def with_integer_steps(case):
    """An interpolated integer is one off where float32 falls just short of a step.

    Were it rounded the wrong way, half of them would be.
    """

    def compare(actual, expected):
        assert_same(actual, expected, tolerance=1)
        count = np.sum(actual[0] != expected[0])
        assert count <= 2 + 0.25 * expected[0].size, f"{count} of {expected[0].size} are one off"

    if case.input(0).dtype.kind != "f" and case.get("mode") == "linear":
        case.compare = compare
    return case


def scales_for(d, x, axes, least=0):
    options = [[s for s in SCALES if s >= least and s * size >= 1] for size in x.shape]
    return np.float32([d.choice(*own) if n in axes else 1 for n, own in enumerate(options)])


@generator("Upsample", weight=2)
def upsample(d):
    mode = d.option("nearest", "linear")
    x, axes = picture(d, mode)
    scales = scales_for(d, x, axes, least=1)
    if d.opset < 9:
        return with_integer_steps(d.node(x, mode=mode, scales=scales.tolist()))
    return with_integer_steps(d.node(x, scales, mode=mode))


@generator("Resize", weight=20)
def resize(d):
    return with_integer_steps(any_resize(d))


def any_resize(d):
    mode = d.option("nearest", "linear", "linear", *["cubic"] * (d.opset >= 11))
    x, axes = picture(d, mode)
    scales = scales_for(d, x, axes)
    if d.opset < 11:
        return d.node(x, scales, mode=mode)
    later = ["half_pixel_symmetric"] * (d.opset >= 19) + ["tf_half_pixel_for_nn"] * (d.opset < 13)
    transform = d.option(*TRANSFORMS, "tf_crop_and_resize", *later)
    antialias = d.flag() if d.opset >= 18 and mode in ("linear", "cubic") else None
    listed = d.maybe(d.shuffled(axes), 0.3) if d.opset >= 18 else None
    given = listed or list(range(x.ndim))
    absent = np.float32([]) if d.opset < 13 else None
    box = [
        [d.choice(0, 0.1357, -0.25, 0.5), d.choice(1, 0.8642, 1.25)] if n in axes else [0, 1]
        for n in given
    ]
    inputs = [np.float32(box).T.ravel() if transform == "tf_crop_and_resize" else absent]
    if has_sizes := d.chance(0.4):
        inputs += [absent, int64([d.choice(*SIZES) if n in axes else x.shape[n] for n in given])]
    else:
        inputs += [scales[given]]
    policy = d.option("stretch", "not_larger", "not_smaller") if has_sizes and listed else None
    return d.node(
        *(x, *inputs),
        mode=mode,
        axes=listed and [axis - x.ndim * d.chance(0.15) for axis in listed],
        coordinate_transformation_mode=transform,
        nearest_mode=d.option("round_prefer_floor", "round_prefer_ceil", "floor", "floor", "ceil"),
        cubic_coeff_a=d.option(-0.5),
        exclude_outside=d.flag() if mode == "cubic" or antialias else None,
        extrapolation_value=d.option(7.0),
        antialias=antialias,
        keep_aspect_ratio_policy=policy,
    )


@generator("GridSample", weight=3)
def grid_sample(d):
    modes = ("linear", "nearest", "cubic") if d.opset >= 20 else ("bilinear", "nearest", "bicubic")
    mode, dtype = d.option(*modes), d.dtype()
    rank = 3 if d.opset >= 20 and mode != "cubic" and d.chance(0.3) else 2
    x = d.array([d.batch(), d.integer(1, 2), *d.integers(rank, 1, 5)], dtype)
    grid = d.array([len(x), *d.integers(rank, 1, 4), rank], dtype, *d.choice((-1, 1), (-4, 4)))
    padding = d.option("zeros", "border", "reflection")
    return d.node(x, grid, mode=mode, padding_mode=padding, align_corners=d.flag())


@generator("AffineGrid")
def affine_grid(d):
    rank, batch = d.integer(2, 3), d.batch()
    size = int64([batch, 2, *d.integers(rank, 1, 5)])
    return d.node(d.array([batch, rank, rank + 1], d.dtype()), size, align_corners=d.flag())
