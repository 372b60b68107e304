// RUN: clave-opt %s -p split-transposed-convs | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=h100},lower' | filecheck %s --check-prefix H100

// H100-NOT: local_tile

// CHECK-LABEL: @a_window_as_large_as_the_stride
// CHECK:         graph.conv %x, {{.*}} : tensor<1x5x6x48xf16>
// CHECK-NOT:     graph.slice
func.func @a_window_as_large_as_the_stride(%x: tensor<1x5x6x8xf16>, %w: tensor<8x3x4x4xf16>) -> tensor<1x20x24x3xf16> {
  %0 = graph.conv_transpose %x, %w, strides = [4, 4], channel_axis = 3 : tensor<1x20x24x3xf16>
  func.return %0 : tensor<1x20x24x3xf16>
}

// CHECK-LABEL: @overlapping_windows
// CHECK:         graph.conv %x, {{.*}} : tensor<1x8x32xf16>
// CHECK:         graph.slice {{.*}} : tensor<1x56x4xf16>
func.func @overlapping_windows(%x: tensor<1x7x8xf16>, %w: tensor<8x4x16xf16>) -> tensor<1x56x4xf16> {
  %0 = graph.conv_transpose %x, %w, strides = [8], padding = [[4, 4]], channel_axis = 2 : tensor<1x56x4xf16>
  func.return %0 : tensor<1x56x4xf16>
}

// CHECK-LABEL: @dilated
// CHECK:         graph.conv_transpose
func.func @dilated(%x: tensor<1x7x8xf16>) -> tensor<1x15x4xf16> {
  %w = graph.constant 0.5 : tensor<8x4x2xf16>
  %0 = graph.conv_transpose %x, %w, strides = [2], dilations = [2], channel_axis = 2 : tensor<1x15x4xf16>
  func.return %0 : tensor<1x15x4xf16>
}

// CHECK-LABEL: @depthwise
// CHECK:         graph.conv_transpose
func.func @depthwise(%x: tensor<1x7x8xf16>) -> tensor<1x14x8xf16> {
  %w = graph.constant 0.5 : tensor<8x1x2xf16>
  %0 = graph.conv_transpose %x, %w, groups = 8, strides = [2], channel_axis = 2 : tensor<1x14x8xf16>
  func.return %0 : tensor<1x14x8xf16>
}
