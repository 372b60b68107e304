// RUN: clave-opt %s -p simplify-reshapes | filecheck %s

!wide = tensor<2x3xf32>
!tall = tensor<3x2xf32>

// CHECK-LABEL: @sunk_until_they_cancel
// CHECK-NEXT:    graph.add %x, %y
// CHECK-NEXT:    graph.pad {{.*}}widths = {{\[}}[0, 0], [1, 0]]
// CHECK-NEXT:    graph.softmax {{.*}}axis = 1
// CHECK-NEXT:    return
func.func @sunk_until_they_cancel(%x: !wide, %y: !wide, %fill: tensor<f32>) -> tensor<2x4xf32> {
  %0 = graph.transpose %x, permutation = [1, 0] : !tall
  %1 = graph.transpose %y, permutation = [1, 0] : !tall
  %2 = graph.add %0, %1 : !tall
  %3 = graph.pad %2, %fill, widths = [[1, 0], [0, 0]] : tensor<4x2xf32>
  %4 = graph.softmax %3, axis = 0 : tensor<4x2xf32>
  %5 = graph.transpose %4, permutation = [1, 0] : tensor<2x4xf32>
  func.return %5 : tensor<2x4xf32>
}

// CHECK-LABEL: @would_need_a_second_transpose
// CHECK-NEXT:    graph.transpose %x
// CHECK-NEXT:    graph.add
// CHECK-NEXT:    return
func.func @would_need_a_second_transpose(%x: !wide, %y: !tall) -> !tall {
  %0 = graph.transpose %x, permutation = [1, 0] : !tall
  %1 = graph.add %0, %y : !tall
  func.return %1 : !tall
}

// CHECK-LABEL: @into_dot
// CHECK-NEXT:    [[RELU:%\w+]] = graph.relu %x
// CHECK-NEXT:    graph.dot %y, [[RELU]], transpose_rhs = true
func.func @into_dot(%x: !wide, %y: !wide) -> tensor<2x2xf32> {
  %0 = graph.transpose %x, permutation = [1, 0] : !tall
  %1 = graph.relu %0 : !tall
  %2 = graph.dot %y, %1 : tensor<2x2xf32>
  func.return %2 : tensor<2x2xf32>
}

// CHECK-LABEL: @into_conv
// CHECK-NEXT:    graph.conv %x, %w, channel_axis = 2
// CHECK-NEXT:    return
func.func @into_conv(%x: tensor<1x5x2xf32>, %w: tensor<3x2x2xf32>) -> tensor<1x4x3xf32> {
  %0 = graph.transpose %x, permutation = [0, 2, 1] : tensor<1x2x5xf32>
  %1 = graph.conv %0, %w : tensor<1x3x4xf32>
  %2 = graph.transpose %1, permutation = [0, 2, 1] : tensor<1x4x3xf32>
  func.return %2 : tensor<1x4x3xf32>
}

// CHECK-LABEL: @batch_axis_moves
// CHECK-NEXT:    graph.transpose
// CHECK-NEXT:    graph.conv
func.func @batch_axis_moves(%x: tensor<2x3x5xf32>, %w: tensor<3x2x2xf32>) -> tensor<3x3x4xf32> {
  %0 = graph.transpose %x, permutation = [1, 0, 2] : tensor<3x2x5xf32>
  %1 = graph.conv %0, %w : tensor<3x3x4xf32>
  func.return %1 : tensor<3x3x4xf32>
}
