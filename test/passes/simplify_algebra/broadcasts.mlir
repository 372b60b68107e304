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
