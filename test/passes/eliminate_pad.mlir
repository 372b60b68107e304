// RUN: clave-opt %s -p eliminate-pad | filecheck %s

!x = tensor<1x2x5xf32>
!padded = tensor<1x2x8xf32>
!w = tensor<2x2x3xf32>
!y = tensor<1x2x6xf32>

// CHECK-LABEL: @uneven_zeros_into_conv
// CHECK-NEXT:    graph.conv %x, %w, padding = {{\[}}[2, 2]]
func.func @uneven_zeros_into_conv(%x: !x, %w: !w) -> tensor<1x2x7xf32> {
  %zero = graph.constant 0.0 : tensor<f32>
  %0 = graph.pad %x, %zero, widths = [[0, 0], [0, 0], [1, 2]] : !padded
  %1 = graph.conv %0, %w, padding = [[1, 0]] : tensor<1x2x7xf32>
  func.return %1 : tensor<1x2x7xf32>
}

// CHECK-LABEL: @other_pads_stay_before_conv
// CHECK-COUNT-3: graph.pad
func.func @other_pads_stay_before_conv(%x: !x, %narrow: tensor<1x1x8xf32>, %w: !w) -> (!y, !y, !y) {
  %zero = graph.constant 0.0 : tensor<f32>
  %one = graph.constant 1.0 : tensor<f32>
  %ones = graph.pad %x, %one, widths = [[0, 0], [0, 0], [1, 2]] : !padded
  %edges = graph.pad %x, %zero, widths = [[0, 0], [0, 0], [1, 2]], mode = edge : !padded
  %channels = graph.pad %narrow, %zero, widths = [[0, 0], [0, 1], [0, 0]] : !padded
  %0 = graph.conv %ones, %w : !y
  %1 = graph.conv %edges, %w : !y
  %2 = graph.conv %channels, %w : !y
  func.return %0, %1, %2 : !y, !y, !y
}

// CHECK-LABEL: @zeros_into_a_sum_but_not_a_maximum
// CHECK:         [[PAD:%\w+]] = graph.pad
// CHECK-NEXT:    graph.pool add %x, {{.*}}padding = {{\[}}[1, 2]]
// CHECK-NEXT:    graph.pool max [[PAD]], window = [3] :
func.func @zeros_into_a_sum_but_not_a_maximum(%x: !x) -> (!y, !y) {
  %zero = graph.constant 0.0 : tensor<f32>
  %0 = graph.pad %x, %zero, widths = [[0, 0], [0, 0], [1, 2]] : !padded
  %1 = graph.pool add %0, window = [3] : !y
  %2 = graph.pool max %0, window = [3] : !y
  func.return %1, %2 : !y, !y
}

// CHECK-LABEL: @pads_that_cannot_win_a_maximum
// CHECK-NOT:     graph.pad
func.func @pads_that_cannot_win_a_maximum(%x: !x) -> (!y, !y) {
  %zero = graph.constant 0.0 : tensor<f32>
  %lowest = graph.constant -inf : tensor<f32>
  %0 = graph.pad %x, %lowest, widths = [[0, 0], [0, 0], [1, 2]] : !padded
  %1 = graph.pool max %0, window = [3] : !y
  %2 = graph.relu %x : !x
  %3 = graph.pad %2, %zero, widths = [[0, 0], [0, 0], [1, 2]] : !padded
  %4 = graph.pool max %3, window = [3] : !y
  func.return %1, %4 : !y, !y
}

// CHECK-LABEL: @a_window_of_only_zeros
// CHECK:         graph.pad
func.func @a_window_of_only_zeros(%x: !x) -> !y {
  %zero = graph.constant 0.0 : tensor<f32>
  %0 = graph.relu %x : !x
  %1 = graph.pad %0, %zero, widths = [[0, 0], [0, 0], [0, 3]] : !padded
  %2 = graph.pool max %1, window = [3] : !y
  func.return %2 : !y
}

// CHECK-LABEL: @pad_of_pad
// CHECK-NEXT:    graph.pad %x, %a, widths = {{\[}}[1, 1]]
// CHECK-NEXT:    graph.pad {{%\w+}}, %b, widths = {{\[}}[1, 0]] :
// CHECK-COUNT-2: mode = reflect
func.func @pad_of_pad(%x: tensor<3xf32>, %a: tensor<f32>, %b: tensor<f32>) -> tensor<8xf32> {
  %0 = graph.pad %x, %a, widths = [[1, 0]] : tensor<4xf32>
  %1 = graph.pad %0, %a, widths = [[0, 1]] : tensor<5xf32>
  %2 = graph.pad %1, %b, widths = [[1, 0]] : tensor<6xf32>
  %3 = graph.pad %2, %b, widths = [[1, 0]], mode = reflect : tensor<7xf32>
  %4 = graph.pad %3, %b, widths = [[1, 0]], mode = reflect : tensor<8xf32>
  func.return %4 : tensor<8xf32>
}

// CHECK-LABEL: @slice_that_undoes_a_pad
// CHECK-NEXT:    return %x
func.func @slice_that_undoes_a_pad(%x: tensor<3xf32>, %a: tensor<f32>) -> tensor<3xf32> {
  %0 = graph.pad %x, %a, widths = [[2, 1]], mode = wrap : tensor<6xf32>
  %1 = graph.slice %0, starts = [2] : tensor<3xf32>
  func.return %1 : tensor<3xf32>
}

// CHECK-LABEL: @slice_that_keeps_some_padding
// CHECK-NEXT:    [[CUT:%\w+]] = graph.slice %x, starts = [1], steps = [2] : tensor<2xf32>
// CHECK-NEXT:    graph.pad [[CUT]], %a, widths = {{\[}}[1, 0]]
func.func @slice_that_keeps_some_padding(%x: tensor<5xf32>, %a: tensor<f32>) -> tensor<3xf32> {
  %0 = graph.pad %x, %a, widths = [[2, 2]] : tensor<9xf32>
  %1 = graph.slice %0, starts = [1], steps = [2] : tensor<3xf32>
  func.return %1 : tensor<3xf32>
}
