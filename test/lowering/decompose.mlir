// RUN: clave-opt %s -p decompose | filecheck %s

!m = tensor<2x3xf32>

// CHECK-LABEL: @rows_have_a_schedule_and_columns_do_not
// CHECK-NEXT:    graph.softmax %x, axis = 1
// CHECK-NEXT:    graph.reduce max
// CHECK-NOT:     graph.softmax
func.func @rows_have_a_schedule_and_columns_do_not(%x: !m) -> !m {
  %0 = graph.softmax %x, axis = 1 : !m
  %1 = graph.softmax %0, axis = 0 : !m
  func.return %1 : !m
}

// CHECK-LABEL: @halves_are_computed_in_float32
// CHECK-NEXT:    graph.cast %x : tensor<4xf32>
// CHECK:         graph.erf {{.*}} : tensor<4xf32>
// CHECK:         graph.cast {{.*}} : tensor<4xf16>
func.func @halves_are_computed_in_float32(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = graph.gelu erf %x : tensor<4xf16>
  func.return %0 : tensor<4xf16>
}

// CHECK-LABEL: @nothing_to_reduce
// CHECK-NEXT:    graph.constant -inf : tensor<2xf32>
func.func @nothing_to_reduce(%x: tensor<2x0xf32>) -> tensor<2xf32> {
  %0 = graph.reduce max %x, axes = [1] : tensor<2xf32>
  func.return %0 : tensor<2xf32>
}
