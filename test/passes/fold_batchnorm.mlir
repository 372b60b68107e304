// RUN: clave-opt %s -p fold-batchnorm | filecheck %s

// Each batch norm with a variance of 1 is x * [2, 3] + [-1, -4].
!c = tensor<2xf32>
!x = tensor<1x2x3xf32>

// CHECK-LABEL: @into_grouped_conv
// CHECK-NEXT:    graph.constant [-1.0, -4.0]
// CHECK-NEXT:    graph.broadcast
// CHECK-NEXT:    [[W:%\w+]] = graph.constant {{\[\[\[}}2.0]], {{\[\[}}30.0]]]
// CHECK-NEXT:    [[CONV:%\w+]] = graph.conv %x, [[W]], groups = 2
// CHECK-NEXT:    graph.add [[CONV]]
// CHECK-NEXT:    return
func.func @into_grouped_conv(%x: !x) -> !x {
  %s = graph.constant [2.0, 3.0] : !c
  %m = graph.constant [1.0, 2.0] : !c
  %v = graph.constant 1.0 : !c
  %w = graph.constant [[[1.0]], [[10.0]]] : tensor<2x1x1xf32>
  %0 = graph.conv %x, %w, groups = 2 : !x
  %1 = graph.batch_norm %0, %s, %m, %m, %v, epsilon = 0.0 : !x
  func.return %1 : !x
}

// CHECK-LABEL: @into_transposed_conv
// CHECK:         graph.constant {{\[\[\[}}2.0], [30.0]], {{\[\[}}200.0], [3000.0]]]
// CHECK-NEXT:    graph.conv_transpose
// CHECK-NOT:     graph.mul
func.func @into_transposed_conv(%x: !x) -> !x {
  %s = graph.constant [2.0, 3.0] : !c
  %m = graph.constant [1.0, 2.0] : !c
  %v = graph.constant 1.0 : !c
  %w = graph.constant [[[1.0], [10.0]], [[100.0], [1000.0]]] : tensor<2x2x1xf32>
  %0 = graph.conv_transpose %x, %w : !x
  %1 = graph.batch_norm %0, %s, %m, %m, %v, epsilon = 0.0 : !x
  func.return %1 : !x
}

// CHECK-LABEL: @spelled_out_into_dot_with_bias
// CHECK-NEXT:    graph.constant {{\[\[}}2.0, 30.0], [200.0, 3000.0]]
// CHECK-NEXT:    graph.dot
// CHECK-NEXT:    graph.constant [6.0, 12.0]
// CHECK-NEXT:    graph.broadcast
// CHECK-NEXT:    graph.add
// CHECK-NEXT:    return
func.func @spelled_out_into_dot_with_bias(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = graph.constant [[1.0, 10.0], [100.0, 1000.0]] : tensor<2x2xf32>
  %c = graph.constant [2.0, 3.0] : !c
  %wide = graph.broadcast %c, axes = [1] : tensor<3x2xf32>
  %0 = graph.dot %x, %w : tensor<3x2xf32>
  %1 = graph.add %0, %wide : tensor<3x2xf32>
  %2 = graph.mul %1, %wide : tensor<3x2xf32>
  %3 = graph.add %2, %wide : tensor<3x2xf32>
  func.return %3 : tensor<3x2xf32>
}

// CHECK-LABEL: @before_conv
// CHECK-NOT:     graph.mul
// CHECK:         graph.conv %x,
func.func @before_conv(%x: !x) -> tensor<1x1x2xf32> {
  %s = graph.constant [2.0, 3.0] : !c
  %m = graph.constant [1.0, 2.0] : !c
  %w = graph.constant [[[1.0, 2.0], [3.0, 4.0]]] : tensor<1x2x2xf32>
  %0 = graph.batch_norm %x, %s, %m, %m, %s : !x
  %1 = graph.conv %0, %w : tensor<1x1x2xf32>
  func.return %1 : tensor<1x1x2xf32>
}

// The padding would miss the shift.
// CHECK-LABEL: @before_padded_conv
// CHECK:         graph.mul %x,
// CHECK:         [[SHIFTED:%\w+]] = graph.add
// CHECK-NEXT:    graph.conv [[SHIFTED]],
func.func @before_padded_conv(%x: !x) -> tensor<1x1x3xf32> {
  %s = graph.constant [2.0, 3.0] : !c
  %m = graph.constant [1.0, 2.0] : !c
  %w = graph.constant [[[1.0, 2.0], [3.0, 4.0]]] : tensor<1x2x2xf32>
  %0 = graph.batch_norm %x, %s, %m, %m, %s : !x
  %1 = graph.conv %0, %w, padding = [[1, 0]] : tensor<1x1x3xf32>
  func.return %1 : tensor<1x1x3xf32>
}

// CHECK-LABEL: @conv_with_a_second_user
// CHECK:         [[CONV:%\w+]] = graph.conv %x, %w
// CHECK-NOT:     graph.conv
// CHECK:         graph.mul [[CONV]]
// CHECK:         return [[CONV]],
func.func @conv_with_a_second_user(%x: !x) -> (!x, !x) {
  %s = graph.constant [2.0, 3.0] : !c
  %w = graph.constant [[[1.0]], [[10.0]]] : tensor<2x1x1xf32>
  %0 = graph.conv %x, %w, groups = 2 : !x
  %1 = graph.batch_norm %0, %s, %s, %s, %s : !x
  func.return %0, %1 : !x, !x
}

// CHECK-LABEL: @no_variance
// CHECK:         graph.batch_norm
func.func @no_variance(%x: !x) -> !x {
  %s = graph.constant [2.0, 3.0] : !c
  %v = graph.constant 0.0 : !c
  %0 = graph.batch_norm %x, %s, %s, %s, %v, epsilon = 0.0 : !x
  func.return %0 : !x
}
