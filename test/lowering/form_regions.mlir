// RUN: clave-opt %s -p form-regions | filecheck %s

!m = tensor<4x4xf32>

// CHECK-LABEL: @bias_residual_and_activation
// CHECK-NEXT:    host.dispatch
// CHECK-NEXT:      graph.transpose
// CHECK-NEXT:      graph.dot
// CHECK-NEXT:      graph.broadcast
// CHECK-NEXT:      graph.add
// CHECK-NEXT:      graph.add
// CHECK-NEXT:      graph.relu
// CHECK-NEXT:      host.yield
// CHECK-NOT:     host.dispatch
func.func @bias_residual_and_activation(%x: !m, %w: !m, %bias: tensor<4xf32>) -> !m {
  %0 = graph.transpose %x, permutation = [1, 0] : !m
  %1 = graph.dot %0, %w : !m
  %2 = graph.broadcast %bias, axes = [1] : !m
  %3 = graph.add %1, %2 : !m
  %4 = graph.add %3, %x : !m
  %5 = graph.relu %4 : !m
  func.return %5 : !m
}

// A dot reads each element many times, and a reduction only once.
// CHECK-LABEL: @work_before_an_anchor
// CHECK-NEXT:    host.dispatch
// CHECK-NEXT:      graph.exp
// CHECK-NEXT:      host.yield
// CHECK:           graph.dot
// CHECK:         host.dispatch
// CHECK-NEXT:      graph.abs
// CHECK-NEXT:      graph.reduce
func.func @work_before_an_anchor(%x: !m) -> (!m, tensor<4xf32>) {
  %0 = graph.exp %x : !m
  %1 = graph.dot %0, %x : !m
  %2 = graph.abs %x : !m
  %3 = graph.reduce add %2, axes = [0] : tensor<4xf32>
  func.return %1, %3 : !m, tensor<4xf32>
}

// CHECK-LABEL: @two_results
// CHECK:           [[DOT:%\w+]] = graph.dot
// CHECK-NEXT:      [[RELU:%\w+]] = graph.relu
// CHECK-NEXT:      host.yield [[DOT]], [[RELU]]
func.func @two_results(%x: !m) -> (!m, !m) {
  %0 = graph.dot %x, %x : !m
  %1 = graph.relu %0 : !m
  func.return %0, %1 : !m, !m
}

// As in a rotary embedding. The product is stored in any case, so its reader multiplies it.
// CHECK-LABEL: @no_cheap_second_result
// CHECK:           [[DOT:%\w+]] = graph.dot
// CHECK-NEXT:      host.yield [[DOT]]{{$}}
// CHECK:           graph.mul
// CHECK:           graph.add
func.func @no_cheap_second_result(%x: !m, %cos: !m) -> !m {
  %0 = graph.dot %x, %x : !m
  %1 = graph.mul %0, %cos : !m
  %2 = graph.reverse %0, axes = [1] : !m
  %3 = graph.add %1, %2 : !m
  func.return %3 : !m
}

// CHECK-LABEL: @one_plus_a_scale_is_added_for_every_row
// CHECK-NEXT:    host.dispatch
// CHECK-NOT:     host.dispatch
// CHECK:         func.return
func.func @one_plus_a_scale_is_added_for_every_row(%x: !m, %scale: tensor<4xf32>) -> !m {
  %one = graph.constant 1.0 : tensor<4xf32>
  %0 = graph.add %scale, %one : tensor<4xf32>
  %1 = graph.broadcast %0, axes = [1] : !m
  %2 = graph.mul %x, %1 : !m
  func.return %2 : !m
}

// The sum needs two elements of the product at once.
// CHECK-LABEL: @not_an_epilogue
// CHECK:           graph.dot
// CHECK-NEXT:      host.yield
// CHECK:           graph.transpose
// CHECK-NEXT:      graph.add
func.func @not_an_epilogue(%x: !m) -> !m {
  %0 = graph.dot %x, %x : !m
  %1 = graph.transpose %0, permutation = [1, 0] : !m
  %2 = graph.add %0, %1 : !m
  func.return %2 : !m
}
