// RUN: clave-opt %s -p 'quantize-int4{wide_percent=50}' | filecheck %s

// The last layer is the first to get 8 bits. Weights that are an input stay as they are.
// CHECK:      %[[NARROW:.*]] = graph.unpack {{.*}}, bits = 4, byte_products = true : tensor<64x64xf32>
// CHECK-NEXT: graph.dot %x, %[[NARROW]]
// CHECK-NEXT: graph.dot %{{.*}}, %given
// CHECK:      graph.unpack {{.*}}, bits = 8, byte_products = true : tensor<64x64xf32>
func.func @main(%x: tensor<1x64xf32>, %given: tensor<64x64xf32>) -> tensor<1x64xf32> {
  %first = graph.constant 0.5 : tensor<64x64xf32>
  %last = graph.constant 0.25 : tensor<64x64xf32>
  %0 = graph.dot %x, %first : tensor<1x64xf32>
  %1 = graph.dot %0, %given : tensor<1x64xf32>
  %2 = graph.dot %1, %last : tensor<1x64xf32>
  func.return %2 : tensor<1x64xf32>
}
