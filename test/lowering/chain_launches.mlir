// RUN: clave-opt %s -p 'describe-device{like=zen4},chain-launches,chain-launches' | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2},chain-launches' | filecheck %s --check-prefix WITHOUT

// WITHOUT-NOT: host.chain

!buffer = memref<128xf32>

// CHECK-LABEL: @a_kernel_with_work_groups_stands_apart
// CHECK:         host.chain {
// CHECK-NEXT:      host.launch step %in, %a
// CHECK-NEXT:      host.launch host_copy{{.*}} %a, %b
// CHECK-NEXT:    }
// CHECK-NEXT:    host.launch team %b, %a
// CHECK-NEXT:    host.chain {
func.func @a_kernel_with_work_groups_stands_apart(%x: tensor<128xf32>) -> tensor<128xf32> {
  %in = host.upload %x : !buffer
  %a = host.alloc : !buffer
  host.launch step %in, %a
  %b = host.alloc : !buffer
  host.copy %a, %b
  host.launch team %b, %a
  host.launch step %a, %b
  %0 = host.download %b : tensor<128xf32>
  func.return %0 : tensor<128xf32>
}

// CHECK-LABEL: @only_a_counted_loop_is_repeated
// CHECK:         host.launch host_reset{{.*}} %n
// CHECK:         host.chain 7 {
// CHECK-NEXT:      host.launch step
// CHECK-NEXT:      host.launch host_append{{.*}} %a, %rows, %n
// CHECK-NEXT:      host.launch host_count{{.*}} %n
// CHECK-NEXT:    }
// CHECK-NEXT:    host.while %n to 7 if %more {
// CHECK-NEXT:      host.chain {
func.func @only_a_counted_loop_is_repeated(%x: tensor<128xf32>) -> tensor<7x128xf32> {
  %in = host.upload %x : !buffer
  %a = host.alloc : !buffer
  %rows = host.alloc : memref<7x128xf32>
  %n = host.alloc : memref<i64>
  %more = host.alloc : memref<i1>
  host.while %n to 7 {
    host.launch step %in, %a
    host.append %a, %rows
  }
  host.while %n to 7 if %more {
    host.launch step %in, %a
  }
  %0 = host.download %rows : tensor<7x128xf32>
  func.return %0 : tensor<7x128xf32>
}

kernel.func @step(%in: !kernel.memory<global 128 x f32>, %out: !kernel.memory<global 128 x f32>) groups(4) of(1) {
}
kernel.func @team(%in: !kernel.memory<global 128 x f32>, %out: !kernel.memory<global 128 x f32>) groups(4) of(32) {
}
