// RUN: clave-opt %s -p 'describe-device{like=avx2},align-operands,align-operands' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=gpu},align-operands' | filecheck %s --check-prefix GPU

// GPU-NOT: graph.transpose

!heads = tensor<2x24x16xf32>

// CHECK-LABEL: @layers_share_one_transposed_copy
// CHECK:         %[[TURNED:.*]] = graph.transpose %mask, permutation = [1, 0]
// CHECK-NEXT:    %[[COPY:.*]] = graph.identity %[[TURNED]]
// CHECK-NEXT:    graph.transpose %[[COPY]]
// CHECK-NOT:     graph.identity
// CHECK:         graph.transpose %[[COPY]]
func.func @layers_share_one_transposed_copy(%x: !heads, %mask: tensor<24x24xf32>) -> !heads {
  %all = graph.broadcast %mask, axes = [1, 2] : tensor<2x24x24xf32>
  %0 = graph.attention %x, %x, %x, %all : !heads
  %1 = graph.attention %0, %0, %0, %all : !heads
  func.return %1 : !heads
}

// CHECK-LABEL: @a_mask_of_keys_alone_stays
// CHECK-NOT:     graph.transpose
func.func @a_mask_of_keys_alone_stays(%x: !heads, %mask: tensor<24xf32>) -> !heads {
  %all = graph.broadcast %mask, axes = [2] : tensor<2x24x24xf32>
  %0 = graph.attention %x, %x, %x, %all : !heads
  func.return %0 : !heads
}
