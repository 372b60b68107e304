"""AlexNet, in its single-tower form (Krizhevsky, 2014)."""

import onnx

from .network import Network


def build() -> onnx.ModelProto:
    net = Network("alexnet", 224)
    x = net.max_pool(net.relu(net.conv(net.image, 64, 11, stride=4, pad=2, bias=True)))
    x = net.max_pool(net.relu(net.conv(x, 192, 5, bias=True)))
    for channels in 384, 256, 256:
        x = net.relu(net.conv(x, channels, 3, bias=True))
    x = net.flatten(net.max_pool(x), pixels=6 * 6)
    for _ in range(2):
        x = net.relu(net.linear(net.dropout(x), 4096))
    return net.classify(x)
