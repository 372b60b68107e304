// RUN: clave-opt %s --load %S/Inputs/wrong_patterns.py -p drop-casts
// RUN: not clave-opt %s --load %S/Inputs/wrong_patterns.py -p drop-casts --vary 40 | filecheck %s

// On this input the rule is right, since float32 holds every float16.
// CHECK: clave-opt {{.*}} -p drop-casts --check-rewrites
// CHECK: DropCasts changed the meaning
// CHECK: graph.cast
func.func @main(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = graph.cast %x : tensor<4xf32>
  %1 = graph.cast %0 : tensor<4xf16>
  func.return %1 : tensor<4xf16>
}
