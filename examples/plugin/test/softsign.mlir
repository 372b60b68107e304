// RUN: clave-opt %s -p raise-softsign --check-rewrites | filecheck %s
// RUN: clave-opt %s -p raise-softsign --vary 10
// RUN: clave-opt %s --load clave_example -O -p form-regions | filecheck %s --check-prefix FUSED
// RUN: clave compile %s --load clave_example -o %t.clave && clave run %t.clave
// RUN: clave compile %s --load clave_example --cpp -o %t.cpp
// RUN: clave verify %s --load clave_example

// CHECK:      example.softsign
// CHECK-NEXT: return

// FUSED:      graph.dot
// FUSED-NEXT: example.softsign
func.func @main(%x: tensor<5x7xf32>, %w: tensor<7x3xf32>) -> tensor<5x3xf32> {
  %one = graph.constant 1.0 : tensor<5x3xf32>
  %0 = graph.dot %x, %w : tensor<5x3xf32>
  %1 = graph.abs %0 : tensor<5x3xf32>
  %2 = graph.add %one, %1 : tensor<5x3xf32>
  %3 = graph.div %0, %2 : tensor<5x3xf32>
  func.return %3 : tensor<5x3xf32>
}
