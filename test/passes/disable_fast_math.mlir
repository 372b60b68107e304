// RUN: clave-opt %s -p disable-fast-math -O | filecheck %s

// An exact pattern still fires, and one that rounds differently does not.
// CHECK:     graph.strict_math
// CHECK-NOT: graph.identity
// CHECK:     graph.div
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = graph.constant 3.0 : tensor<4xf32>
  %0 = graph.identity %x : tensor<4xf32>
  %1 = graph.div %0, %three : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}
