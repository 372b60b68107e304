// RUN: clave-opt %s | clave-opt | filecheck %s
// RUN: clave-opt %s --print-op-generic | clave-opt | filecheck %s
// RUN: xdsl-opt %s -p eliminate-pad | filecheck %s

// Values that xDSL's own dense attributes would corrupt.
// CHECK-LABEL: @constants
// CHECK-NEXT:    graph.constant [0.0, -0.0, -inf, nan, 16777216.0, 1.0e-45] : tensor<6xf32>
// CHECK-NEXT:    graph.constant [-9223372036854775808, 1] : tensor<2xi64>
// CHECK-NEXT:    graph.constant true : tensor<100xi1>
// CHECK-NEXT:    graph.constant 0.100097656 : tensor<bf16>
// CHECK-NEXT:    graph.constant [] : tensor<2x0xui8>
func.func @constants() -> (tensor<6xf32>, tensor<2xi64>, tensor<100xi1>, tensor<bf16>, tensor<2x0xui8>) {
  %0 = graph.constant [0.0, -0.0, -inf, nan, 16777216.0, 1.0e-45] : tensor<6xf32>
  %1 = graph.constant [-9223372036854775808, 1] : tensor<2xi64>
  %2 = graph.constant true : tensor<100xi1>
  %3 = graph.constant 0.1 : tensor<bf16>
  %4 = graph.constant [] : tensor<2x0xui8>
  func.return %0, %1, %2, %3, %4 : tensor<6xf32>, tensor<2xi64>, tensor<100xi1>, tensor<bf16>, tensor<2x0xui8>
}

// Settings print in a fixed order, and not at all if they have their default.
// CHECK-LABEL: @settings
// CHECK-NEXT:    graph.conv %x, %w, groups = 2, strides = [2] : tensor<1x2x2xf32>
// CHECK-NEXT:    graph.reduce max %0, axes = [0, 2] : tensor<2xf32>
func.func @settings(%x: tensor<1x2x5xf32>, %w: tensor<2x1x3xf32>) -> tensor<2xf32> {
  %0 = graph.conv %x, %w, strides = [2], dilations = [1], groups = 2 : tensor<1x2x2xf32>
  %1 = graph.reduce max %0, axes = [0, 2] : tensor<2xf32>
  func.return %1 : tensor<2xf32>
}
