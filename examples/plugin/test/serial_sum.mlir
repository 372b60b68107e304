// RUN: clave-opt %s --load clave_example.serial_sum -p lower | filecheck %s
// RUN: clave verify %s --load clave_example.serial_sum --tune-seconds 5 --tuning-file %t.json

// Only the short rows get it.
// CHECK:     schedule = "serial_sum"
// CHECK-NOT: schedule = "serial_sum"
func.func @main(%short: tensor<1000x3xf32>, %long: tensor<3x1000xf32>)
    -> (tensor<1000xf32>, tensor<3xf32>) {
  %0 = graph.reduce add %short, axes = [1] : tensor<1000xf32>
  %1 = graph.reduce add %long, axes = [1] : tensor<3xf32>
  func.return %0, %1 : tensor<1000xf32>, tensor<3xf32>
}
