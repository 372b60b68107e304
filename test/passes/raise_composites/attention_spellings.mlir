// RUN: clave-opt %s -O --check-rewrites | filecheck %s

!rows = tensor<1x2x3x4xf16>
!wide_rows = tensor<1x2x3x4xf32>
!scores = tensor<1x2x3x3xf16>
!wide = tensor<1x2x3x3xf32>
!tests = tensor<1x2x3x3xi1>

// TorchScript's scaled_dot_product_attention in float16: its causal mask makes the rest float32.
// CHECK-LABEL: @split_scale_and_a_wide_mask
// CHECK-NEXT:    %[[Y:.*]] = graph.attention %q, %k, %v, %mask, scale = 0.25 : tensor<1x2x3x4xf16>
// CHECK-NEXT:    return %[[Y]]
func.func @split_scale_and_a_wide_mask(%q: !rows, %k: !rows, %v: !rows, %mask: !wide) -> !rows {
  %root = graph.constant 0.5 : !wide_rows
  %0 = graph.cast %q : !wide_rows
  %1 = graph.cast %k : !wide_rows
  %2 = graph.mul %0, %root : !wide_rows
  %3 = graph.mul %1, %root : !wide_rows
  %4 = graph.transpose %3, permutation = [0, 1, 3, 2] : tensor<1x2x4x3xf32>
  %5 = graph.dot %2, %4 : !wide
  %6 = graph.add %5, %mask : !wide
  %7 = graph.softmax %6, axis = 3 : !wide
  %8 = graph.cast %v : !wide_rows
  %9 = graph.dot %7, %8 : !wide_rows
  %10 = graph.cast %9 : !rows
  func.return %10 : !rows
}

// The eager attention of transformers takes only its softmax in float32.
// CHECK-LABEL: @softmax_in_float32
// CHECK-NEXT:    graph.attention %q, %k, %v, %mask, scale = 0.5 : tensor<1x2x3x4xf16>
func.func @softmax_in_float32(%q: !rows, %k: !rows, %v: !rows, %mask: !scores) -> !rows {
  %scale = graph.constant 0.5 : !scores
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.mul %0, %scale : !scores
  %2 = graph.add %1, %mask : !scores
  %3 = graph.cast %2 : !wide
  %4 = graph.softmax %3, axis = 3 : !wide
  %5 = graph.cast %4 : !scores
  %6 = graph.dot %5, %v : !rows
  func.return %6 : !rows
}

// The dynamo exporter tests for NaN in float32.
// CHECK-LABEL: @guard_behind_a_cast
// CHECK-NEXT:    graph.attention %q, %k, %v, zero_nan_rows = true
func.func @guard_behind_a_cast(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %zero = graph.constant 0.0 : !scores
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.softmax %0, axis = 3 : !scores
  %2 = graph.cast %1 : !wide
  %3 = graph.compare ne %2, %2 : !tests
  %4 = graph.select %3, %zero, %1 : !scores
  %5 = graph.dot %4, %v : !rows
  func.return %5 : !rows
}

// CHECK-LABEL: @keys_scaled_and_then_repeated
// CHECK-NOT:     graph.mul
// CHECK:         graph.attention {{.*}} scale = 0.5
func.func @keys_scaled_and_then_repeated(%q: !rows, %k: tensor<3x4xf16>, %v: !rows) -> !rows {
  %scale = graph.constant 0.5 : tensor<3x4xf16>
  %0 = graph.mul %k, %scale : tensor<3x4xf16>
  %1 = graph.broadcast %0, axes = [2, 3] : !rows
  %2 = graph.dot %q, %1, transpose_rhs = true : !scores
  %3 = graph.softmax %2, axis = 3 : !scores
  %4 = graph.dot %3, %v : !rows
  func.return %4 : !rows
}

// Gemma 2 caps its scores.
// CHECK-LABEL: @capped
// CHECK-NEXT:    graph.attention %q, %k, %v, scale = 0.5, softcap = 4.0
func.func @capped(%q: !rows, %k: !rows, %v: !rows) -> !rows {
  %eight = graph.constant 8.0 : !scores
  %cap = graph.constant 4.0 : !scores
  %0 = graph.dot %q, %k, transpose_rhs = true : !scores
  %1 = graph.div %0, %eight : !scores
  %2 = graph.tanh %1 : !scores
  %3 = graph.mul %2, %cap : !scores
  %4 = graph.softmax %3, axis = 3 : !scores
  %5 = graph.dot %4, %v : !rows
  func.return %5 : !rows
}

// Swin and BART multiply with batch and heads merged, and mask with them apart.
// CHECK-LABEL: @two_masks_and_reshapes
// CHECK:         graph.attention %q, %k, %v, %
// CHECK-NOT:     graph.softmax
func.func @two_masks_and_reshapes(%q: tensor<2x3x4xf32>, %k: tensor<2x3x4xf32>, %v: tensor<2x3x4xf32>, %bias: tensor<2x3x3xf32>, %keep: !tests) -> tensor<2x3x4xf32> {
  %lowest = graph.constant -3.0e+38 : !wide
  %0 = graph.dot %q, %k, transpose_rhs = true : tensor<2x3x3xf32>
  %1 = graph.add %0, %bias : tensor<2x3x3xf32>
  %2 = graph.reshape %1 : !wide
  %3 = graph.select %keep, %2, %lowest : !wide
  %4 = graph.reshape %3 : tensor<2x3x3xf32>
  %5 = graph.softmax %4, axis = 2 : tensor<2x3x3xf32>
  %6 = graph.dot %5, %v : tensor<2x3x4xf32>
  func.return %6 : tensor<2x3x4xf32>
}

// CHECK-LABEL: @a_mild_fill_is_no_addition
// CHECK-NOT:     graph.attention
func.func @a_mild_fill_is_no_addition(%q: !wide_rows, %k: !wide_rows, %bias: !wide, %keep: !tests) -> !wide_rows {
  %fill = graph.constant -2.0 : !wide
  %0 = graph.dot %q, %k, transpose_rhs = true : !wide
  %1 = graph.select %keep, %0, %fill : !wide
  %2 = graph.add %1, %bias : !wide
  %3 = graph.softmax %2, axis = 3 : !wide
  %4 = graph.dot %3, %k : !wide_rows
  func.return %4 : !wide_rows
}

// CHECK-LABEL: @a_wide_result_stays_wide
// CHECK:         graph.attention {{.*}} : tensor<1x2x3x4xf32>
func.func @a_wide_result_stays_wide(%x: !rows) -> !wide_rows {
  %0 = graph.cast %x : !wide_rows
  %1 = graph.attention %0, %0, %0 : !wide_rows
  func.return %1 : !wide_rows
}
