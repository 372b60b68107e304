// RUN: clave-opt %s -p fold-quantized | filecheck %s

!m = tensor<2x2xf32>
!u = tensor<2x2xui8>
!i = tensor<2x2xi8>

// The zero point times each column's sum is taken off in integers.
// CHECK-LABEL: @dot
// CHECK:         [[X:%.*]] = graph.transpose %x
// CHECK:         graph.dot [[X]], {{.*}}integer
// CHECK:         graph.constant {{.*}}[40, 20]
// CHECK:         graph.sub
// CHECK-NEXT:    graph.cast
// CHECK-NOT:     dequantize
func.func @dot(%x: !u) -> !m {
  %scale = graph.constant 0.5 : !m
  %ten = graph.constant 10 : !u
  %zero = graph.constant 0 : !i
  %w = graph.constant [[1, -2], [3, 4]] : !i
  %0 = graph.dequantize %x, %scale, %ten : !m
  %1 = graph.dequantize %w, %scale, %zero : !m
  %2 = graph.transpose %0, permutation = [1, 0] : !m
  %3 = graph.dot %2, %1 : !m
  func.return %3 : !m
}

// CHECK-LABEL: @a_scale_that_varies_along_the_sum
// CHECK-NOT:     integer
func.func @a_scale_that_varies_along_the_sum(%x: !u) -> !m {
  %scale = graph.constant [[0.5, 2.0], [0.5, 2.0]] : !m
  %ten = graph.constant 10 : !u
  %zero = graph.constant 0 : !i
  %w = graph.constant [[1, -2], [3, 4]] : !i
  %0 = graph.dequantize %x, %scale, %ten : !m
  %1 = graph.dequantize %w, %scale, %zero : !m
  %2 = graph.dot %0, %1 : !m
  func.return %2 : !m
}

// Padding stands for zero, so it takes the zero point's code.
// CHECK-LABEL: @conv_and_pool
// CHECK:         graph.pad %x
// CHECK:         graph.conv {{.*}}integer
// CHECK:         graph.quantize
// CHECK-NEXT:    graph.pool max {{.*}}xui8>
func.func @conv_and_pool(%x: tensor<1x1x4xui8>) -> tensor<1x1x3xui8> {
  %s = graph.constant 0.5 : tensor<1x1x4xf32>
  %z = graph.constant 10 : tensor<1x1x4xui8>
  %w = graph.constant [[[1, -2, 3]]] : tensor<1x1x3xi8>
  %t = graph.constant 0.25 : tensor<1x1x3xf32>
  %zero = graph.constant 0 : tensor<1x1x3xi8>
  %middle = graph.constant 128 : tensor<1x1x3xui8>
  %0 = graph.dequantize %x, %s, %z : tensor<1x1x4xf32>
  %1 = graph.dequantize %w, %t, %zero : tensor<1x1x3xf32>
  %2 = graph.conv %0, %1, padding = [[1, 1]] : tensor<1x1x4xf32>
  %3 = graph.pool max %2, window = [2] : tensor<1x1x3xf32>
  %4 = graph.quantize %3, %t, %middle : tensor<1x1x3xui8>
  func.return %4 : tensor<1x1x3xui8>
}

// CHECK-LABEL: @only_the_same_scale_cancels
// CHECK:         [[OTHER:%.*]] = graph.quantize
// CHECK-NEXT:    return %x, [[OTHER]]
func.func @only_the_same_scale_cancels(%x: !u) -> (!u, !u) {
  %scale = graph.constant 0.5 : !m
  %other = graph.constant 2.0 : !m
  %ten = graph.constant 10 : !u
  %0 = graph.dequantize %x, %scale, %ten : !m
  %1 = graph.quantize %0, %scale, %ten : !u
  %2 = graph.quantize %0, %other, %ten : !u
  func.return %1, %2 : !u, !u
}

// CHECK-LABEL: @relu
// CHECK:         [[RELU:%.*]] = graph.relu
// CHECK-NEXT:    graph.quantize %x
// CHECK-NEXT:    graph.quantize [[RELU]]
func.func @relu(%x: !m) -> (!u, !u) {
  %scale = graph.constant 0.5 : !m
  %zero = graph.constant 0 : !u
  %ten = graph.constant 10 : !u
  %0 = graph.relu %x : !m
  %1 = graph.quantize %0, %scale, %zero : !u
  %2 = graph.quantize %0, %scale, %ten : !u
  func.return %1, %2 : !u, !u
}
