// RUN: clave-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: the module's graph.symbols does not declare 'n'
func.func @f(%x: tensor<?xf32, #graph.sizes<n>>) {
  func.return
}

// -----

// CHECK: tensor<?x?xf32, #graph.sizes<n>> should have a fixed size on every axis, or #graph.sizes for each `?`
module attributes {graph.symbols = #graph.symbols<n >= 1>} {
  func.func @f(%x: tensor<?x?xf32, #graph.sizes<n>>) {
    func.return
  }
}

// -----

// CHECK: graph.add: m and n may differ
module attributes {graph.symbols = #graph.symbols<m >= 1, n >= 1>} {
  func.func @f(%x: tensor<?xf32, #graph.sizes<n>>, %y: tensor<?xf32, #graph.sizes<m>>) {
    %0 = graph.add %x, %y : tensor<?xf32, #graph.sizes<n>>
    func.return
  }
}

// -----

// CHECK: graph.slice: -n + 8 may or may not be negative
module attributes {graph.symbols = #graph.symbols<n in 1..9>} {
  func.func @f(%x: tensor<?xf32, #graph.sizes<n>>, %table: tensor<8xf32>) {
    %0 = graph.slice %table, starts = [0] : tensor<?xf32, #graph.sizes<n>>
    func.return
  }
}

// -----

// CHECK: graph.iota: no input and no earlier graph.bind gives the size 'n'
module attributes {graph.symbols = #graph.symbols<n >= 0>} {
  func.func @f(%count: tensor<i64>) {
    %0 = graph.iota axis = 0 : tensor<?xi64, #graph.sizes<n>>
    graph.bind %count as n
    func.return
  }
}

// -----

// CHECK: the range should rise, hold 9, and end by 2147483647
module attributes {graph.symbols = #graph.symbols<n in 1..8 like 9>} {
}
