// RUN: clave-opt %s -p simplify-reshapes | filecheck %s

!x = tensor<2x3x4xf32>

// CHECK-LABEL: @views_that_cancel
// CHECK-NEXT:    return %x
func.func @views_that_cancel(%x: !x) -> !x {
  %0 = graph.reshape %x : tensor<6x4xf32>
  %1 = graph.reshape %0 : !x
  %2 = graph.transpose %1, permutation = [1, 2, 0] : tensor<3x4x2xf32>
  %3 = graph.transpose %2, permutation = [2, 0, 1] : !x
  %4 = graph.reverse %3, axes = [1] : !x
  %5 = graph.reverse %4, axes = [1] : !x
  func.return %5 : !x
}

// CHECK-LABEL: @slice_of_slice
// CHECK-NEXT:    graph.slice %x, starts = [3], steps = [6] : tensor<2xf32>
func.func @slice_of_slice(%x: tensor<12xf32>) -> tensor<2xf32> {
  %0 = graph.slice %x, starts = [1], steps = [2] : tensor<6xf32>
  %1 = graph.slice %0, starts = [1], steps = [3] : tensor<2xf32>
  func.return %1 : tensor<2xf32>
}

// CHECK-LABEL: @views_of_a_broadcast
// CHECK-NEXT:    graph.slice %v, starts = [1] : tensor<2xf32>
// CHECK-NEXT:    graph.broadcast {{.*}}, axes = [0] : tensor<2x8xf32>
// CHECK-NEXT:    return
func.func @views_of_a_broadcast(%v: tensor<3xf32>) -> tensor<2x8xf32> {
  %0 = graph.broadcast %v, axes = [1] : tensor<2x3xf32>
  %1 = graph.broadcast %0, axes = [0, 1] : !x
  %2 = graph.transpose %1, permutation = [1, 0, 2] : tensor<3x2x4xf32>
  %3 = graph.reshape %2 : tensor<3x8xf32>
  %4 = graph.slice %3, starts = [1, 0] : tensor<2x8xf32>
  func.return %4 : tensor<2x8xf32>
}

// CHECK-LABEL: @tiling_is_not_a_broadcast
// CHECK-NEXT:    graph.broadcast
// CHECK-NEXT:    graph.reshape
func.func @tiling_is_not_a_broadcast(%v: tensor<3xf32>) -> tensor<6xf32> {
  %0 = graph.broadcast %v, axes = [1] : tensor<2x3xf32>
  %1 = graph.reshape %0 : tensor<6xf32>
  func.return %1 : tensor<6xf32>
}

// CHECK-LABEL: @transposes_of_unit_axes
// CHECK-NEXT:    graph.reshape %x : tensor<2x3x1xf32>
// CHECK-NEXT:    graph.transpose %x
func.func @transposes_of_unit_axes(%x: tensor<1x2x3xf32>) -> (tensor<2x3x1xf32>, tensor<3x1x2xf32>) {
  %0 = graph.transpose %x, permutation = [1, 2, 0] : tensor<2x3x1xf32>
  %1 = graph.transpose %x, permutation = [2, 0, 1] : tensor<3x1x2xf32>
  func.return %0, %1 : tensor<2x3x1xf32>, tensor<3x1x2xf32>
}

// CHECK-LABEL: @transpose_between_reshapes
// CHECK-NEXT:    graph.transpose %x, permutation = [2, 0, 1]
// CHECK-NEXT:    return
func.func @transpose_between_reshapes(%x: !x) -> tensor<4x2x3xf32> {
  %0 = graph.reshape %x : tensor<6x4xf32>
  %1 = graph.transpose %0, permutation = [1, 0] : tensor<4x6xf32>
  %2 = graph.reshape %1 : tensor<4x2x3xf32>
  func.return %2 : tensor<4x2x3xf32>
}
