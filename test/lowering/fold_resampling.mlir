// RUN: clave-opt %s -p 'describe-device{like=h100},fold-resampling' --check-rewrites | filecheck %s

// CHECK-LABEL: @nearest
// CHECK-NEXT:    graph.broadcast %x, axes = [0, 2] : tensor<2x3x4xf32>
// CHECK-NEXT:    graph.reshape
func.func @nearest(%x: tensor<2x4xf32>) -> tensor<6x4xf32> {
  %at = graph.constant [0, 0, 0, 1, 1, 1] : tensor<6xi32>
  %0 = graph.gather %x, %at : tensor<6x4xf32>
  func.return %0 : tensor<6x4xf32>
}

// CHECK-LABEL: @uneven
// CHECK:         graph.gather
func.func @uneven(%x: tensor<2x4xf32>) -> tensor<4x4xf32> {
  %at = graph.constant [0, 1, 1, 1] : tensor<4xi32>
  %0 = graph.gather %x, %at : tensor<4x4xf32>
  func.return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @roll
// CHECK:         graph.pad %x, {{.*}}[0, 1], [0, 0]], mode = wrap
// CHECK-NOT:     graph.concat
func.func @roll(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = graph.slice %x, starts = [1, 0] : tensor<2x4xf32>
  %1 = graph.slice %x, starts = [0, 0] : tensor<1x4xf32>
  %2 = graph.concat %0, %1, axis = 0 : tensor<3x4xf32>
  func.return %2 : tensor<3x4xf32>
}

// CHECK-LABEL: @a_row_twice
// CHECK:         graph.concat
func.func @a_row_twice(%x: tensor<3x4xf32>) -> tensor<3x4xf32> {
  %0 = graph.slice %x, starts = [0, 0] : tensor<2x4xf32>
  %1 = graph.slice %x, starts = [0, 0] : tensor<1x4xf32>
  %2 = graph.concat %0, %1, axis = 0 : tensor<3x4xf32>
  func.return %2 : tensor<3x4xf32>
}
