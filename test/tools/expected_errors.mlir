// RUN: clave-opt %s --split-input-file --verify-diagnostics
// RUN: sed s/3xf32/2xf32/ %s | not clave-opt --verify-diagnostics

func.func @main(%a: tensor<2xf32>, %b: tensor<3xf32>) -> tensor<2xf32> {
  // expected-error @below {{differ}}
  %0 = graph.add %a, %b : tensor<2xf32>
  func.return %0 : tensor<2xf32>
}
