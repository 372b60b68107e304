// RUN: clave-opt %s -p pack-weights,pack-weights | filecheck %s

// Panels of two columns, the last one padded. The region undoes that, so it means the same.
// CHECK-LABEL: @constant
// CHECK-NEXT:    graph.constant {{\[\[\[\[}}1.0, 2.0], [4.0, 5.0]], {{\[\[}}3.0, 0.0], [6.0, 0.0]]]] : tensor<1x2x2x2xf32>
// CHECK-NEXT:    host.dispatch{{.*}}packed = 1
// CHECK:           graph.transpose
// CHECK:           graph.slice
func.func @constant(%x: tensor<5x2xf32>) -> tensor<5x3xf32> {
  %w = graph.constant [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]] : tensor<2x3xf32>
  %0 = host.dispatch(%a = %x, %b = %w) schedule<register_tile, width = 2, vectors = 1, rows = 2, tiles = 1, depth = 2> {
    %1 = graph.dot %a, %b : tensor<5x3xf32>
    host.yield %1
  }
  func.return %0 : tensor<5x3xf32>
}

// CHECK-LABEL: @input
// CHECK-NOT:     packed
func.func @input(%x: tensor<5x2xf32>, %w: tensor<2x3xf32>) -> tensor<5x3xf32> {
  %0 = host.dispatch(%a = %x, %b = %w) schedule<register_tile, width = 2, vectors = 1, rows = 2, tiles = 1, depth = 2> {
    %1 = graph.dot %a, %b : tensor<5x3xf32>
    host.yield %1
  }
  func.return %0 : tensor<5x3xf32>
}
