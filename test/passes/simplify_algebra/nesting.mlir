// RUN: clave-opt %s -p simplify-algebra | filecheck %s

!x = tensor<4x6xf32>

// CHECK-LABEL: @clip_of_clip
// CHECK-DAG:     [[LOW:%\w+]] = graph.constant -1.0
// CHECK-DAG:     [[HIGH:%\w+]] = graph.constant 2.0
// CHECK-DAG:     [[RAISED:%\w+]] = graph.max %x, [[LOW]]
// CHECK:         [[HELD:%\w+]] = graph.min [[RAISED]], [[HIGH]]
// CHECK-NEXT:    return [[HELD]]
func.func @clip_of_clip(%x: !x) -> !x {
  %a = graph.constant -3.0 : !x
  %b = graph.constant 2.0 : !x
  %c = graph.constant -1.0 : !x
  %d = graph.constant 5.0 : !x
  %0 = graph.max %x, %a : !x
  %1 = graph.min %0, %b : !x
  %2 = graph.max %1, %c : !x
  %3 = graph.min %2, %d : !x
  func.return %3 : !x
}

// CHECK-LABEL: @relu_of_relu6
// CHECK-NEXT:    graph.relu %x
// CHECK-NEXT:    graph.constant 6.0
// CHECK-NEXT:    graph.min
// CHECK-NEXT:    return
func.func @relu_of_relu6(%x: !x) -> !x {
  %six = graph.constant 6.0 : !x
  %0 = graph.relu %x : !x
  %1 = graph.min %0, %six : !x
  %2 = graph.relu %1 : !x
  func.return %2 : !x
}

// The ranges do not meet, so every number becomes 7.
// CHECK-LABEL: @disjoint_clips
// CHECK-NOT:     graph.constant 2
// CHECK:         return
func.func @disjoint_clips(%x: tensor<4xi8>) -> tensor<4xi8> {
  %a = graph.constant 0 : tensor<4xi8>
  %b = graph.constant 2 : tensor<4xi8>
  %c = graph.constant 7 : tensor<4xi8>
  %0 = graph.max %x, %a : tensor<4xi8>
  %1 = graph.min %0, %b : tensor<4xi8>
  %2 = graph.max %1, %c : tensor<4xi8>
  func.return %2 : tensor<4xi8>
}

// CHECK-LABEL: @clips_that_stay
// CHECK-COUNT-4: graph.max
func.func @clips_that_stay(%x: !x, %y: !x) -> (!x, !x, !x) {
  %a = graph.constant 1.0 : !x
  %b = graph.constant 2.0 : !x
  %shared = graph.max %x, %a : !x
  %0 = graph.max %shared, %b : !x
  %variable = graph.max %x, %y : !x
  %1 = graph.max %variable, %b : !x
  func.return %shared, %0, %1 : !x, !x, !x
}

// CHECK-LABEL: @mean_of_means
// CHECK-NEXT:    graph.reduce add %x, axes = [1, 2]
// CHECK-NOT:     graph.reduce
// CHECK:         return
func.func @mean_of_means(%x: tensor<3x4x5xf32>) -> tensor<3xf32> {
  %fifth = graph.constant 0.2 : tensor<3x4xf32>
  %0 = graph.reduce add %x, axes = [2] : tensor<3x4xf32>
  %1 = graph.mul %0, %fifth : tensor<3x4xf32>
  %2 = graph.reshape %1 : tensor<3x4x1xf32>
  %3 = graph.reduce add %2, axes = [1, 2] : tensor<3xf32>
  func.return %3 : tensor<3xf32>
}

// CHECK-LABEL: @maximum_of_maxima
// CHECK-NEXT:    graph.reduce max %x, axes = [0, 2] : tensor<4xi32>
func.func @maximum_of_maxima(%x: tensor<3x4x5xi32>) -> tensor<4xi32> {
  %0 = graph.reduce max %x, axes = [0] : tensor<4x5xi32>
  %1 = graph.reduce max %0, axes = [1] : tensor<4xi32>
  func.return %1 : tensor<4xi32>
}

// CHECK-LABEL: @reductions_that_stay
// CHECK-COUNT-4: graph.reduce
func.func @reductions_that_stay(%x: tensor<4x6x5xf32>) -> (tensor<4xf32>, tensor<6xf32>) {
  %0 = graph.reduce max %x, axes = [2] : !x
  %other_kind = graph.reduce add %0, axes = [1] : tensor<4xf32>
  %1 = graph.reduce add %x, axes = [2] : !x
  %2 = graph.reshape %1 : tensor<6x4xf32>
  %other_rows = graph.reduce add %2, axes = [1] : tensor<6xf32>
  func.return %other_kind, %other_rows : tensor<4xf32>, tensor<6xf32>
}

// CHECK-LABEL: @select_of_not
// CHECK-NEXT:    graph.select %c, %y, %x
func.func @select_of_not(%c: tensor<4x6xi1>, %x: !x, %y: !x) -> !x {
  %0 = graph.not %c : tensor<4x6xi1>
  %1 = graph.select %0, %x, %y : !x
  func.return %1 : !x
}
