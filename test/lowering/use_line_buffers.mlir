// DEFINE: %{fuse} = form-regions,use-line-buffers,use-line-buffers
// RUN: clave-opt %s -p 'describe-device{like=avx2},%{fuse}' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=h100},%{fuse}' | filecheck %s --check-prefix GPU

// GPU-NOT: line_buffered

!x = tensor<16x36x36x1xf32>
!wide = tensor<16x36x36x4xf32>
!pooled = tensor<16x18x18x4xf32>

// CHECK-LABEL: @expand_depthwise_and_project
// CHECK:         schedule<line_buffered
// CHECK-NOT:     host.dispatch
// CHECK:         func.return
func.func @expand_depthwise_and_project(%x: !x) -> !x {
  %expand = graph.constant [[[[0.0]]], [[[1.0]]], [[[2.0]]], [[[3.0]]]] : tensor<4x1x1x1xf32>
  %project = graph.constant [[[[0.0]], [[1.0]], [[2.0]], [[3.0]]]] : tensor<1x4x1x1xf32>
  %0 = graph.conv %x, %expand, channel_axis = 3 : !wide
  %1 = graph.relu %0 : !wide
  %2 = graph.conv %1, %expand, groups = 4, channel_axis = 3 : !wide
  %3 = graph.conv %2, %project, channel_axis = 3 : !x
  %4 = graph.add %3, %x : !x
  func.return %4 : !x
}

// CHECK-LABEL: @a_pool
// CHECK:         schedule<line_buffered
func.func @a_pool(%x: !x) -> !pooled {
  %w = graph.constant [[[[0.0]]], [[[1.0]]], [[[2.0]]], [[[3.0]]]] : tensor<4x1x1x1xf32>
  %0 = graph.conv %x, %w, channel_axis = 3 : !wide
  %1 = graph.pool max %0, window = [2, 2], strides = [2, 2], channel_axis = 3 : !pooled
  func.return %1 : !pooled
}

// CHECK-LABEL: @the_wide_tensor_has_another_use
// CHECK-NOT:     line_buffered
func.func @the_wide_tensor_has_another_use(%x: !x) -> (!wide, !pooled) {
  %w = graph.constant [[[[0.0]]], [[[1.0]]], [[[2.0]]], [[[3.0]]]] : tensor<4x1x1x1xf32>
  %0 = graph.conv %x, %w, channel_axis = 3 : !wide
  %1 = graph.pool max %0, window = [2, 2], strides = [2, 2], channel_axis = 3 : !pooled
  func.return %0, %1 : !wide, !pooled
}

// CHECK-LABEL: @weights_that_are_not_constant
// CHECK-NOT:     line_buffered
func.func @weights_that_are_not_constant(%x: !x, %w: tensor<4x1x1x1xf32>) -> !pooled {
  %0 = graph.conv %x, %w, channel_axis = 3 : !wide
  %1 = graph.pool max %0, window = [2, 2], strides = [2, 2], channel_axis = 3 : !pooled
  func.return %1 : !pooled
}

// CHECK-LABEL: @it_stays_in_the_cache_anyway
// CHECK-NOT:     line_buffered
func.func @it_stays_in_the_cache_anyway(%x: tensor<1x4x4x1xf32>) -> tensor<1x2x2x4xf32> {
  %w = graph.constant [[[[0.0]]], [[[1.0]]], [[[2.0]]], [[[3.0]]]] : tensor<4x1x1x1xf32>
  %0 = graph.conv %x, %w, channel_axis = 3 : tensor<1x4x4x4xf32>
  %1 = graph.pool max %0, window = [2, 2], strides = [2, 2], channel_axis = 3 : tensor<1x2x2x4xf32>
  func.return %1 : tensor<1x2x2x4xf32>
}
