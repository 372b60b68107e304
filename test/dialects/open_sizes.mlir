// RUN: clave-opt %s | clave-opt --print-op-generic | clave-opt | filecheck %s
// RUN: clave-opt %s -p 'bind-sizes{seq=5}' | filecheck %s --check-prefix=BOUND

!rows = tensor<?x?x4xf32, #graph.sizes<batch, seq>>

// CHECK: graph.symbols = #graph.symbols<batch >= 1 like 1, seq in 2..512 like 128, "kept rows" >= 0 like 8>
// BOUND: graph.symbols = #graph.symbols<batch >= 1 like 1, "kept rows" >= 0 like 8>
builtin.module attributes {graph.symbols = #graph.symbols<batch >= 1, seq in 2..512 like 128, "kept rows" >= 0 like 8>} {
  func.func @main(%x: !rows, %count: tensor<i64>) -> (tensor<?x?x4xf32, #graph.sizes<batch, seq floordiv 2>>, tensor<?xf32, #graph.sizes<4 * seq * batch>>, tensor<?x1x4xf32, #graph.sizes<batch>>, tensor<2xi64>, tensor<?xi64, #graph.sizes<min("kept rows", seq)>>) {
    // Sizes print in one form, however they were spelled.
    // CHECK: %flat = graph.reshape %x : tensor<?xf32, #graph.sizes<4 * batch * seq>>
    // BOUND: %flat = graph.reshape %x : tensor<?xf32, #graph.sizes<20 * batch>>
    %flat = graph.reshape %x : tensor<?xf32, #graph.sizes<seq * (batch + batch) * 2>>

    // CHECK: steps = [1, 2, 1] : tensor<?x?x4xf32, #graph.sizes<batch, seq floordiv 2>>
    // BOUND: steps = [1, 2, 1] : tensor<?x2x4xf32, #graph.sizes<batch>>
    %odd = graph.slice %x, starts = [0, 1, 0], steps = [1, 2, 1] : tensor<?x?x4xf32, #graph.sizes<batch, (2 * seq + 1) floordiv 4>>

    // CHECK: %last = graph.slice %x, starts = [0, size<seq - 1>, 0]
    // BOUND: %last = graph.slice %x, starts = [0, 4, 0]
    %last = graph.slice %x, starts = [0, size<seq - 1>, 0] : tensor<?x1x4xf32, #graph.sizes<batch>>

    // CHECK: %shape = graph.sizes [size<batch>, size<seq + 1>] : tensor<2xi64>
    // BOUND: %shape = graph.sizes [size<batch>, 6] : tensor<2xi64>
    %shape = graph.sizes [size<batch>, size<1 + seq>] : tensor<2xi64>

    // CHECK:      graph.bind %count as "kept rows"
    // CHECK-NEXT: graph.iota axis = 0 : tensor<?xi64, #graph.sizes<min("kept rows", seq)>>
    graph.bind %count as "kept rows"
    %kept = graph.iota axis = 0 : tensor<?xi64, #graph.sizes<min(seq, "kept rows")>>
    func.return %odd, %flat, %last, %shape, %kept : tensor<?x?x4xf32, #graph.sizes<batch, seq floordiv 2>>, tensor<?xf32, #graph.sizes<4 * seq * batch>>, tensor<?x1x4xf32, #graph.sizes<batch>>, tensor<2xi64>, tensor<?xi64, #graph.sizes<min("kept rows", seq)>>
  }
}
