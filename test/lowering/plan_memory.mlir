// RUN: clave-opt %s -p plan-memory,plan-memory | filecheck %s

!buffer = memref<128xf32>

// The first buffer is free again by the third launch. The second is an output, and never is.
// CHECK:      %arena = host.alloc : memref<1536xui8>
// CHECK:      %a = host.place %arena, offset = 0
// CHECK-NEXT: %b = host.place %arena, offset = 512
// CHECK-NEXT: %c = host.place %arena, offset = 0
// CHECK-NEXT: %d = host.place %arena, offset = 1024
func.func @main(%x: tensor<128xf32>) -> (tensor<128xf32>, tensor<128xf32>) {
  %in = host.upload %x : !buffer
  %a = host.alloc : !buffer
  %b = host.alloc : !buffer
  %c = host.alloc : !buffer
  %d = host.alloc : !buffer
  host.launch step %in, %a
  host.launch step %a, %b
  host.launch step %b, %c
  host.launch step %c, %d
  %0 = host.download %b : tensor<128xf32>
  %1 = host.download %d : tensor<128xf32>
  func.return %0, %1 : tensor<128xf32>, tensor<128xf32>
}

kernel.func @step(%in: !kernel.memory<global 128 x f32>, %out: !kernel.memory<global 128 x f32>) groups(1) of(1) {
}
