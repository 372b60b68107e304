// RUN: clave-opt %s -p compact-weights,compact-weights | filecheck %s

!w = tensor<4x2xf32>
!codes = tensor<4x2xi4>

// CHECK-LABEL: @nibbles_in_blocks
// CHECK-DAG:     graph.constant {{\[\[}}0.5, 1.0], [2.0, 4.0]] : tensor<2x2xf32>
// CHECK-DAG:     graph.constant {{.*}} : tensor<1x2x16xui8>
// CHECK:         graph.shr
// CHECK:         graph.dequantize
// CHECK-NEXT:    graph.dot
func.func @nibbles_in_blocks(%x: tensor<3x4xf32>) -> tensor<3x2xf32> {
  %w = graph.constant [[1, -2], [3, 4], [-8, 7], [0, 5]] : !codes
  %scale = graph.constant [[0.5, 1.0], [0.5, 1.0], [2.0, 4.0], [2.0, 4.0]] : !w
  %zero = graph.constant 0 : !codes
  %0 = graph.dequantize %w, %scale, %zero : !w
  %1 = graph.dot %x, %0 : tensor<3x2xf32>
  func.return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @codes_that_are_not_constant
// CHECK:         graph.dequantize %w
func.func @codes_that_are_not_constant(%x: tensor<3x4xf32>, %w: !codes) -> tensor<3x2xf32> {
  %scale = graph.constant 0.5 : !w
  %zero = graph.constant 0 : !codes
  %0 = graph.dequantize %w, %scale, %zero : !w
  %1 = graph.dot %x, %0 : tensor<3x2xf32>
  func.return %1 : tensor<3x2xf32>
}

// CHECK-LABEL: @conv
// CHECK-NEXT:    graph.constant {{\[\[\[}}0.5, -1.0]]]
// CHECK-NEXT:    graph.conv
func.func @conv(%x: tensor<1x1x3xf32>) -> tensor<1x1x2xf32> {
  %w = graph.constant [[[1, -2]]] : tensor<1x1x2xi8>
  %scale = graph.constant 0.5 : tensor<1x1x2xf32>
  %zero = graph.constant 0 : tensor<1x1x2xi8>
  %0 = graph.dequantize %w, %scale, %zero : tensor<1x1x2xf32>
  %1 = graph.conv %x, %0 : tensor<1x1x2xf32>
  func.return %1 : tensor<1x1x2xf32>
}
