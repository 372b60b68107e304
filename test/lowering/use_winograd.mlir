// RUN: clave-opt %s -p 'describe-device{like=avx2},use-winograd' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},disable-fast-math,use-winograd' | filecheck %s --check-prefix NEVER
// RUN: clave-opt %s -p use-winograd | filecheck %s --check-prefix NEVER

// NEVER-NOT: graph.winograd_conv

!w = tensor<64x64x3x3xf32>

// CHECK-LABEL: @large_patches
// CHECK:         graph.constant {{.*}} : tensor<36x64x64xf32>
// CHECK-NEXT:    graph.winograd_conv %x
func.func @large_patches(%x: tensor<1x26x26x64xf32>) -> tensor<1x24x24x64xf32> {
  %w = graph.constant 0.5 : !w
  %0 = graph.conv %x, %w, channel_axis = 3 : tensor<1x24x24x64xf32>
  func.return %0 : tensor<1x24x24x64xf32>
}

// CHECK-LABEL: @small_patches
// CHECK:         graph.constant {{.*}} : tensor<16x64x64xf32>
func.func @small_patches(%x: tensor<4x4x12x64xf32>) -> tensor<4x2x10x64xf32> {
  %w = graph.constant 0.5 : !w
  %0 = graph.conv %x, %w, channel_axis = 3 : tensor<4x2x10x64xf32>
  func.return %0 : tensor<4x2x10x64xf32>
}

// CHECK-LABEL: @wide_groups_but_not_narrow_ones
// CHECK:         graph.winograd_conv %x{{.*}}groups = 2
// CHECK:         graph.conv {{.*}}groups = 16
func.func @wide_groups_but_not_narrow_ones(%x: tensor<1x26x26x128xf32>) -> tensor<1x22x22x128xf32> {
  %w = graph.constant 0.5 : tensor<128x64x3x3xf32>
  %v = graph.constant 0.5 : tensor<128x8x3x3xf32>
  %0 = graph.conv %x, %w, groups = 2, channel_axis = 3 : tensor<1x24x24x128xf32>
  %1 = graph.conv %0, %v, groups = 16, channel_axis = 3 : tensor<1x22x22x128xf32>
  func.return %1 : tensor<1x22x22x128xf32>
}

// CHECK-LABEL: @too_few_pixels
// CHECK-NOT:     graph.winograd_conv
func.func @too_few_pixels(%x: tensor<1x5x5x64xf32>) -> tensor<1x3x3x64xf32> {
  %w = graph.constant 0.5 : !w
  %0 = graph.conv %x, %w, channel_axis = 3 : tensor<1x3x3x64xf32>
  func.return %0 : tensor<1x3x3x64xf32>
}

// CHECK-LABEL: @strided_or_not_constant
// CHECK-NOT:     graph.winograd_conv
func.func @strided_or_not_constant(%x: tensor<1x51x51x64xf32>, %v: !w) -> tensor<1x23x23x64xf32> {
  %w = graph.constant 0.5 : !w
  %0 = graph.conv %x, %w, channel_axis = 3, strides = [2, 2] : tensor<1x25x25x64xf32>
  %1 = graph.conv %0, %v, channel_axis = 3 : tensor<1x23x23x64xf32>
  func.return %1 : tensor<1x23x23x64xf32>
}
