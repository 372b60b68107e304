// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!v = tensor<3xf32>
!m = tensor<3x3xf32>

// CHECK-LABEL: @same_axis
// CHECK-NEXT:    graph.exp %a : tensor<3xf32>
// CHECK-NEXT:    graph.add {{.*}}, %b : tensor<3xf32>
// CHECK-NEXT:    graph.broadcast {{.*}}, axes = [1]
func.func @same_axis(%a: !v, %b: !v) -> !m {
  %0 = graph.broadcast %a, axes = [1] : !m
  %1 = graph.broadcast %b, axes = [1] : !m
  %2 = graph.exp %0 : !m
  %3 = graph.add %2, %1 : !m
  func.return %3 : !m
}

// CHECK-LABEL: @outer_sum
// CHECK:         graph.add {{.*}} : tensor<3x3xf32>
// CHECK-NEXT:    return
func.func @outer_sum(%a: !v, %b: !v) -> !m {
  %0 = graph.broadcast %a, axes = [0] : !m
  %1 = graph.broadcast %b, axes = [1] : !m
  %2 = graph.add %0, %1 : !m
  func.return %2 : !m
}

// CHECK-LABEL: @outer_product
// CHECK-NOT:     graph.dot
// CHECK:         graph.mul {{.*}} : tensor<2x3x5xf32>
func.func @outer_product(%a: tensor<2x3x1xf32>, %b: tensor<2x5x1xf32>) -> tensor<2x3x5xf32> {
  %0 = graph.dot %a, %b, transpose_rhs = true : tensor<2x3x5xf32>
  func.return %0 : tensor<2x3x5xf32>
}

// CHECK-LABEL: @not_a_product_that_sums
// CHECK-NEXT:    graph.dot
func.func @not_a_product_that_sums(%a: tensor<3x2xf32>, %b: tensor<2x5xf32>) -> tensor<3x5xf32> {
  %0 = graph.dot %a, %b : tensor<3x5xf32>
  func.return %0 : tensor<3x5xf32>
}
