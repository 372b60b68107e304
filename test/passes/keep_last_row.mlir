// RUN: clave-opt %s --split-input-file -p 'keep-last-row{output=output0}' | filecheck %s

// CHECK-LABEL: @through_a_layer
// CHECK-SAME:    -> tensor<1x1x8xf32>
// CHECK-NEXT:    %[[ROW:.*]] = graph.slice %x, starts = [4, 0] : tensor<1x4xf32>
// CHECK-NEXT:    %[[NORM:.*]] = graph.rms_norm %[[ROW]]
// CHECK-NEXT:    graph.dot %[[NORM]], %w : tensor<1x8xf32>
func.func @through_a_layer(%x: tensor<5x4xf32>, %w: tensor<4x8xf32>) -> tensor<1x5x8xf32> {
  %0 = graph.rms_norm %x, axis = 1 : tensor<5x4xf32>
  %1 = graph.dot %0, %w : tensor<5x8xf32>
  %2 = graph.reshape %1 : tensor<1x5x8xf32>
  %3 = graph.tanh %2 : tensor<1x5x8xf32>
  func.return %3 : tensor<1x5x8xf32>
}

// -----

// CHECK-LABEL: @not_through_what_mixes_rows
// CHECK-NEXT:    %[[ALL:.*]] = graph.softmax %x, axis = 0 : tensor<5x4xf32>
// CHECK-NEXT:    graph.slice %[[ALL]], starts = [4, 0]
func.func @not_through_what_mixes_rows(%x: tensor<5x4xf32>) -> tensor<5x4xf32> {
  %0 = graph.softmax %x, axis = 0 : tensor<5x4xf32>
  func.return %0 : tensor<5x4xf32>
}

// -----

// CHECK-LABEL: @not_through_what_is_needed_in_full
// CHECK-NEXT:    %[[ALL:.*]] = graph.exp %x : tensor<5x4xf32>
// CHECK-NEXT:    graph.slice %[[ALL]], starts = [4, 0]
func.func @not_through_what_is_needed_in_full(%x: tensor<5x4xf32>) -> (tensor<5x4xf32>, tensor<5x4xf32>) {
  %0 = graph.exp %x : tensor<5x4xf32>
  %1 = graph.neg %0 : tensor<5x4xf32>
  func.return %1, %0 : tensor<5x4xf32>, tensor<5x4xf32>
}

// -----

// CHECK-LABEL: @through_a_norm_that_is_spelled_out
// CHECK:         graph.reduce add {{.*}} : tensor<1xf32>
// CHECK:         graph.div {{.*}} : tensor<1x4xf32>
func.func @through_a_norm_that_is_spelled_out(%x: tensor<5x4xf32>) -> tensor<5x4xf32> {
  %0 = graph.reduce add %x, axes = [1] : tensor<5xf32>
  %1 = graph.broadcast %0, axes = [0] : tensor<5x4xf32>
  %2 = graph.div %x, %1 : tensor<5x4xf32>
  func.return %2 : tensor<5x4xf32>
}
