// RUN: clave-opt %s -p skip-unused-work,cse,skip-unused-work | filecheck %s

!x = tensor<2x8x4xf32>
!w = tensor<4x4xf32>
!row = tensor<2x1x4xf32>

// The keys and the values are still needed whole.
// CHECK-LABEL: @class_token
// CHECK:         graph.attention {{%\w+}}, %k, %v : tensor<2x1x4xf32>
// CHECK:         graph.layer_norm {{.*}} : tensor<2x1x4xf32>
// CHECK:         graph.dot {{.*}} : tensor<2x1x4xf32>
// CHECK:         graph.gelu {{.*}} : tensor<2x1x4xf32>
// CHECK:         [[SUM:%\w+]] = graph.add
// CHECK-NEXT:    return [[SUM]]
func.func @class_token(%q: !x, %k: !x, %v: !x, %w: !w) -> !row {
  %0 = graph.attention %q, %k, %v : !x
  %1 = graph.layer_norm %0, axis = 2 : !x
  %2 = graph.dot %1, %w : !x
  %3 = graph.gelu erf %2 : !x
  %4 = graph.add %0, %3 : !x
  %5 = graph.slice %4, starts = [0, 0, 0] : !row
  func.return %5 : !row
}

// CHECK-LABEL: @through_views
// CHECK:         graph.slice %x, starts = [0, 7, 0] : tensor<2x1x4xf32>
// CHECK-NEXT:    graph.exp
func.func @through_views(%x: !x) -> tensor<2x2x1x2xf32> {
  %0 = graph.exp %x : !x
  %1 = graph.reshape %0 : tensor<2x8x2x2xf32>
  %2 = graph.transpose %1, permutation = [0, 2, 1, 3] : tensor<2x2x8x2xf32>
  %3 = graph.slice %2, starts = [0, 0, 7, 0] : tensor<2x2x1x2xf32>
  func.return %3 : tensor<2x2x1x2xf32>
}

// CHECK-LABEL: @last_token_of_each_text
// CHECK:         graph.gather %x
// CHECK:         graph.dot {{.*}} : tensor<2x1x4xf32>
// CHECK-NOT:     graph.gather
// CHECK:         return
func.func @last_token_of_each_text(%x: !x, %w: !w, %bias: tensor<4xf32>, %last: tensor<2xi64>)
    -> tensor<2x4xf32> {
  %0 = graph.dot %x, %w : !x
  %1 = graph.broadcast %bias, axes = [2] : !x
  %2 = graph.add %0, %1 : !x
  %text = graph.iota axis = 0 : tensor<2xi64>
  %3 = graph.gather %2, %text, %last : tensor<2x4xf32>
  func.return %3 : tensor<2x4xf32>
}

// CHECK-LABEL: @slices_that_stay
// CHECK-NEXT:    graph.softmax %x
// CHECK-NEXT:    graph.slice
// CHECK-NEXT:    graph.exp %x
// CHECK-NEXT:    graph.slice
// CHECK-NEXT:    graph.tanh %x
// CHECK-NEXT:    graph.slice
func.func @slices_that_stay(%x: !x) -> (!row, !x, !row, tensor<2x7x4xf32>) {
  %mixed = graph.softmax %x, axis = 1 : !x
  %0 = graph.slice %mixed, starts = [0, 0, 0] : !row
  %shared = graph.exp %x : !x
  %1 = graph.slice %shared, starts = [0, 0, 0] : !row
  %mostly_used = graph.tanh %x : !x
  %2 = graph.slice %mostly_used, starts = [0, 1, 0] : tensor<2x7x4xf32>
  func.return %0, %shared, %1, %2 : !row, !x, !row, tensor<2x7x4xf32>
}

!small = tensor<1x2x2x2xf32>
!large = tensor<1x2x4x4xf32>

// CHECK-LABEL: @pointwise_after_upsampling
// CHECK:         graph.conv %x, %w : tensor<1x2x2x2xf32>
// CHECK:         graph.add {{.*}} : tensor<1x2x2x2xf32>
// CHECK:         graph.relu {{.*}} : tensor<1x2x2x2xf32>
// CHECK-COUNT-2: graph.gather
func.func @pointwise_after_upsampling(%x: !small, %w: tensor<2x2x1x1xf32>, %b: tensor<2xf32>)
    -> !large {
  %at = graph.constant [0, 0, 1, 1] : tensor<4xi32>
  %0 = graph.gather %x, %at, axis = 2 : tensor<1x2x4x2xf32>
  %1 = graph.gather %0, %at, axis = 3 : !large
  %2 = graph.conv %1, %w : !large
  %bias = graph.broadcast %b, axes = [1] : !large
  %3 = graph.add %2, %bias : !large
  %4 = graph.relu %3 : !large
  func.return %4 : !large
}

// CHECK-LABEL: @window_after_upsampling
// CHECK-COUNT-2: graph.gather
// CHECK-NEXT:    graph.conv
func.func @window_after_upsampling(%x: !small, %w: tensor<2x2x3x3xf32>) -> !large {
  %at = graph.constant [0, 0, 1, 1] : tensor<4xi32>
  %0 = graph.gather %x, %at, axis = 2 : tensor<1x2x4x2xf32>
  %1 = graph.gather %0, %at, axis = 3 : !large
  %2 = graph.conv %1, %w, padding = [[1, 1], [1, 1]] : !large
  func.return %2 : !large
}
