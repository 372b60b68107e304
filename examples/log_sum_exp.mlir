// RUN: clave-opt %s --load %S/log_sum_exp.py -O -p lower | filecheck %s

// CHECK: schedule = "row_by_row"
func.func @main(%x: tensor<5x37xf32>) -> tensor<5xf32> {
  %0 = graph.exp %x : tensor<5x37xf32>
  %1 = graph.reduce add %0, axes = [1] : tensor<5xf32>
  %2 = graph.log %1 : tensor<5xf32>
  %3 = graph.neg %2 : tensor<5xf32>
  func.return %3 : tensor<5xf32>
}
