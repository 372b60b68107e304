// RUN: clave-opt %s -p decompose | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},decompose' | filecheck %s --check-prefix CPU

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

// CPU-LABEL:   @halves_are_computed_in_float32
// CPU-NEXT:      graph.cast %x : tensor<4xf32>
// CPU:           graph.erf {{.*}} : tensor<4xf32>
// CPU:           graph.cast {{.*}} : tensor<4xf16>
// A GPU needs only a half's precision, for which one exponential will do.
// CHECK-LABEL: @halves_are_computed_in_float32
// CHECK-NOT:     graph.erf
// CHECK:         graph.exp {{.*}} : tensor<4xf32>
// CHECK-NOT:     graph.erf
func.func @halves_are_computed_in_float32(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = graph.gelu erf %x : tensor<4xf16>
  func.return %0 : tensor<4xf16>
}

// CHECK-LABEL: @float32_keeps_its_erf
// CHECK:         graph.erf
func.func @float32_keeps_its_erf(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.gelu erf %x : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// CHECK-LABEL: @nothing_to_reduce
// CHECK-NEXT:    graph.constant -inf : tensor<2xf32>
func.func @nothing_to_reduce(%x: tensor<2x0xf32>) -> tensor<2xf32> {
  %0 = graph.reduce max %x, axes = [1] : tensor<2xf32>
  func.return %0 : tensor<2xf32>
}

// CHECK-LABEL: @no_depth_leaves_the_values_but_no_keys_leave_nothing
// CHECK:         graph.dot {{.*}}, %value
// CHECK:         graph.constant 0.0 : tensor<2x4xf32>
func.func @no_depth_leaves_the_values_but_no_keys_leave_nothing(%x: tensor<2x0xf32>, %value: tensor<2x4xf32>, %none: tensor<0x4xf32>) -> (tensor<2x4xf32>, tensor<2x4xf32>) {
  %0 = graph.attention %x, %x, %value : tensor<2x4xf32>
  %1 = graph.attention %value, %none, %none : tensor<2x4xf32>
  func.return %0, %1 : tensor<2x4xf32>, tensor<2x4xf32>
}
