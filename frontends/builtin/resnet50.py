"""ResNet-50 (He et al., 2015), with the stride on the 3×3 convolutions."""

import onnx

from .network import Features, Network


def build() -> onnx.ModelProto:
    net = Network("resnet50", 224)
    x = net.max_pool(net.relu(net.batch_norm(net.conv(net.image, 64, 7, stride=2))), pad=1)
    for width, blocks, stride in (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2):
        for block in range(blocks):
            x = _bottleneck(net, x, width, stride if block == 0 else 1)
    return net.classify(net.global_average(x))


def _bottleneck(net: Network, x: Features, width: int, stride: int) -> Features:
    y = net.relu(net.batch_norm(net.conv(x, width, 1)))
    y = net.relu(net.batch_norm(net.conv(y, width, 3, stride)))
    y = net.batch_norm(net.conv(y, 4 * width, 1), gain=0.3)
    if x.channels != y.channels:
        x = net.batch_norm(net.conv(x, y.channels, 1, stride), gain=0.7)
    return net.relu(net.add(y, x))
