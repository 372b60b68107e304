// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!f = tensor<2xf32>

// CHECK-LABEL: @across_sums
// CHECK-NEXT:    [[SUM:%\w+]] = graph.add %x, %y
// CHECK-NEXT:    [[ALL:%\w+]] = graph.constant [8.0, 9.0]
// CHECK-NEXT:    graph.add [[SUM]], [[ALL]]
func.func @across_sums(%x: !f, %y: !f) -> !f {
  %a = graph.constant [1.0, 2.0] : !f
  %b = graph.constant 10.0 : !f
  %c = graph.constant 3.0 : !f
  %0 = graph.add %a, %x : !f
  %1 = graph.add %y, %b : !f
  %2 = graph.add %0, %1 : !f
  %3 = graph.sub %2, %c : !f
  func.return %3 : !f
}

// CHECK-LABEL: @across_products
// CHECK-NEXT:    [[ALL:%\w+]] = graph.constant [0.25, 0.5]
// CHECK-NEXT:    graph.mul %x, [[ALL]]
func.func @across_products(%x: !f) -> !f {
  %a = graph.constant [1.0, 2.0] : !f
  %b = graph.constant 4.0 : !f
  %0 = graph.mul %x, %a : !f
  %1 = graph.div %0, %b : !f
  func.return %1 : !f
}

// The new product overflows for inputs that the factors had kept in range.
// CHECK-LABEL: @small_factors_on_both_sides
// CHECK-NEXT:    [[PRODUCT:%\w+]] = graph.mul %x, %y
// CHECK-NEXT:    [[ALL:%\w+]] = graph.constant [0.0625, 0.015625]
// CHECK-NEXT:    graph.mul [[PRODUCT]], [[ALL]]
func.func @small_factors_on_both_sides(%x: !f, %y: !f) -> !f {
  %a = graph.constant [0.25, 0.125] : !f
  %0 = graph.mul %x, %a : !f
  %1 = graph.mul %y, %a : !f
  %2 = graph.mul %0, %1 : !f
  func.return %2 : !f
}

// CHECK-LABEL: @second_user
// CHECK:         [[FIRST:%\w+]] = graph.add %x, %a
// CHECK-NEXT:    graph.add [[FIRST]], %a
func.func @second_user(%x: !f) -> (!f, !f) {
  %a = graph.constant [1.0, 2.0] : !f
  %0 = graph.add %x, %a : !f
  %1 = graph.add %0, %a : !f
  func.return %0, %1 : !f, !f
}

// CHECK-LABEL: @product_would_overflow
// CHECK-COUNT-2: graph.mul
func.func @product_would_overflow(%x: tensor<2xf16>) -> tensor<2xf16> {
  %a = graph.constant 1000.0 : tensor<2xf16>
  %0 = graph.mul %x, %a : tensor<2xf16>
  %1 = graph.mul %0, %a : tensor<2xf16>
  func.return %1 : tensor<2xf16>
}

// CHECK-LABEL: @divisors_without_a_reciprocal
// CHECK-COUNT-2: graph.div
func.func @divisors_without_a_reciprocal(%x: !f, %n: tensor<2xi32>) -> (!f, tensor<2xi32>) {
  %a = graph.constant [2.0, 0.0] : !f
  %b = graph.constant 2 : tensor<2xi32>
  %0 = graph.div %x, %a : !f
  %1 = graph.div %n, %b : tensor<2xi32>
  func.return %0, %1 : !f, tensor<2xi32>
}

// CHECK-LABEL: @rows_and_columns_stay_apart
// CHECK-COUNT-2: graph.add
func.func @rows_and_columns_stay_apart(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %a = graph.constant [1.0, 2.0] : !f
  %rows = graph.broadcast %a, axes = [0] : tensor<2x2xf32>
  %columns = graph.broadcast %a, axes = [1] : tensor<2x2xf32>
  %0 = graph.add %x, %rows : tensor<2x2xf32>
  %1 = graph.add %0, %columns : tensor<2x2xf32>
  func.return %1 : tensor<2x2xf32>
}
