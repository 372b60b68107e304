// RUN: clave-opt %s -p align-operands | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},align-operands' | filecheck %s --check-prefix CPU
// RUN: clave-opt %s -p 'describe-device{like=radeon-7900},align-operands' | filecheck %s --check-prefix AMD

// CPU-NOT: graph.pad

// CHECK-LABEL: @three_channels
// CHECK:         graph.windows
// CHECK:         graph.pad {{.*}} : tensor<1x96x90x24xf16>
// CHECK:         graph.pad {{.*}} : tensor<32x24x7x1xf16>
func.func @three_channels(%x: tensor<1x96x96x3xf16>, %w: tensor<32x3x7x7xf16>) -> tensor<1x90x90x32xf16> {
  %0 = graph.conv %x, %w, channel_axis = 3 : tensor<1x90x90x32xf16>
  func.return %0 : tensor<1x90x90x32xf16>
}

// CHECK-LABEL: @large_patches
// CHECK:         graph.conv {{.*}}strides = [32, 1]
func.func @large_patches(%x: tensor<1x224x224x3xf16>, %w: tensor<128x3x32x32xf16>) -> tensor<1x7x7x128xf16> {
  %0 = graph.conv %x, %w, strides = [32, 32], channel_axis = 3 : tensor<1x7x7x128xf16>
  func.return %0 : tensor<1x7x7x128xf16>
}

// CHECK-LABEL: @ragged_depth
// CHECK-COUNT-2: graph.pad {{.*}}260
func.func @ragged_depth(%x: tensor<259x259xf32>) -> tensor<259x259xf32> {
  %0 = graph.dot %x, %x : tensor<259x259xf32>
  func.return %0 : tensor<259x259xf32>
}

// CHECK-LABEL: @too_small_for_another_launch
// CHECK-NEXT:    graph.dot
func.func @too_small_for_another_launch(%x: tensor<33x33xf32>) -> tensor<33x33xf32> {
  %0 = graph.dot %x, %x : tensor<33x33xf32>
  func.return %0 : tensor<33x33xf32>
}

// CHECK-LABEL: @aligned_already
// CHECK-NEXT:    graph.dot
func.func @aligned_already(%x: tensor<260x260xf32>) -> tensor<260x260xf32> {
  %0 = graph.dot %x, %x : tensor<260x260xf32>
  func.return %0 : tensor<260x260xf32>
}

// CHECK-LABEL: @ragged_columns_that_a_view_reads
// CHECK:         graph.dot {{.*}} : tensor<1024x264xf16>
// CHECK-NEXT:    graph.slice {{.*}} : tensor<1024x259xf16>
func.func @ragged_columns_that_a_view_reads(%x: tensor<1024x64xf16>, %y: tensor<64x259xf16>) -> tensor<259x1024xf16> {
  %0 = graph.dot %x, %y : tensor<1024x259xf16>
  %1 = graph.reshape %0 : tensor<259x1024xf16>
  func.return %1 : tensor<259x1024xf16>
}

// CHECK-LABEL: @ragged_columns_with_an_epilogue
// CHECK-NEXT:    graph.dot {{.*}} : tensor<1024x259xf16>
func.func @ragged_columns_with_an_epilogue(%x: tensor<1024x64xf16>, %y: tensor<64x259xf16>) -> tensor<1024x259xf16> {
  %0 = graph.dot %x, %y : tensor<1024x259xf16>
  %1 = graph.relu %0 : tensor<1024x259xf16>
  func.return %1 : tensor<1024x259xf16>
}

// CHECK-LABEL: @a_transposed_bias_is_stored
// CHECK-NEXT:    graph.transpose
// CHECK-NEXT:    graph.identity
func.func @a_transposed_bias_is_stored(%x: tensor<2x8x16xf16>, %bias: tensor<8x8x2xf16>) -> tensor<2x8x16xf16> {
  %0 = graph.transpose %bias, permutation = [2, 0, 1] : tensor<2x8x8xf16>
  %1 = graph.attention %x, %x, %x, %0 : tensor<2x8x16xf16>
  func.return %1 : tensor<2x8x16xf16>
}

// CHECK-LABEL: @a_bias_whose_keys_stay_together_is_not
// CHECK-NEXT:    graph.transpose
// CHECK-NEXT:    graph.attention
func.func @a_bias_whose_keys_stay_together_is_not(%x: tensor<2x8x16xf16>, %bias: tensor<8x2x8xf16>) -> tensor<2x8x16xf16> {
  %0 = graph.transpose %bias, permutation = [1, 0, 2] : tensor<2x8x8xf16>
  %1 = graph.attention %x, %x, %x, %0 : tensor<2x8x16xf16>
  func.return %1 : tensor<2x8x16xf16>
}

// CHECK-LABEL: @two_activations
// CHECK-NOT:     transpose
// AMD-LABEL:   @two_activations
// AMD:           [[COPY:%\w+]] = graph.identity {{.*}} : tensor<512x256xf16>
// AMD:           graph.dot %x, [[COPY]], transpose_rhs
func.func @two_activations(%x: tensor<128x256xf16>, %y: tensor<256x512xf16>) -> tensor<128x512xf16> {
  %0 = graph.dot %x, %y : tensor<128x512xf16>
  func.return %0 : tensor<128x512xf16>
}

// AMD-LABEL:   @few_rows_do_not_repay_a_copy
// AMD-NOT:       transpose
func.func @few_rows_do_not_repay_a_copy(%x: tensor<4x4096xf16>, %y: tensor<4096x4096xf16>) -> tensor<4x4096xf16> {
  %0 = graph.dot %x, %y : tensor<4x4096xf16>
  func.return %0 : tensor<4x4096xf16>
}
