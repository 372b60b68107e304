// DEFINE: %{rules} = -p 'apply-pdl{pdl_file="%S/Inputs/rules.pdl.mlir"}'
// RUN: clave-opt %s %{rules} --print-debuginfo | filecheck %s
// RUN: clave-opt %s %{rules} --disable-fast-math | filecheck %s --check-prefix STRICT

// DEFINE: %{broken} = not clave-opt %s -p 'apply-pdl{pdl_file="%t"}' 2>&1
// RUN: sed 's/rewrite %%neg/rewrite/' %S/Inputs/rules.pdl.mlir > %t
// RUN: %{broken} | filecheck %s --check-prefix ROOTLESS
// RUN: sed 's/rewrite %%neg/rewrite %%sub/' %S/Inputs/rules.pdl.mlir > %t
// RUN: %{broken} | filecheck %s --check-prefix UNMATCHED

// ROOTLESS:  the pdl.rewrite of the rule SwapNegatedDifference does not name its root
// UNMATCHED: the rule SwapNegatedDifference failed on graph.sub {{.*}}: it uses a value
// CHECK:  graph.sub %b, %a {{.*}} loc("last")
// STRICT: graph.neg
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.sub %a, %b : tensor<4xf32>
  %1 = graph.neg %0 : tensor<4xf32> loc("last")
  func.return %1 : tensor<4xf32>
}
