// RUN: clave-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: invalid.mlir:5:3: graph.add: shapes [2] and [3] differ: broadcast one
func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  %0 = graph.add %a, %b : tensor<2xf32>
  func.return
}

// -----

// CHECK: invalid.mlir:13:3: graph.dot: the result should be tensor<2x4xf32>, not tensor<2x3xf32>
func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
  %0 = graph.dot %a, %b : tensor<2x3xf32>
  func.return
}

// -----

// CHECK: graph.conv: the weights take 2 channels, but the input has 3
func.func @f(%x: tensor<1x3x5xf32>, %w: tensor<4x2x1xf32>) {
  %0 = graph.conv %x, %w : tensor<1x4x5xf32>
  func.return
}

// -----

// CHECK: expected a setting; there are: axes
func.func @f(%x: tensor<3xf32>) {
  %0 = graph.reduce add %x, axis = 0 : tensor<f32>
  func.return
}

// -----

// CHECK: graph.transpose: permutation = 1 is not of type tuple[int, ...]
func.func @f(%x: tensor<3xf32>) {
  %0 = graph.transpose %x, permutation = 1 : tensor<3xf32>
  func.return
}

// -----

// CHECK: graph.exp: the element type should be f16, bf16, f32, f64, not i32
func.func @f(%x: tensor<3xi32>) {
  %0 = graph.exp %x : tensor<3xi32>
  func.return
}

// -----

// CHECK: graph.slice: the slice leaves axis 0, which has 3 elements
func.func @f(%x: tensor<3xf32>) {
  %0 = graph.slice %x, starts = [2] : tensor<2xf32>
  func.return
}

// -----

// CHECK: should have a fixed size on every axis
func.func @f(%x: tensor<?xf32>) {
  %0 = graph.abs %x : tensor<?xf32>
  func.return
}

// -----

// CHECK: bad constant: the elements have shape [2], not [3]
func.func @f() {
  %0 = graph.constant [1, 2] : tensor<3xi32>
  func.return
}

// -----

// CHECK: %later is not defined before this use
func.func @f() {
  %0 = graph.abs %later : tensor<3xf32>
  func.return
}

// -----

// CHECK: kernel.store: this memory takes f32 values
kernel.func @k(%out: !kernel.memory<global 4 x f32>) groups(1) of(1) {
  %0 = kernel.constant 0 : i32
  kernel.store %out, %0, %0
}

// -----

// CHECK: host.launch: there is no kernel @missing
func.func @f() {
  %0 = host.alloc : memref<4xf32>
  host.launch missing %0
  func.return
}

// -----

// CHECK: host.place: it leaves the arena of 16 bytes
func.func @f() {
  %arena = host.alloc : memref<16xui8>
  %0 = host.place %arena, offset = 4 : memref<4xf32>
  func.return
}

// -----

// CHECK: the body should end in func.return
func.func @f(%x: tensor<2xf32>) {
}

// -----

// CHECK: before closing string literal
func.func @f(%x: tensor<2xf32> {graph.name = "a name that lacks its closing quote, on a long line}) {
  func.return
}

// -----

// CHECK: the padded image, a stride or a dilation is over the limit
func.func @f(%x: tensor<1x1x2xf32>, %w: tensor<1x1x2xf32>) {
  %0 = graph.conv %x, %w, dilations = [1099511627776], padding = [[1099511627776, 0]] : tensor<1x1x2xf32>
  func.return
}

// -----

// CHECK: a result is empty
func.func @f(%x: tensor<0xf32>) {
  %0 = host.dispatch(%y = %x) {
    %1 = graph.neg %y : tensor<0xf32>
    host.yield %1
  }
  func.return
}
