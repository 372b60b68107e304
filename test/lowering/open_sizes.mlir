// RUN: clave-opt %s -p 'describe-device{like=zen4},lower' | clave-opt | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=zen4},lower' -t opencl | filecheck %s --check-prefix=SOURCE

!x = tensor<?x?x16xf32, #graph.sizes<batch, seq>>
!kept = tensor<?xi64, #graph.sizes<kept>>

// CHECK: host.extents = #graph.sizes<16 * batch * seq
module attributes {graph.symbols = #graph.symbols<batch >= 1, seq in 1..512 like 128, kept >= 0 like 8>} {
  // What has a size from data stays after the read, although no operand holds it there. It gets a
  // block of its own, although the product's is free by then.
  // CHECK:      host.place %arena, offset = 0 : memref<?x?x16xf32, #graph.sizes<batch, seq>>
  // CHECK:      host.chain
  // CHECK:      host.read_size %{{.*}} as kept
  // CHECK-NEXT: host.place %arena, offset = {{[1-9][0-9]*}} : memref<?xi64, #graph.sizes<kept>>
  // CHECK-NEXT: host.chain
  func.func @main(%x: !x) -> !kept {
    %w = graph.constant 0.5 : tensor<16x16xf32>
    %product = graph.dot %x, %w : !x
    %peak = graph.reduce max %product, axes = [0, 1, 2] : tensor<f32>
    %count = graph.cast %peak : tensor<i64>
    graph.bind %count as kept
    %positions = graph.iota axis = 0 : !kept
    func.return %positions : !kept
  }
}

// The rows of all images are one run, so the product divides by no size.
// CHECK:     kernel.func @dot{{.*}} groups((batch * seq + {{[0-9]+}}) floordiv {{[0-9]+}})
// CHECK:     kernel.size seq
// CHECK-NOT: kernel.udiv
// CHECK:     kernel.func

// SOURCE: __global const long *restrict sizes
// SOURCE: groups[] = {sizes[
