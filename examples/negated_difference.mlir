// RUN: clave-opt %s --load %S/negated_difference.py -p swap-negated-difference | filecheck %s

// CHECK-LABEL: @main
// CHECK-NEXT:    [[SWAPPED:%\w+]] = graph.sub %b, %a
// CHECK-NEXT:    return [[SWAPPED]]
func.func @main(%a: tensor<4096xf32>, %b: tensor<4096xf32>) -> tensor<4096xf32> {
  %0 = graph.sub %a, %b : tensor<4096xf32>
  %1 = graph.neg %0 : tensor<4096xf32>
  func.return %1 : tensor<4096xf32>
}

// The difference is needed anyway, so a second one would save nothing.
// CHECK-LABEL: @second_user
// CHECK:         graph.neg
func.func @second_user(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = graph.sub %a, %b : tensor<4xf32>
  %1 = graph.neg %0 : tensor<4xf32>
  func.return %0, %1 : tensor<4xf32>, tensor<4xf32>
}
