"""Inception v3 (Szegedy et al., 2015), without its auxiliary classifier."""

import onnx

from .network import Features, Network

Window = int | tuple[int, int]
ROW, COLUMN = (1, 7), (7, 1)


class _Inception(Network):
    def unit(
        self, x: Features, channels: int, window: Window, stride: int = 1, pad: int | None = None
    ) -> Features:
        return self.relu(self.batch_norm(self.conv(x, channels, window, stride, pad)))

    def chain(self, x: Features, *layers: tuple[int, Window]) -> Features:
        for channels, window in layers:
            x = self.unit(x, channels, window)
        return x

    def stem(self) -> Features:
        x = self.unit(self.unit(self.image, 32, 3, stride=2, pad=0), 32, 3, pad=0)
        x = self.max_pool(self.unit(x, 64, 3))
        return self.max_pool(self.unit(self.unit(x, 80, 1), 192, 3, pad=0))

    def block_35(self, x: Features, pooled: int) -> Features:
        return self.concat(
            self.unit(x, 64, 1),
            self.chain(x, (48, 1), (64, 5)),
            self.chain(x, (64, 1), (96, 3), (96, 3)),
            self.unit(self.average_pool(x), pooled, 1),
        )

    def shrink_to_17(self, x: Features) -> Features:
        return self.concat(
            self.unit(x, 384, 3, stride=2, pad=0),
            self.unit(self.chain(x, (64, 1), (96, 3)), 96, 3, stride=2, pad=0),
            self.max_pool(x),
        )

    def block_17(self, x: Features, width: int) -> Features:
        return self.concat(
            self.unit(x, 192, 1),
            self.chain(x, (width, 1), (width, ROW), (192, COLUMN)),
            self.chain(x, (width, 1), (width, COLUMN), (width, ROW), (width, COLUMN), (192, ROW)),
            self.unit(self.average_pool(x), 192, 1),
        )

    def shrink_to_8(self, x: Features) -> Features:
        return self.concat(
            self.unit(self.unit(x, 192, 1), 320, 3, stride=2, pad=0),
            self.unit(self.chain(x, (192, 1), (192, ROW), (192, COLUMN)), 192, 3, stride=2, pad=0),
            self.max_pool(x),
        )

    def block_8(self, x: Features) -> Features:
        short, long = self.unit(x, 384, 1), self.chain(x, (448, 1), (384, 3))
        return self.concat(
            self.unit(x, 320, 1),
            *(self.unit(y, 384, window) for y in (short, long) for window in ((1, 3), (3, 1))),
            self.unit(self.average_pool(x), 192, 1),
        )


def build() -> onnx.ModelProto:
    net = _Inception("inceptionv3", 299)
    x = net.stem()
    for pooled in 32, 64, 64:
        x = net.block_35(x, pooled)
    x = net.shrink_to_17(x)
    for width in 128, 160, 160, 192:
        x = net.block_17(x, width)
    x = net.block_8(net.block_8(net.shrink_to_8(x)))
    return net.classify(net.dropout(net.global_average(x)))
