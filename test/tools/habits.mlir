// DEFINE: %{wrong} = --load %S/Inputs/wrong_patterns.py
// RUN: clave-opt %s --list-patterns | filecheck %s --check-prefix LIST
// RUN: clave-opt %s -p drop-neutral-operand | filecheck %s --check-prefix NONE
// RUN: clave-opt %s -p drop-neutral-operand --rewrite-limit 1 | filecheck %s --check-prefix ONE
// RUN: clave-opt %s -p simplify-algebra --rewrite-limit 0 | filecheck %s --check-prefix BOTH
// RUN: clave-opt %s -p drop-neutral-operand --disable-patterns DropNeutralOperand | filecheck %s --check-prefix BOTH
// RUN: not clave-opt %s -O --disable-patterns drop-neutral-operands 2>&1 | filecheck %s --check-prefix TYPO
// RUN: clave-opt %s -p cse,simplify-algebra --print-before simplify-algebra | filecheck %s --check-prefix BOTH
// RUN: clave-opt %s -p drop-neutral-operand --vary 10 2>&1 | filecheck %s --check-prefix VARY
// RUN: clave-opt %s --reduce 'grep -q graph.pool' | filecheck %s --check-prefix REDUCED
// RUN: not clave-opt %s %{wrong} -p cse,crash --reproducer %t.mlir
// RUN: filecheck %s --check-prefix CRASH < %t.mlir

// LIST:        drop-neutral-operand
// NONE-NOT:    graph.mul
// ONE-COUNT-1: graph.mul
// ONE-NOT:     graph.mul
// BOTH-COUNT-2: graph.mul
// TYPO:        there is no pattern 'drop-neutral-operands'
// VARY:        All 11 inputs keep their meaning
// REDUCED-NOT: graph.mul
// REDUCED:     graph.pool
// REDUCED-NOT: graph.mul
// CRASH:       clave-opt {{.*}} -p crash
// CRASH:       graph.pool
func.func @main(%x: tensor<1x1x6xf32>) -> tensor<1x1x4xf32> {
  %one = graph.constant 1.0 : tensor<1x1x6xf32>
  %0 = graph.mul %x, %one : tensor<1x1x6xf32>
  %1 = graph.mul %0, %one : tensor<1x1x6xf32>
  %2 = graph.pool max %1, window = [3] : tensor<1x1x4xf32>
  func.return %2 : tensor<1x1x4xf32>
}
