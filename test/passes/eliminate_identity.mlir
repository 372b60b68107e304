// RUN: clave-opt %s -p eliminate-identity | filecheck %s

!image = tensor<1x2x3x4xf32>

// CHECK-LABEL: @ops_that_do_nothing
// CHECK-NEXT:    return %x
func.func @ops_that_do_nothing(%x: !image, %fill: tensor<f32>) -> !image {
  %0 = graph.identity %x : !image
  %1 = graph.cast %0 : !image
  %2 = graph.slice %1, starts = [0, 0, 0, 0] : !image
  %3 = graph.pad %2, %fill, widths = [[0, 0], [0, 0], [0, 0], [0, 0]] : !image
  %4 = graph.concat %3, axis = 2 : !image
  %5 = graph.reshape %4 : !image
  %6 = graph.transpose %5, permutation = [0, 1, 2, 3] : !image
  %7 = graph.reverse %6, axes = [0] : !image
  %8 = graph.scan add %7, axis = 0 : !image
  %9 = graph.pool max %8, window = [1, 1] : !image
  func.return %9 : !image
}

// CHECK-LABEL: @same_type_but_other_elements
// CHECK-NEXT:    graph.transpose
// CHECK-NEXT:    graph.reverse
// CHECK-NEXT:    graph.scan
// CHECK-NEXT:    graph.pool
func.func @same_type_but_other_elements(%x: tensor<1x3x3xf32>) -> tensor<1x3x3xf32> {
  %0 = graph.transpose %x, permutation = [0, 2, 1] : tensor<1x3x3xf32>
  %1 = graph.reverse %0, axes = [1] : tensor<1x3x3xf32>
  %2 = graph.scan add %1, axis = 2 : tensor<1x3x3xf32>
  %3 = graph.pool max %2, strides = [2], padding = [[1, 1]], window = [1] : tensor<1x3x3xf32>
  func.return %3 : tensor<1x3x3xf32>
}

// CHECK-LABEL: @reduction_over_one
// CHECK-NEXT:    graph.reshape %x : tensor<2x3x4xf32>
// CHECK-NEXT:    graph.reduce add %x, axes = [0, 1]
func.func @reduction_over_one(%x: !image) -> (tensor<2x3x4xf32>, tensor<3x4xf32>) {
  %0 = graph.reduce add %x, axes = [0] : tensor<2x3x4xf32>
  %1 = graph.reduce add %x, axes = [0, 1] : tensor<3x4xf32>
  func.return %0, %1 : tensor<2x3x4xf32>, tensor<3x4xf32>
}

// CHECK-LABEL: @empty_pieces
// CHECK-NEXT:    graph.concat %x, %x, axis = 0
func.func @empty_pieces(%x: tensor<2xf32>, %none: tensor<0xf32>) -> tensor<4xf32> {
  %0 = graph.concat %x, %none, %x, axis = 0 : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// CHECK-LABEL: @decided_select
// CHECK-NEXT:    return %b
func.func @decided_select(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xi1>) -> tensor<2xf32> {
  %never = graph.constant false : tensor<2xi1>
  %0 = graph.select %never, %a, %b : tensor<2xf32>
  %1 = graph.select %c, %0, %b : tensor<2xf32>
  func.return %1 : tensor<2xf32>
}

// CHECK-LABEL: @cast_through_a_wider_type
// CHECK-NEXT:    return %x
func.func @cast_through_a_wider_type(%x: tensor<4xf16>) -> tensor<4xf16> {
  %0 = graph.cast %x : tensor<4xf32>
  %1 = graph.cast %0 : tensor<4xf16>
  func.return %1 : tensor<4xf16>
}

// CHECK-LABEL: @casts_that_lose_something
// CHECK-COUNT-4: graph.cast
func.func @casts_that_lose_something(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = graph.cast %x : tensor<4xf16>
  %1 = graph.cast %0 : tensor<4xbf16>
  %2 = graph.cast %1 : tensor<4xi32>
  %3 = graph.cast %2 : tensor<4xf32>
  func.return %3 : tensor<4xf32>
}

// CHECK-LABEL: @halves_are_compared_as_they_are
// CHECK-NEXT:    graph.compare ne %x, %x
// CHECK:         graph.compare lt %wide, %other
func.func @halves_are_compared_as_they_are(%x: tensor<4xf16>, %y: tensor<4xbf16>) -> (tensor<4xi1>, tensor<4xi1>) {
  %first = graph.cast %x : tensor<4xf32>
  %0 = graph.compare ne %first, %first : tensor<4xi1>
  %wide = graph.cast %x : tensor<4xf32>
  %other = graph.cast %y : tensor<4xf32>
  %1 = graph.compare lt %wide, %other : tensor<4xi1>
  func.return %0, %1 : tensor<4xi1>, tensor<4xi1>
}
