// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!m = tensor<2x2xf32>

// CHECK-LABEL: @scale_and_shift_before_dot
// CHECK:         graph.constant {{\[\[}}2.0, 20.0], [300.0, 3000.0]]
// CHECK-NEXT:    graph.dot %x,
// CHECK-NEXT:    graph.constant [302.0, 3020.0]
func.func @scale_and_shift_before_dot(%x: !m) -> !m {
  %w = graph.constant [[1.0, 10.0], [100.0, 1000.0]] : !m
  %c = graph.constant [2.0, 3.0] : tensor<2xf32>
  %wide = graph.broadcast %c, axes = [1] : !m
  %0 = graph.mul %x, %wide : !m
  %1 = graph.add %0, %wide : !m
  %2 = graph.dot %1, %w : !m
  func.return %2 : !m
}

// CHECK-LABEL: @scale_after_transposed_weights
// CHECK-NEXT:    graph.constant {{\[\[}}2.0, 20.0], [300.0, 3000.0]]
// CHECK-NEXT:    graph.dot
// CHECK-NEXT:    return
func.func @scale_after_transposed_weights(%x: !m) -> !m {
  %w = graph.constant [[1.0, 10.0], [100.0, 1000.0]] : !m
  %c = graph.constant [2.0, 3.0] : tensor<2xf32>
  %wide = graph.broadcast %c, axes = [1] : !m
  %0 = graph.dot %x, %w, transpose_rhs = true : !m
  %1 = graph.mul %0, %wide : !m
  func.return %1 : !m
}

// CHECK-LABEL: @scale_by_row
// CHECK:         graph.dot %x, %w
// CHECK-NEXT:    graph.mul
func.func @scale_by_row(%x: !m) -> !m {
  %w = graph.constant [[1.0, 10.0], [100.0, 1000.0]] : !m
  %c = graph.constant [2.0, 3.0] : tensor<2xf32>
  %wide = graph.broadcast %c, axes = [0] : !m
  %0 = graph.dot %x, %w : !m
  %1 = graph.mul %0, %wide : !m
  func.return %1 : !m
}

// CHECK-LABEL: @weights_would_overflow
// CHECK:         graph.dot %x, %w
// CHECK-NEXT:    graph.mul
func.func @weights_would_overflow(%x: tensor<1x2xf16>) -> tensor<1x1xf16> {
  %w = graph.constant [[1.0], [1000.0]] : tensor<2x1xf16>
  %c = graph.constant 100.0 : tensor<1x1xf16>
  %0 = graph.dot %x, %w : tensor<1x1xf16>
  %1 = graph.mul %0, %c : tensor<1x1xf16>
  func.return %1 : tensor<1x1xf16>
}

// CHECK-LABEL: @the_bias_would_overflow
// CHECK:         [[SHIFTED:%\w+]] = graph.add %x
// CHECK-NEXT:    graph.dot [[SHIFTED]]
func.func @the_bias_would_overflow(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = graph.constant [[1.0, 2.0], [3.0, -1.0e+38]] : tensor<2x2xf32>
  %t = graph.constant 100.0 : tensor<2x2xf32>
  %0 = graph.add %x, %t : tensor<2x2xf32>
  %1 = graph.dot %0, %w : tensor<2x2xf32>
  func.return %1 : tensor<2x2xf32>
}
