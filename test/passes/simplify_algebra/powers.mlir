// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!f = tensor<4xf32>

// CHECK-LABEL: @small_powers
// CHECK-NEXT:    graph.constant 2.5
// CHECK-NEXT:    [[SQUARE:%\w+]] = graph.mul %x, %x
// CHECK-NEXT:    graph.mul [[SQUARE]], %x
// CHECK-NEXT:    graph.sqrt %x
// CHECK-NEXT:    graph.pow %x
func.func @small_powers(%x: !f) -> (!f, !f, !f) {
  %three = graph.constant 3.0 : !f
  %half = graph.constant 0.5 : !f
  %other = graph.constant 2.5 : !f
  %0 = graph.pow %x, %three : !f
  %1 = graph.pow %x, %half : !f
  %2 = graph.pow %x, %other : !f
  func.return %0, %1, %2 : !f, !f, !f
}

// CHECK-LABEL: @reciprocal_root
// CHECK-NEXT:    graph.rsqrt %x
// CHECK-NEXT:    graph.broadcast
// CHECK-NEXT:    graph.mul %y,
func.func @reciprocal_root(%x: !f, %y: tensor<4x3xf32>) -> tensor<4x3xf32> {
  %0 = graph.sqrt %x : !f
  %1 = graph.broadcast %0, axes = [0] : tensor<4x3xf32>
  %2 = graph.div %y, %1 : tensor<4x3xf32>
  func.return %2 : tensor<4x3xf32>
}

// CHECK-LABEL: @root_with_a_second_user
// CHECK-NOT:     graph.rsqrt
func.func @root_with_a_second_user(%x: !f, %y: !f) -> (!f, !f) {
  %0 = graph.sqrt %x : !f
  %1 = graph.div %y, %0 : !f
  func.return %0, %1 : !f, !f
}
