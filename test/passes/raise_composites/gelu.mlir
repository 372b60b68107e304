// RUN: clave-opt %s -p raise-composites | filecheck %s

!v = tensor<8xf32>

// CHECK-LABEL: @with_erf
// CHECK-NEXT:    graph.gelu erf %x
// CHECK-NEXT:    return
func.func @with_erf(%x: !v) -> !v {
  %root = graph.constant 1.4142135 : !v
  %one = graph.constant 1.0 : !v
  %half = graph.constant 0.5 : !v
  %0 = graph.div %x, %root : !v
  %1 = graph.erf %0 : !v
  %2 = graph.add %1, %one : !v
  %3 = graph.mul %x, %2 : !v
  %4 = graph.mul %3, %half : !v
  func.return %4 : !v
}

// CHECK-LABEL: @with_tanh
// CHECK-NEXT:    graph.gelu tanh %x
// CHECK-NEXT:    return
func.func @with_tanh(%x: !v) -> !v {
  %three = graph.constant 3.0 : !v
  %cubic = graph.constant 0.044715 : !v
  %scale = graph.constant 0.7978846 : !v
  %one = graph.constant 1.0 : !v
  %half = graph.constant 0.5 : !v
  %0 = graph.mul %x, %half : !v
  %1 = graph.pow %x, %three : !v
  %2 = graph.mul %1, %cubic : !v
  %3 = graph.add %x, %2 : !v
  %4 = graph.mul %3, %scale : !v
  %5 = graph.tanh %4 : !v
  %6 = graph.add %5, %one : !v
  %7 = graph.mul %0, %6 : !v
  func.return %7 : !v
}

// CHECK-LABEL: @another_curve_or_another_input
// CHECK-NOT:     graph.gelu
func.func @another_curve_or_another_input(%x: !v, %y: !v) -> (!v, !v) {
  %near = graph.constant 1.41 : !v
  %root = graph.constant 1.4142135 : !v
  %one = graph.constant 1.0 : !v
  %0 = graph.div %x, %near : !v
  %1 = graph.erf %0 : !v
  %2 = graph.add %1, %one : !v
  %3 = graph.mul %x, %2 : !v
  %4 = graph.div %x, %root : !v
  %5 = graph.erf %4 : !v
  %6 = graph.add %5, %one : !v
  %7 = graph.mul %y, %6 : !v
  func.return %3, %7 : !v, !v
}
