// RUN: clave-opt %s -O | filecheck %s
// RUN: clave-opt %s -O --disable-fast-math | filecheck %s --check-prefix STRICT
// RUN: clave-opt %s -O > %t.once && clave-opt -O < %t.once > %t.twice && diff %t.once %t.twice

!t = tensor<2x3xf32>

// Each step here opens the way for another pass.
// CHECK-LABEL: @to_a_fixed_point
// CHECK-NEXT:    [[EXP:%\w+]] = graph.exp %x
// CHECK-NEXT:    graph.add [[EXP]], [[EXP]]
// CHECK-NEXT:    return
// STRICT:      graph.strict_math
// STRICT-NOT:    graph.transpose
// STRICT:        graph.mul
// STRICT:        graph.div
func.func @to_a_fixed_point(%x: !t) -> !t {
  %four = graph.constant 4.0 : tensor<f32>
  %0 = graph.broadcast %four : tensor<3x2xf32>
  %1 = graph.transpose %x, permutation = [1, 0] : tensor<3x2xf32>
  %2 = graph.mul %1, %0 : tensor<3x2xf32>
  %3 = graph.identity %2 : tensor<3x2xf32>
  %4 = graph.div %3, %0 : tensor<3x2xf32>
  %5 = graph.transpose %4, permutation = [1, 0] : !t
  %6 = graph.exp %5 : !t
  %7 = graph.exp %x : !t
  %8 = graph.add %6, %7 : !t
  func.return %8 : !t
}
