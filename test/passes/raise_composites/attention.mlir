// RUN: clave-opt %s -p raise-composites | filecheck %s

!rows = tensor<2x3x4xf32>
!scores = tensor<2x3x3xf32>

// CHECK-LABEL: @added_mask
// CHECK-NEXT:    graph.attention %q, %k, %v, %mask, scale = 0.5 :
// CHECK-NEXT:    return
func.func @added_mask(%q: !rows, %k: !rows, %v: !rows, %mask: !scores) -> !rows {
  %two = graph.constant 2.0 : !scores
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.div %0, %two : !scores
  %2 = graph.add %mask, %1 : !scores
  %3 = graph.softmax %2, axis = 2 : !scores
  %4 = graph.dot %3, %v : !rows
  func.return %4 : !rows
}

// CHECK-LABEL: @selected_mask_and_nan_guard
// CHECK-NEXT:    graph.attention %q, %k, %v, %keep, scale = 0.25, zero_nan_rows = true :
func.func @selected_mask_and_nan_guard(%q: !rows, %k: !rows, %v: !rows, %keep: tensor<2x3x3xi1>) -> !rows {
  %half = graph.constant 0.5 : !rows
  %lowest = graph.constant -inf : !scores
  %zero = graph.constant 0.0 : !scores
  %0 = graph.mul %q, %half : !rows
  %1 = graph.mul %k, %half : !rows
  %2 = graph.dot %0, %1, transpose_rhs = true : !scores
  %3 = graph.select %keep, %2, %lowest : !scores
  %4 = graph.softmax %3, axis = 2 : !scores
  %5 = graph.compare ne %4, %4 : tensor<2x3x3xi1>
  %6 = graph.select %5, %zero, %4 : !scores
  %7 = graph.dot %6, %v : !rows
  func.return %7 : !rows
}

// CHECK-LABEL: @weights_are_an_output
// CHECK-NOT:     graph.attention
func.func @weights_are_an_output(%q: !rows, %k: !rows, %v: !rows) -> (!rows, !scores) {
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.softmax %0, axis = 2 : !scores
  %2 = graph.dot %1, %v : !rows
  func.return %2, %1 : !rows, !scores
}

// CHECK-LABEL: @softmax_over_queries
// CHECK-NOT:     graph.attention
func.func @softmax_over_queries(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.softmax %0, axis = 1 : !scores
  %2 = graph.dot %1, %v : !rows
  func.return %2 : !rows
}

// CHECK-LABEL: @the_gathered_scale_would_overflow
// CHECK-COUNT-2: graph.mul
// CHECK-NEXT:    graph.attention
func.func @the_gathered_scale_would_overflow(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %huge = graph.constant 1.0e+30 : !rows
  %0 = graph.mul %q, %huge : !rows
  %1 = graph.mul %k, %huge : !rows
  %2 = graph.attention %0, %1, %v : !rows
  func.return %2 : !rows
}
