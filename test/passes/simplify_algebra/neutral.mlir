// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!f = tensor<4xf32>
!i = tensor<4xi32>

// CHECK-LABEL: @neutral_operands
// CHECK-NEXT:    return %x
func.func @neutral_operands(%x: !f) -> !f {
  %zero = graph.constant 0.0 : !f
  %one = graph.constant 1.0 : !f
  %lowest = graph.constant -inf : !f
  %0 = graph.mul %one, %x : !f
  %1 = graph.add %0, %zero : !f
  %2 = graph.div %1, %one : !f
  %3 = graph.sub %2, %zero : !f
  %4 = graph.max %lowest, %3 : !f
  %5 = graph.pow %4, %one : !f
  %6 = graph.neg %5 : !f
  %7 = graph.neg %6 : !f
  func.return %7 : !f
}

// CHECK-LABEL: @on_the_wrong_side
// CHECK:         graph.sub %zero, %x
// CHECK-NEXT:    graph.div %one,
func.func @on_the_wrong_side(%x: !f) -> !f {
  %zero = graph.constant 0.0 : !f
  %one = graph.constant 1.0 : !f
  %0 = graph.sub %zero, %x : !f
  %1 = graph.div %one, %0 : !f
  func.return %1 : !f
}

// NaN times zero is NaN.
// CHECK-LABEL: @times_zero
// CHECK:         [[KEPT:%\w+]] = graph.mul %x,
// CHECK-NEXT:    return [[KEPT]], %none
func.func @times_zero(%x: !f, %n: !i) -> (!f, !i) {
  %zero = graph.constant 0.0 : !f
  %none = graph.constant 0 : !i
  %0 = graph.mul %x, %zero : !f
  %1 = graph.mul %n, %none : !i
  func.return %0, %1 : !f, !i
}

// CHECK-LABEL: @repetition
// CHECK-NEXT:    graph.relu %x
// CHECK-NEXT:    graph.exp
// CHECK-NEXT:    graph.exp
func.func @repetition(%x: !f) -> !f {
  %0 = graph.relu %x : !f
  %1 = graph.relu %0 : !f
  %2 = graph.exp %1 : !f
  %3 = graph.exp %2 : !f
  func.return %3 : !f
}
