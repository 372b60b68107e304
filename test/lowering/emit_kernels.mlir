// RUN: clave-opt %s -p emit-kernels --split-input-file --verify-diagnostics | filecheck %s

// Regions that are alike share a kernel.
// CHECK-LABEL: @main
// CHECK-NEXT:    [[IN:%\w+]] = host.upload %x
// CHECK-NEXT:    [[MIDDLE:%\w+]] = host.alloc : memref<512xf32>
// CHECK-NEXT:    host.launch exp_0 [[IN]], [[MIDDLE]]
// CHECK-NEXT:    [[OUT:%\w+]] = host.alloc
// CHECK-NEXT:    host.launch exp_0 [[MIDDLE]], [[OUT]]
// CHECK-NEXT:    host.download [[OUT]]
// CHECK:       kernel.func @exp_0({{.*}}) groups(1) of(128)
// CHECK:         kernel.load {{.*}}aligned = true : vector<4xf32>
// CHECK-NEXT:    kernel.exp
// CHECK-NEXT:    kernel.store
// CHECK-NOT:   kernel.func
func.func @main(%x: tensor<512xf32>) -> tensor<512xf32> {
  %0 = host.dispatch(%a = %x) schedule<vectorized, width = 4> {
    %1 = graph.exp %a : tensor<512xf32>
    host.yield %1
  }
  %2 = host.dispatch(%a = %0) schedule<vectorized, width = 4> {
    %3 = graph.exp %a : tensor<512xf32>
    host.yield %3
  }
  func.return %2 : tensor<512xf32>
}

// -----

// CHECK: is outside any region: run form-regions first
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.exp %x : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// -----

// CHECK: schedule<vectorized, width = 3>: width should be a power of two
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = host.dispatch(%a = %x) schedule<vectorized, width = 3> {
    %1 = graph.exp %a : tensor<4xf32>
    host.yield %1
  }
  func.return %0 : tensor<4xf32>
}

// -----

// CHECK: it cannot compute host.dispatch
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = host.dispatch(%a = %x) schedule<rows, width = 1, threads = 1, teams = 1> {
    %1 = graph.exp %a : tensor<4xf32>
    host.yield %1
  }
  func.return %0 : tensor<4xf32>
}

// -----

// CHECK: a kernel would have {{.*}}; the limit is
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = host.dispatch(%a = %x) schedule<register_tile, width = 1, vectors = 32, rows = 512, tiles = 1, depth = 4> {
    %1 = graph.dot %a, %a : tensor<4x4xf32>
    host.yield %1
  }
  func.return %0 : tensor<4x4xf32>
}

// -----

// CHECK: bytes of private memory; the limit is 4,194,304
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = host.dispatch(%a = %x) schedule<register_tile, width = 4, vectors = 1, rows = 4, tiles = 1000000, depth = 2> {
    %1 = graph.dot %a, %a : tensor<4x4xf32>
    host.yield %1
  }
  func.return %0 : tensor<4x4xf32>
}
