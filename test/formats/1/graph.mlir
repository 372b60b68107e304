// Clave IR, format 1
builtin.module {
  func.func @main(%0: tensor<2x3x8x8xf32> {graph.name = "x"} loc(unknown)) -> (tensor<2x7xf32> {graph.name = "y"}) {
    %1 = graph.constant stored "e30458ec3dcff42c2a0a62581f2c358a" : tensor<5x3x3x3xf32> loc("w")
    %2 = graph.conv %0, %1, padding = [[1, 1], [1, 1]] : tensor<2x5x8x8xf32> loc("conv")
    %3 = graph.constant [1.8019314, 2.324359, 1.2483616, 1.4204452, 2.1360464] : tensor<5xf32> loc("s")
    %4 = graph.batch_norm %2, %3, %3, %3, %3 : tensor<2x5x8x8xf32> loc("norm")
    %5 = graph.relu %4 : tensor<2x5x8x8xf32> loc("relu")
    %6 = graph.pool max %5, window = [2, 2], strides = [2, 2] : tensor<2x5x4x4xf32> loc("pool")
    %7 = graph.reshape %6 : tensor<2x80xf32> loc("flatten")
    %8 = graph.constant stored "929593a2a02248cd510c3a281d566a06" : tensor<80x7xf32> loc("v")
    %9 = graph.dot %7, %8 : tensor<2x7xf32> loc("classify")
    %10 = graph.softmax %9, axis = 1 : tensor<2x7xf32> loc("softmax")
    func.return %10 : tensor<2x7xf32> loc(unknown)
  } loc(unknown)
} loc(unknown)
