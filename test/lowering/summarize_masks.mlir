// RUN: clave-opt %s -p 'describe-device{like=h100},summarize-masks,summarize-masks' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},align-operands,summarize-masks,form-regions' | filecheck %s --check-prefix STORED

!heads = tensor<1x2x256x16xf32>
!square = tensor<256x256xi32>

// The first band sees keys 0 to 31, and key 0 is clear. Nothing of 256 × 256 is ever stored.
// CHECK-LABEL: @causal
// CHECK:         graph.constant {{.*}}[0, 31, 0, 1], [0, 63, 0, 33]
// CHECK-COUNT-2: graph.ranged_mask
// CHECK-NOT:     graph.ranged_mask
// STORED-LABEL: @causal
// STORED-COUNT-2: host.dispatch
// STORED-NOT:     host.dispatch
func.func @causal(%x: !heads) -> !heads {
  %query = graph.iota axis = 0 : !square
  %key = graph.iota axis = 1 : !square
  %keep = graph.compare le %key, %query : tensor<256x256xi1>
  %all = graph.broadcast %keep, axes = [2, 3] : tensor<1x2x256x256xi1>
  %0 = graph.attention %x, %x, %x, %all : !heads
  %1 = graph.attention %0, %0, %0, %all : !heads
  func.return %1 : !heads
}

// CHECK-LABEL: @padding_is_summarised_in_each_run
// CHECK:         graph.reduce
// CHECK:         graph.ranged_mask
// STORED-LABEL: @padding_is_summarised_in_each_run
func.func @padding_is_summarised_in_each_run(%x: !heads, %mask: tensor<256xf32>) -> !heads {
  %all = graph.broadcast %mask, axes = [3] : tensor<1x2x256x256xf32>
  %0 = graph.attention %x, %x, %x, %all : !heads
  func.return %0 : !heads
}

// CHECK-LABEL: @a_bias_for_each_head
// CHECK-NOT:     graph.ranged_mask
func.func @a_bias_for_each_head(%x: !heads, %bias: tensor<1x2x256x256xf32>) -> !heads {
  %0 = graph.attention %x, %x, %x, %bias : !heads
  func.return %0 : !heads
}

// CHECK-LABEL: @a_constant_that_hides_nothing
// CHECK-NOT:     graph.ranged_mask
func.func @a_constant_that_hides_nothing(%x: !heads) -> !heads {
  %slope = graph.iota axis = 0 : tensor<256xf32>
  %all = graph.broadcast %slope, axes = [3] : tensor<1x2x256x256xf32>
  %0 = graph.attention %x, %x, %x, %all : !heads
  func.return %0 : !heads
}

// CHECK-LABEL: @few_keys
// CHECK-NOT:     graph.ranged_mask
func.func @few_keys(%x: tensor<2x128x16xf32>, %mask: tensor<2x128x128xi1>) -> tensor<2x128x16xf32> {
  %0 = graph.attention %x, %x, %x, %mask : tensor<2x128x16xf32>
  func.return %0 : tensor<2x128x16xf32>
}
