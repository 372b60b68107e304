// RUN: clave-opt %s -p propagate-constants | filecheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT:    graph.constant [-3, 1, 0] : tensor<3xi32>
// CHECK-NEXT:    return
func.func @chain() -> tensor<3xi32> {
  %a = graph.constant [7, 5, -7] : tensor<3xi32>
  %b = graph.constant [0, 3, 2] : tensor<3xi32>
  %0 = graph.div %a, %b : tensor<3xi32>
  %1 = graph.reverse %0, axes = [0] : tensor<3xi32>
  func.return %1 : tensor<3xi32>
}

// CHECK-LABEL: @broadcast_stays_small
// CHECK-NEXT:    [[SMALL:%\w+]] = graph.constant [-1.0, -2.0] : tensor<2xf32>
// CHECK-NEXT:    graph.broadcast [[SMALL]], axes = [1] : tensor<5000x2xf32>
// CHECK-NEXT:    return
func.func @broadcast_stays_small() -> tensor<5000x2xf32> {
  %a = graph.constant [1.0, 2.0] : tensor<2xf32>
  %0 = graph.broadcast %a, axes = [1] : tensor<5000x2xf32>
  %1 = graph.neg %0 : tensor<5000x2xf32>
  func.return %1 : tensor<5000x2xf32>
}

// CHECK-LABEL: @large_results_are_not_stored
// CHECK:         graph.pad
// CHECK:         graph.iota
func.func @large_results_are_not_stored() -> (tensor<5002xf32>, tensor<5000xi64>) {
  %a = graph.constant [1.0, 2.0] : tensor<2xf32>
  %zero = graph.constant 0.0 : tensor<f32>
  %0 = graph.pad %a, %zero, widths = [[0, 5000]] : tensor<5002xf32>
  %1 = graph.iota axis = 0 : tensor<5000xi64>
  func.return %0, %1 : tensor<5002xf32>, tensor<5000xi64>
}

// The error is for the run to report.
// CHECK-LABEL: @index_outside
// CHECK:         graph.gather
func.func @index_outside() -> tensor<f32> {
  %a = graph.constant [1.0, 2.0] : tensor<2xf32>
  %i = graph.constant 2 : tensor<i64>
  %0 = graph.gather %a, %i : tensor<f32>
  func.return %0 : tensor<f32>
}

// The state changes, so its constant start stays outside.
// CHECK-LABEL: @into_a_loop
// CHECK:         graph.while %true, %i to 3 (%sum = %two) with(%y = %x) {
// CHECK:           graph.constant -2.0
func.func @into_a_loop(%x: tensor<2xf32>) -> tensor<2xf32> {
  %true = graph.constant true : tensor<i1>
  %two = graph.constant 2.0 : tensor<2xf32>
  %n, %0 = graph.while %true, %i to 3 (%sum = %two) with(%again = %true, %w = %two, %y = %x) {
    %1 = graph.neg %w : tensor<2xf32>
    %2 = graph.mul %sum, %1 : tensor<2xf32>
    %3 = graph.add %2, %y : tensor<2xf32>
    graph.yield %again, %3
  }
  func.return %0 : tensor<2xf32>
}
