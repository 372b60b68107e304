// RUN: clave-opt %s -p merge-layers | filecheck %s

!x = tensor<5x3xf32>
!thin = tensor<5x1xf32>

// CHECK-LABEL: @lora
// CHECK:         [[W:%\w+]] = graph.constant {{\[}}[3.0, 4.0, 6.0], [4.0, 9.0, 12.0], [6.0, 12.0, 19.0]]
// CHECK-NEXT:    [[Y:%\w+]] = graph.dot %x, [[W]]
// CHECK-NEXT:    graph.add [[Y]], %bias
// CHECK-NEXT:    return
func.func @lora(%x: !x) -> !x {
  %w = graph.constant [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] : tensor<3x3xf32>
  %a = graph.constant [[1.0], [2.0], [3.0]] : tensor<3x1xf32>
  %b = graph.constant [[1.0], [2.0], [3.0]] : tensor<3x1xf32>
  %bias = graph.constant 0.5 : !x
  %alpha = graph.constant 2.0 : !x
  %0 = graph.dot %x, %w : !x
  %1 = graph.add %0, %bias : !x
  %2 = graph.dot %x, %a : !thin
  %3 = graph.dot %2, %b, transpose_rhs = true : !x
  %4 = graph.mul %3, %alpha : !x
  %5 = graph.add %1, %4 : !x
  func.return %5 : !x
}

!image = tensor<1x2x7xf32>

// CHECK-LABEL: @repvgg
// CHECK-NEXT:    graph.constant {{\[}}{{\[}}[1.0, 15.0, 3.0], [4.0, 25.0, 6.0]], {{\[}}[7.0, 38.0, 9.0], [1.0, 45.0, 3.0]]]
// CHECK-NEXT:    graph.conv %x
// CHECK-NEXT:    return
func.func @repvgg(%x: !image) -> !image {
  %w3 = graph.constant [[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], [[7.0, 8.0, 9.0], [1.0, 2.0, 3.0]]] : tensor<2x2x3xf32>
  %w1 = graph.constant [[[10.0], [20.0]], [[30.0], [40.0]]] : tensor<2x2x1xf32>
  %scale = graph.constant 3.0 : !image
  %narrow = graph.conv %x, %w1 : !image
  %wide = graph.conv %x, %w3, padding = [[1, 1]] : !image
  %skip = graph.mul %x, %scale : !image
  %0 = graph.add %skip, %narrow : !image
  %1 = graph.add %0, %wide : !image
  func.return %1 : !image
}

// The windows meet different pixels, and a plain skip is free.
// CHECK-LABEL: @branches_that_stay
// CHECK-COUNT-2: graph.conv
// CHECK-NEXT:    graph.add
// CHECK-NEXT:    graph.conv
// CHECK-NEXT:    graph.add
func.func @branches_that_stay(%x: !image) -> (!image, !image) {
  %w = graph.constant 0.5 : tensor<2x2x3xf32>
  %dense = graph.conv %x, %w, padding = [[1, 1]] : !image
  %dilated = graph.conv %x, %w, padding = [[2, 2]], dilations = [2] : !image
  %0 = graph.add %dense, %dilated : !image
  %alone = graph.conv %x, %w, padding = [[1, 1]] : !image
  %1 = graph.add %alone, %x : !image
  func.return %0, %1 : !image, !image
}

// CHECK-LABEL: @chained_convolutions
// CHECK-NEXT:    graph.constant 4.0 : tensor<2x2x3xf32>
// CHECK-NEXT:    graph.conv %x, {{%\w+}}, strides = [2], padding = {{\[}}[1, 1]]
// CHECK-NEXT:    return
func.func @chained_convolutions(%x: !image) -> tensor<1x2x4xf32> {
  %a = graph.constant 0.5 : tensor<4x2x1xf32>
  %b = graph.constant 2.0 : tensor<2x4x3xf32>
  %0 = graph.conv %x, %a : tensor<1x4x7xf32>
  %1 = graph.conv %0, %b, strides = [2], padding = [[1, 1]] : tensor<1x2x4xf32>
  func.return %1 : tensor<1x2x4xf32>
}

// CHECK-LABEL: @chained_dots
// CHECK-NEXT:    graph.constant 8.0 : tensor<3x3xf32>
// CHECK-NEXT:    graph.dot %x
// CHECK-NEXT:    return
func.func @chained_dots(%x: !x) -> !x {
  %a = graph.constant 0.5 : tensor<3x8xf32>
  %b = graph.constant 2.0 : tensor<8x3xf32>
  %0 = graph.dot %x, %a : tensor<5x8xf32>
  %1 = graph.dot %0, %b : !x
  func.return %1 : !x
}

// A bottleneck is cheaper as it is.
// CHECK-LABEL: @low_rank
// CHECK-COUNT-2: graph.dot
func.func @low_rank(%x: !x) -> !x {
  %a = graph.constant 0.5 : tensor<3x1xf32>
  %b = graph.constant 2.0 : tensor<1x3xf32>
  %0 = graph.dot %x, %a : !thin
  %1 = graph.dot %0, %b : !x
  func.return %1 : !x
}
