// RUN: clave-opt %s -p 'describe-device{like=h100},pair-gates,form-regions' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},pair-gates' | filecheck %s --check-prefix CPU

// CPU-NOT: graph.deinterleave

!half = tensor<3x2xf32>

// CHECK-LABEL: @gate
// CHECK-DAG:     graph.constant {{.*}}[1.0, 3.0, 2.0, 4.0], [5.0, 7.0, 6.0, 8.0]]
// CHECK-DAG:     graph.constant [0.1, 0.3, 0.2, 0.4]
// CHECK:         host.dispatch
// CHECK-NOT:     host.dispatch
// CHECK-COUNT-2: graph.deinterleave
// CHECK-NOT:     host.dispatch
func.func @gate(%x: !half) -> !half {
  %w = graph.constant [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]] : tensor<2x4xf32>
  %b = graph.constant [0.1, 0.2, 0.3, 0.4] : tensor<4xf32>
  %bias = graph.broadcast %b, axes = [1] : tensor<3x4xf32>
  %0 = graph.dot %x, %w : tensor<3x4xf32>
  %1 = graph.add %0, %bias : tensor<3x4xf32>
  %2 = graph.slice %1, starts = [0, 0] : !half
  %3 = graph.slice %1, starts = [0, 2] : !half
  %4 = graph.sigmoid %2 : !half
  %5 = graph.mul %4, %3 : !half
  func.return %5 : !half
}

// CHECK-LABEL: @halves_that_never_meet
// CHECK-NOT:     graph.deinterleave
func.func @halves_that_never_meet(%x: !half) -> (!half, !half) {
  %w = graph.constant [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]] : tensor<2x4xf32>
  %0 = graph.dot %x, %w : tensor<3x4xf32>
  %1 = graph.slice %0, starts = [0, 0] : !half
  %2 = graph.slice %0, starts = [0, 2] : !half
  func.return %1, %2 : !half, !half
}

// CHECK-LABEL: @weights_from_an_input
// CHECK-NOT:     graph.deinterleave
func.func @weights_from_an_input(%x: !half, %w: tensor<2x4xf32>) -> !half {
  %0 = graph.dot %x, %w : tensor<3x4xf32>
  %1 = graph.slice %0, starts = [0, 0] : !half
  %2 = graph.slice %0, starts = [0, 2] : !half
  %3 = graph.mul %1, %2 : !half
  func.return %3 : !half
}
