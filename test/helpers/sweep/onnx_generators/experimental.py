"""The operators that ONNX marked as experimental, and dropped in opset 10."""

from ..onnx_cases import generator, int64


def image(d):
    d.opset = d.integer(7, 9)
    return d.array([*d.integers(2, 1, 3), *d.integers(2, 5, 7)])


@generator("Affine", "ParametricSoftplus", "ScaledTanh", weight=0.5)
def with_two_factors(d):
    return d.node(image(d), alpha=d.choice(0.5, -2.0), beta=d.choice(1.5, -0.25))


@generator("Scale", weight=0.5)
def scale(d):
    return d.node(image(d), scale=d.option(0.5))


@generator("ImageScaler", weight=0.5)
def image_scaler(d):
    x = image(d)
    return d.node(x, scale=d.option(0.5), bias=d.array(x.shape[1:2]).tolist())


@generator("Crop", weight=0.5)
def crop(d):
    return d.node(image(d), border=d.integers(4, 0, 2), scale=d.maybe(d.integers(2, 1, 3)))


@generator("DynamicSlice", weight=0.5)
def dynamic_slice(d):
    x, axes = image(d), d.axes(4, negative=False)
    starts, ends = (int64(d.integers(len(axes), -4, 6)) for _ in range(2))
    return d.node(x, starts, ends, d.maybe(int64(axes)))
