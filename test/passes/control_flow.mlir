// RUN: clave-opt %s -O --split-input-file | filecheck %s

// Patterns reach into regions.
// CHECK-LABEL: @branch
// CHECK:         graph.if
// CHECK-NOT:       graph.identity
// CHECK:           graph.neg
// CHECK:         else
func.func @branch(%c: tensor<i1>, %x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.if %c (%a = %x) {
    %1 = graph.identity %a : tensor<4xf32>
    %2 = graph.neg %1 : tensor<4xf32>
    graph.yield %2
  } else (%b = %x) {
    graph.yield %b
  }
  func.return %0 : tensor<4xf32>
}

// -----

// An unknown operator stays, and what feeds it is still optimised.
// CHECK-LABEL: @unknown
// CHECK-NEXT:    graph.custom "Foo"(%x) : tensor<*xnone>
func.func @unknown(%x: tensor<4xf32>) -> tensor<*xnone> {
  %0 = graph.identity %x : tensor<4xf32>
  %1 = graph.custom "Foo"(%0) : tensor<*xnone>
  func.return %1 : tensor<*xnone>
}
