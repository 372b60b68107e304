// RUN: clave-opt %s -p choose-layouts | filecheck %s

!x = tensor<1x2x3x4xf32>

// One transpose goes in and one comes out, however many layers lie between.
// CHECK-LABEL: @block
// CHECK-NEXT:    graph.transpose %x, permutation = [0, 2, 3, 1]
// CHECK-NEXT:    graph.conv {{.*}}channel_axis = 3
// CHECK-NEXT:    graph.broadcast %bias, axes = [3]
// CHECK-NEXT:    graph.add
// CHECK-NEXT:    graph.pool max {{.*}}channel_axis = 3
// CHECK-NEXT:    graph.transpose {{.*}}permutation = [0, 3, 1, 2]
// CHECK-NEXT:    return
func.func @block(%x: !x, %w: tensor<2x2x1x1xf32>, %bias: tensor<2xf32>) -> tensor<1x2x2x3xf32> {
  %0 = graph.conv %x, %w : !x
  %1 = graph.broadcast %bias, axes = [1] : !x
  %2 = graph.add %0, %1 : !x
  %3 = graph.pool max %2, window = [2, 2] : tensor<1x2x2x3xf32>
  func.return %3 : tensor<1x2x2x3xf32>
}

// CHECK-LABEL: @already_channels_last
// CHECK-NOT:     graph.transpose
func.func @already_channels_last(%x: !x, %w: tensor<4x4x1x1xf32>) -> !x {
  %0 = graph.conv %x, %w, channel_axis = 3 : !x
  %1 = graph.relu %0 : !x
  func.return %1 : !x
}

// CHECK-LABEL: @a_resize_but_no_shuffle
// CHECK:         graph.gather {{.*}}axis = 2 : tensor<1x2x4x8xf32>
// CHECK:         graph.gather %x, {{.*}}axis = 3 : tensor<1x8x2x4xf32>
func.func @a_resize_but_no_shuffle(%x: tensor<1x8x2x2xf32>) -> (tensor<1x8x2x4xf32>, tensor<1x8x2x4xf32>) {
  %rising = graph.constant [0, 0, 1, 1] : tensor<4xi32>
  %mixed = graph.constant [1, 0, 1, 0] : tensor<4xi32>
  %0 = graph.gather %x, %rising, axis = 3 : tensor<1x8x2x4xf32>
  %1 = graph.gather %x, %mixed, axis = 3 : tensor<1x8x2x4xf32>
  func.return %0, %1 : tensor<1x8x2x4xf32>, tensor<1x8x2x4xf32>
}

// As PyTorch exports a group norm: rows of whole channels, with the channels first.
// CHECK-LABEL: @a_group_norm_keeps_the_channels_last
// CHECK:         graph.conv
// CHECK-NOT:     graph.transpose
// CHECK:         graph.group_norm {{.*}}groups = 2 {{.*}}tensor<1x6x4xf32>
// CHECK-NOT:     graph.transpose
// CHECK:         graph.conv
func.func @a_group_norm_keeps_the_channels_last(%x: tensor<1x4x2x3xf32>) -> tensor<1x4x2x3xf32> {
  %w = graph.constant 0.5 : tensor<4x4x1x1xf32>
  %0 = graph.conv %x, %w : tensor<1x4x2x3xf32>
  %1 = graph.reshape %0 : tensor<1x2x12xf32>
  %2 = graph.layer_norm %1, axis = 2 : tensor<1x2x12xf32>
  %3 = graph.reshape %2 : tensor<1x4x2x3xf32>
  %4 = graph.conv %3, %w : tensor<1x4x2x3xf32>
  func.return %4 : tensor<1x4x2x3xf32>
}

// CHECK-LABEL: @an_instance_norm_has_a_group_for_each_channel
// CHECK:         graph.group_norm {{.*}}groups = 4 {{.*}}tensor<1x6x4xf32>
func.func @an_instance_norm_has_a_group_for_each_channel(%x: tensor<1x4x2x3xf32>, %w: tensor<4x4x1x1xf32>) -> tensor<1x4x6xf32> {
  %0 = graph.conv %x, %w : tensor<1x4x2x3xf32>
  %1 = graph.reshape %0 : tensor<1x4x6xf32>
  %2 = graph.layer_norm %1, axis = 2 : tensor<1x4x6xf32>
  func.return %2 : tensor<1x4x6xf32>
}

// CHECK-LABEL: @rows_that_split_a_channel_are_no_groups
// CHECK-NOT:     graph.group_norm
// CHECK:         graph.layer_norm
func.func @rows_that_split_a_channel_are_no_groups(%x: tensor<1x4x2x3xf32>, %w: tensor<4x4x1x1xf32>) -> tensor<1x3x8xf32> {
  %0 = graph.conv %x, %w : tensor<1x4x2x3xf32>
  %1 = graph.reshape %0 : tensor<1x3x8xf32>
  %2 = graph.layer_norm %1, axis = 2 : tensor<1x3x8xf32>
  func.return %2 : tensor<1x3x8xf32>
}
