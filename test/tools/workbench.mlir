// RUN: clave-opt %s --run | filecheck %s --check-prefix RESULT
// RUN: clave-opt %s -O --statistics 2>&1 | filecheck %s --check-prefix COUNTS
// RUN: clave-opt %s -p eliminate-pad,eliminate-identity --print-diffs 2>&1 | filecheck %s --check-prefix DIFF
// RUN: clave-opt %s -p lower --print-between-passes | filecheck %s --check-prefix BETWEEN
// RUN: clave-opt %s -t checks > %t.checks && clave-opt %s | filecheck %t.checks
// RUN: clave-opt %s -O | not filecheck %t.checks
// RUN: clave-opt %s --load %S/Inputs/own_pass.py -p 'Eliminate_Identity, rename{to=other}' | filecheck %s --check-prefix OWN
// RUN: clave-opt --load %S/Inputs/own_pass.py --list-passes | filecheck %s --check-prefix LIST
// RUN: not clave-opt %s -p eliminate-pads 2>&1 | filecheck %s --check-prefix TYPO
// RUN: clave-opt %s -O --print-debuginfo | filecheck %s --check-prefix PLACE

// RESULT:      @main output0: float32[2, 2] = {{\[\[}}-1.0, -3.0], [-2.0, -4.0]]

// COUNTS:      eliminate-identity {{.*}} s
// COUNTS-NEXT:   DropNoOp {{ +}}1 ×

// DIFF-NOT:    eliminate-pad
// DIFF:        --- before eliminate-identity
// DIFF:        - {{.*}} graph.identity

// BETWEEN:     // IR after form-regions:
// BETWEEN:       host.dispatch
// BETWEEN:     // IR after plan-memory:
// BETWEEN:       host.place

// OWN:         @other
// OWN-NOT:       graph.identity

// LIST:        fold-batchnorm {{ +}}Folds batch norms
// LIST:        rename {{ +}}Gives every function one name.

// TYPO:        there is no pass 'eliminate-pads'; did you mean eliminate-pad?

// PLACE:       graph.constant {{.*}} loc("last")
func.func @main() -> tensor<2x2xf32> {
  %a = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %0 = graph.identity %a : tensor<2x2xf32>
  %1 = graph.transpose %0, permutation = [1, 0] : tensor<2x2xf32>
  %2 = graph.neg %1 : tensor<2x2xf32> loc("last")
  func.return %2 : tensor<2x2xf32>
}
