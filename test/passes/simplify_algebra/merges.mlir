// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!m = tensor<3x2xf32>
!column = tensor<3x1xf32>
!image = tensor<1x1x4xf32>

// The biases and the activations follow the dots into one piece.
// CHECK-LABEL: @sibling_dots
// CHECK-NEXT:    graph.constant {{\[\[}}1.0, 3.0], [2.0, 4.0]]
// CHECK-NEXT:    graph.dot %x,
// CHECK-NEXT:    graph.constant [5.0, 6.0]
// CHECK-NEXT:    graph.broadcast
// CHECK-NEXT:    graph.add
// CHECK-NEXT:    graph.relu
// CHECK-COUNT-2: graph.slice
func.func @sibling_dots(%x: !m) -> (!column, !column) {
  %a = graph.constant [[1.0], [2.0]] : tensor<2x1xf32>
  %b = graph.constant [[3.0], [4.0]] : tensor<2x1xf32>
  %five = graph.constant 5.0 : !column
  %six = graph.constant 6.0 : !column
  %0 = graph.dot %x, %a : !column
  %1 = graph.dot %x, %b : !column
  %2 = graph.add %0, %five : !column
  %3 = graph.add %1, %six : !column
  %4 = graph.relu %2 : !column
  %5 = graph.relu %3 : !column
  func.return %4, %5 : !column, !column
}

// CHECK-LABEL: @a_dot_with_an_activation_of_its_own_stays_apart
// CHECK-COUNT-2: graph.dot %x,
func.func @a_dot_with_an_activation_of_its_own_stays_apart(%x: !m) -> (!column, !column) {
  %a = graph.constant [[1.0], [2.0]] : tensor<2x1xf32>
  %b = graph.constant [[3.0], [4.0]] : tensor<2x1xf32>
  %0 = graph.dot %x, %a : !column
  %1 = graph.dot %x, %b : !column
  %2 = graph.gelu erf %0 : !column
  func.return %2, %1 : !column, !column
}

// CHECK-LABEL: @the_halves_of_a_gate_merge
// CHECK:         graph.dot %x,
// CHECK-NOT:     graph.dot
// CHECK:         func.return
func.func @the_halves_of_a_gate_merge(%x: !m) -> !column {
  %a = graph.constant [[1.0], [2.0]] : tensor<2x1xf32>
  %b = graph.constant [[3.0], [4.0]] : tensor<2x1xf32>
  %0 = graph.dot %x, %a : !column
  %1 = graph.dot %x, %b : !column
  %2 = graph.gelu erf %0 : !column
  %3 = graph.mul %2, %1 : !column
  func.return %3 : !column
}

// CHECK-LABEL: @sibling_convs
// CHECK:         graph.conv {{.*}}padding = {{\[}}[1, 0]] : tensor<1x2x4xf32>
// CHECK:         graph.conv {{.*}}padding = {{\[}}[0, 1]] : tensor<1x1x4xf32>
// CHECK-NEXT:    return
func.func @sibling_convs(%x: !image) -> (!image, !image, !image) {
  %a = graph.constant [[[1.0, 2.0]]] : tensor<1x1x2xf32>
  %b = graph.constant [[[3.0, 4.0]]] : tensor<1x1x2xf32>
  %0 = graph.conv %x, %a, padding = [[1, 0]] : !image
  %1 = graph.conv %x, %b, padding = [[1, 0]] : !image
  %2 = graph.conv %x, %b, padding = [[0, 1]] : !image
  func.return %0, %1, %2 : !image, !image, !image
}

// CHECK-LABEL: @different_ops_on_pieces
// CHECK:         graph.relu {{.*}} : tensor<3x1xf32>
// CHECK-NEXT:    graph.tanh {{.*}} : tensor<3x1xf32>
func.func @different_ops_on_pieces(%x: !m) -> (!column, !column) {
  %0 = graph.slice %x, starts = [0, 0] : !column
  %1 = graph.slice %x, starts = [0, 1] : !column
  %2 = graph.relu %0 : !column
  %3 = graph.tanh %1 : !column
  func.return %2, %3 : !column, !column
}

// CHECK-LABEL: @sum_of_pointwise_convs
// CHECK-NEXT:    graph.concat %x, %y, axis = 1
// CHECK-NEXT:    graph.constant {{\[\[\[}}2.0], [3.0]]]
// CHECK-NEXT:    graph.conv
// CHECK-NEXT:    return
func.func @sum_of_pointwise_convs(%x: !image, %y: !image) -> !image {
  %a = graph.constant 2.0 : tensor<1x1x1xf32>
  %b = graph.constant 3.0 : tensor<1x1x1xf32>
  %0 = graph.conv %x, %a : !image
  %1 = graph.conv %y, %b : !image
  %2 = graph.add %0, %1 : !image
  func.return %2 : !image
}

// CHECK-LABEL: @sum_with_different_strides
// CHECK-COUNT-2: graph.conv
func.func @sum_with_different_strides(%x: !image, %y: tensor<1x1x8xf32>) -> !image {
  %a = graph.constant 2.0 : tensor<1x1x1xf32>
  %0 = graph.conv %x, %a : !image
  %1 = graph.conv %y, %a, strides = [2] : !image
  %2 = graph.add %0, %1 : !image
  func.return %2 : !image
}

// CHECK-LABEL: @a_bias_on_one_piece_of_a_layer
// CHECK:         graph.constant [5.0, -0.0]
// CHECK:         graph.add
// CHECK-COUNT-2: graph.slice
// CHECK-NEXT:    func.return
func.func @a_bias_on_one_piece_of_a_layer(%x: !m) -> (tensor<3x1xf32>, tensor<3x1xf32>) {
  %w = graph.constant [[1.0, 2.0], [3.0, 4.0]] : tensor<2x2xf32>
  %bias = graph.constant 5.0 : tensor<3x1xf32>
  %0 = graph.dot %x, %w : !m
  %1 = graph.slice %0, starts = [0, 0] : tensor<3x1xf32>
  %2 = graph.slice %0, starts = [0, 1] : tensor<3x1xf32>
  %3 = graph.add %1, %bias : tensor<3x1xf32>
  func.return %3, %2 : tensor<3x1xf32>, tensor<3x1xf32>
}

// CHECK-LABEL: @a_bias_on_a_piece_of_an_input_stays
// CHECK:         graph.slice
// CHECK:         graph.add {{.*}} : tensor<3x1xf32>
func.func @a_bias_on_a_piece_of_an_input_stays(%x: !m) -> (tensor<3x1xf32>, tensor<3x1xf32>) {
  %bias = graph.constant 5.0 : tensor<3x1xf32>
  %1 = graph.slice %x, starts = [0, 0] : tensor<3x1xf32>
  %2 = graph.slice %x, starts = [0, 1] : tensor<3x1xf32>
  %3 = graph.add %1, %bias : tensor<3x1xf32>
  func.return %3, %2 : tensor<3x1xf32>, tensor<3x1xf32>
}
