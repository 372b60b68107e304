// DEFINE: %{check} = not clave-opt %s --load %S/Inputs/wrong_patterns.py
// RUN: %{check} -p fold-pad-into-max-pool 2>&1 | filecheck %s --check-prefix PAD
// RUN: %{check} -p fold-scale-along-wrong-axis 2>&1 | filecheck %s --check-prefix SCALE
// RUN: %{check} -p drop-casts 2>&1 | filecheck %s --check-prefix CAST
// RUN: %{check} -p subtract-from-itself 2>&1 | filecheck %s --check-prefix NAN
// RUN: %{check} -p claim-to-be-exact 2>&1 | filecheck %s --check-prefix EXACT
// RUN: %{check} -p crash 2>&1 | filecheck %s --check-prefix CRASH
// RUN: %{check} -p never-end 2>&1 | filecheck %s --check-prefix ENDLESS

// PAD:       FoldPadIntoMaxPool changed the meaning of graph.pool (from 'pool_1'): element
// PAD:       func.func @before
// PAD:         graph.pad
// PAD:       func.func @after
// PAD-NOT:     graph.pad
// PAD:       with these inputs:
// PAD-NEXT:  %in0 =
// CRASH:     Crash failed on graph.pool (from 'pool_1'):
// CRASH:     wrong_patterns.py", line {{[0-9]+}}, in match_and_rewrite
// CRASH:     AttributeError
// CRASH-NOT: func.func
func.func @pad(%x: tensor<1x1x4xf32>) -> tensor<1x1x4xf32> {
  %zero = graph.constant 0.0 : tensor<f32>
  %0 = graph.pad %x, %zero, widths = [[0, 0], [0, 0], [1, 1]] : tensor<1x1x6xf32>
  %1 = graph.pool max %0, window = [3] : tensor<1x1x4xf32> loc("pool_1")
  func.return %1 : tensor<1x1x4xf32>
}

// SCALE: FoldScaleAlongWrongAxis changed the meaning of graph.mul (from '{{.*}}check_rewrites.mlir:34:3')
func.func @scale(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %s = graph.constant [2.0, 3.0] : tensor<2xf32>
  %0 = graph.broadcast %s, axes = [1] : tensor<3x2xf32>
  %1 = graph.dot %x, %w : tensor<3x2xf32>
  %2 = graph.mul %1, %0 : tensor<3x2xf32>
  func.return %2 : tensor<3x2xf32>
}

// CAST: DropCasts changed the meaning of graph.cast
func.func @cast(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.cast %x : tensor<4xf16>
  %1 = graph.cast %0 : tensor<4xf32>
  func.return %1 : tensor<4xf32>
}

// NAN: SubtractFromItself changed the meaning of graph.sub {{.*}} was nan, and is now 0.0
func.func @nan(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.sub %x, %x : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// EXACT:   ClaimToBeExact changed the meaning of graph.div {{.*}} though it is declared exact
// ENDLESS: rewriting never ends: NeverEnd keeps firing on graph.div
func.func @rounding(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = graph.constant 3.0 : tensor<4xf32>
  %0 = graph.div %x, %three : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}
