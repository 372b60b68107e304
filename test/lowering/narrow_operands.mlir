// RUN: clave-opt %s -p 'describe-device{like=h100},narrow-operands' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=h100},lower' | filecheck %s --check-prefix UNIT
// RUN: clave-opt %s -p 'describe-device{like=avx2},narrow-operands' | filecheck %s --check-prefix CPU

// CPU-NOT: widens
// UNIT-DAG: unit = "matrix f16"
// UNIT-DAG: cliff = "float32 does not use the tensor cores

!half = tensor<2x2xf16>
!wide = tensor<2x2xf32>

// CHECK-LABEL: @through_a_view
// CHECK-NEXT:    %[[T:.*]] = graph.transpose %a
// CHECK-NEXT:    graph.dot %[[T]], %b, widens = true : tensor<2x2xf32>
func.func @through_a_view(%a: !half, %b: !half) -> !wide {
  %0 = graph.cast %a : !wide
  %1 = graph.transpose %0, permutation = [1, 0] : !wide
  %2 = graph.cast %b : !wide
  %3 = graph.dot %1, %2 : !wide
  func.return %3 : !wide
}

// CHECK-LABEL: @weights_that_float16_holds
// CHECK:         widens = true
func.func @weights_that_float16_holds(%a: !half) -> !wide {
  %w = graph.constant [[0.5, 1.0], [2.0, -3.0]] : !wide
  %0 = graph.cast %a : !wide
  %1 = graph.dot %0, %w : !wide
  func.return %1 : !wide
}

// CHECK-LABEL: @weights_that_it_would_round
// CHECK-NOT:     widens
func.func @weights_that_it_would_round(%a: !half) -> !wide {
  %w = graph.constant [[0.1, 1.0], [2.0, -3.0]] : !wide
  %0 = graph.cast %a : !wide
  %1 = graph.dot %0, %w : !wide
  func.return %1 : !wide
}

// CHECK-LABEL: @two_half_types
// CHECK-NOT:     widens
func.func @two_half_types(%a: !half, %b: tensor<2x2xbf16>) -> !wide {
  %0 = graph.cast %a : !wide
  %1 = graph.cast %b : !wide
  %2 = graph.dot %0, %1 : !wide
  func.return %2 : !wide
}

// CHECK-LABEL: @attention_before_half_weights
// CHECK:         graph.attention %q, %q, %q : tensor<2x2xf16>
// CHECK:         widens
// CPU-LABEL:   @attention_before_half_weights
// CPU:           graph.attention {{.*}} : tensor<2x2xf32>
func.func @attention_before_half_weights(%q: !half) -> !wide {
  %w = graph.constant [[0.5, 1.0], [2.0, -3.0]] : !wide
  %0 = graph.cast %q : !wide
  %1 = graph.attention %0, %0, %0 : !wide
  %2 = graph.dot %1, %w : !wide
  func.return %2 : !wide
}

// CHECK-LABEL: @attention_that_is_wanted_in_float32
// CHECK:         graph.attention {{.*}} : tensor<2x2xf32>
func.func @attention_that_is_wanted_in_float32(%q: !half) -> !wide {
  %0 = graph.cast %q : !wide
  %1 = graph.attention %0, %0, %0 : !wide
  func.return %1 : !wide
}
