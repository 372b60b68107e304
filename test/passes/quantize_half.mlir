// RUN: clave-opt %s -p quantize-fp16 | filecheck %s
// RUN: clave-opt %s -p quantize-bf16 | filecheck %s --check-prefix BF16
// RUN: clave-opt %s -p 'quantize-fp16{ops=MatMul}' | filecheck %s --check-prefix DOTS
// RUN: clave-opt %s -p allow-tf32 | filecheck %s --check-prefix TF32
// RUN: not clave-opt %s -p 'quantize-fp16{ops=dots}' 2>&1 | filecheck %s --check-prefix UNKNOWN

// TF32:     graph.tf32
// TF32-NOT: f16
// UNKNOWN:  there is no kind of op 'dots'; did you mean graph.dot?

!m = tensor<4x4xf32>

// CHECK-LABEL: @inputs_and_outputs_keep_their_types
// CHECK-NEXT:    [[X:%.*]] = graph.cast %x : tensor<4x4xf16>
// CHECK-NEXT:    graph.dot [[X]], [[X]] : tensor<4x4xf16>
// CHECK-NEXT:    graph.tanh {{.*}} : tensor<4x4xf16>
// CHECK-NEXT:    graph.cast {{.*}} : tensor<4x4xf32>
// BF16:          graph.dot {{.*}} : tensor<4x4xbf16>
// DOTS:          graph.dot {{.*}} : tensor<4x4xf16>
// DOTS:          graph.tanh {{.*}} : tensor<4x4xf32>
func.func @inputs_and_outputs_keep_their_types(%x: !m) -> !m {
  %0 = graph.dot %x, %x : !m
  %1 = graph.tanh %0 : !m
  func.return %1 : !m
}

// CHECK-LABEL: @a_sum_of_squares_stays_wide
// CHECK:         graph.mul {{.*}} : tensor<4x4xf32>
// CHECK-NEXT:    graph.reduce add {{.*}} : tensor<4xf32>
// CHECK-NEXT:    graph.sqrt {{.*}} : tensor<4xf32>
func.func @a_sum_of_squares_stays_wide(%x: !m) -> tensor<4xf32> {
  %0 = graph.dot %x, %x : !m
  %1 = graph.mul %0, %0 : !m
  %2 = graph.reduce add %1, axes = [1] : tensor<4xf32>
  %3 = graph.sqrt %2 : tensor<4xf32>
  func.return %3 : tensor<4xf32>
}

// CHECK-LABEL: @a_mask_saturates
// CHECK:         graph.constant {{\[\[}}0.0, -65500.0], [-inf, 0.0]] : tensor<2x2xf16>
func.func @a_mask_saturates(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %mask = graph.constant [[0.0, -3.0e38], [-inf, 0.0]] : tensor<2x2xf32>
  %0 = graph.attention %x, %x, %x, %mask : tensor<2x2xf32>
  func.return %0 : tensor<2x2xf32>
}

// CHECK-LABEL: @a_selected_mask_has_its_two_values_narrowed
// CHECK:         graph.constant -65500.0 : tensor<2x2xf16>
// CHECK:         [[MASK:%\w+]] = graph.select %keep, {{.*}} : tensor<2x2xf16>
// CHECK:         graph.attention {{.*}}[[MASK]]
func.func @a_selected_mask_has_its_two_values_narrowed(%x: tensor<2x2xf32>, %keep: tensor<2x2xi1>) -> tensor<2x2xf32> {
  %zero = graph.constant 0.0 : tensor<2x2xf32>
  %lowest = graph.constant -3.0e38 : tensor<2x2xf32>
  %mask = graph.select %keep, %zero, %lowest : tensor<2x2xf32>
  %0 = graph.attention %x, %x, %x, %mask : tensor<2x2xf32>
  func.return %0 : tensor<2x2xf32>
}

// CHECK-LABEL: @positions_stay_exact
// CHECK-NOT:     f16
// CHECK:         func.return
func.func @positions_stay_exact(%x: !m) -> tensor<4x4xi64> {
  %0 = graph.add %x, %x : !m
  %1 = graph.floor %0 : !m
  %2 = graph.cast %1 : tensor<4x4xi64>
  func.return %2 : tensor<4x4xi64>
}
