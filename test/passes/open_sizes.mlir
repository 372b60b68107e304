// RUN: clave-opt %s -O | filecheck %s
// RUN: clave-opt %s --load %S/Inputs/static_patterns.py -p sum-of-one,double-as-sum | filecheck %s --check-prefix=STATIC
// RUN: not clave-opt %s --load %S/Inputs/static_patterns.py -p sum-as-first-row 2>&1 | filecheck %s --check-prefix=WRONG

!x = tensor<?x?x2xf32, #graph.sizes<batch, seq>>
!heads = tensor<?x?x1x2xf32, #graph.sizes<batch, seq>>
!flat = tensor<?x2xf32, #graph.sizes<batch * seq>>
!longer = tensor<?x?x2xf32, #graph.sizes<batch, 2 * seq>>

module attributes {graph.symbols = #graph.symbols<batch >= 1, seq in 1..512 like 128>} {
  // A constant that is broadcast along open axes is still a constant.
  // CHECK-LABEL: @scale_enters_weights
  // CHECK-NEXT:  %[[W:.*]] = graph.constant {{\[}}[2.0, 6.0], [6.0, 12.0]]
  // CHECK-NEXT:  %[[Y:.*]] = graph.dot %x, %[[W]]
  // CHECK-NEXT:  return %[[Y]]
  func.func @scale_enters_weights(%x: !x) -> !x {
    %w = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
    %product = graph.dot %x, %w : !x
    %s = graph.constant [2.0, 3.0] : tensor<2xf32>
    %scale = graph.broadcast %s, axes = [2] : !x
    %y = graph.mul %product, %scale : !x
    func.return %y : !x
  }

  // CHECK-LABEL: @reshapes_cancel
  // CHECK-NEXT:  return %x
  func.func @reshapes_cancel(%x: !x) -> !x {
    %0 = graph.reshape %x : !flat
    %1 = graph.reshape %0 : !heads
    %2 = graph.reshape %1 : !x
    func.return %2 : !x
  }

  // Either axis may be 1, but neither has to be.
  // CHECK-LABEL: @transpose_stays
  // CHECK-NEXT:  graph.transpose
  func.func @transpose_stays(%x: !x) -> tensor<?x?x2xf32, #graph.sizes<seq, batch>> {
    %0 = graph.transpose %x, permutation = [1, 0, 2] : tensor<?x?x2xf32, #graph.sizes<seq, batch>>
    func.return %0 : tensor<?x?x2xf32, #graph.sizes<seq, batch>>
  }

  // CHECK-LABEL: @slice_finds_its_piece
  // CHECK-NEXT:  return %y
  func.func @slice_finds_its_piece(%x: !x, %y: !x) -> !x {
    %0 = graph.concat %x, %y, axis = 1 : !longer
    %1 = graph.slice %0, starts = [0, size<seq>, 0] : !x
    func.return %1 : !x
  }

  // The second row lies in the first piece, unless that has only one.
  // CHECK-LABEL: @slice_is_undecided
  // CHECK-NEXT:  graph.concat %x, %y
  func.func @slice_is_undecided(%x: !x, %y: !x) -> tensor<?x1x2xf32, #graph.sizes<batch>> {
    %0 = graph.concat %x, %y, axis = 1 : !longer
    %1 = graph.slice %0, starts = [0, 1, 0] : tensor<?x1x2xf32, #graph.sizes<batch>>
    func.return %1 : tensor<?x1x2xf32, #graph.sizes<batch>>
  }

  // CHECK-LABEL: @sizes_fold
  // CHECK-NEXT:  graph.sizes [size<batch * seq>] : tensor<i64>
  func.func @sizes_fold(%x: !x) -> tensor<i64> {
    %0 = graph.sizes [size<batch>, size<seq>] : tensor<2xi64>
    %1 = graph.reduce mul %0, axes = [0] : tensor<i64>
    func.return %1 : tensor<i64>
  }

  // A pattern for fixed sizes declines where it asks about an open one, and otherwise still fires.
  // STATIC-LABEL: @patterns_for_fixed_sizes
  // STATIC-NEXT:  graph.add %x, %x
  // STATIC-NEXT:  graph.reduce add
  // WRONG: SumAsFirstRow changed the meaning of graph.reduce{{.*}}, at batch = 3, seq = 5
  func.func @patterns_for_fixed_sizes(%x: !x) -> tensor<?x2xf32, #graph.sizes<batch>> {
    %two = graph.constant 2.0 : tensor<f32>
    %twos = graph.broadcast %two : !x
    %0 = graph.mul %x, %twos : !x
    %1 = graph.reduce add %0, axes = [1] : tensor<?x2xf32, #graph.sizes<batch>>
    func.return %1 : tensor<?x2xf32, #graph.sizes<batch>>
  }
}
