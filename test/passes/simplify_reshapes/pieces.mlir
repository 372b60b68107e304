// RUN: clave-opt %s -p simplify-reshapes | filecheck %s

!two = tensor<2xf32>
!four = tensor<4xf32>

// CHECK-LABEL: @nested_concats
// CHECK-NEXT:    graph.concat %a, %b, %a, axis = 0
func.func @nested_concats(%a: !two, %b: !two) -> tensor<6xf32> {
  %0 = graph.concat %b, %a, axis = 0 : !four
  %1 = graph.concat %a, %0, axis = 0 : tensor<6xf32>
  func.return %1 : tensor<6xf32>
}

// CHECK-LABEL: @concat_of_slices
// CHECK:         [[SWAPPED:%\w+]] = graph.concat %high, %low
// CHECK-NEXT:    return %x, [[SWAPPED]]
func.func @concat_of_slices(%x: !four) -> (!four, !four) {
  %low = graph.slice %x, starts = [0] : !two
  %high = graph.slice %x, starts = [2] : !two
  %0 = graph.concat %low, %high, axis = 0 : !four
  %1 = graph.concat %high, %low, axis = 0 : !four
  func.return %0, %1 : !four, !four
}

// CHECK-LABEL: @slice_of_concat
// CHECK-NEXT:    [[BOTH:%\w+]] = graph.concat %a, %b
// CHECK-NEXT:    [[ACROSS:%\w+]] = graph.slice [[BOTH]], starts = [1]
// CHECK-NEXT:    return %b, [[ACROSS]]
func.func @slice_of_concat(%a: !two, %b: !two) -> (!two, !two) {
  %0 = graph.concat %a, %b, axis = 0 : !four
  %1 = graph.slice %0, starts = [2] : !two
  %2 = graph.slice %0, starts = [1] : !two
  func.return %1, %2 : !two, !two
}

// CHECK-LABEL: @gathers
// CHECK:         graph.slice %x, starts = [1], steps = [2] : tensor<2xf32>
// CHECK-NEXT:    graph.gather %x, %uneven
func.func @gathers(%x: !four) -> (!two, tensor<3xf32>) {
  %even = graph.constant [1, -1] : tensor<2xi64>
  %uneven = graph.constant [0, 1, 3] : tensor<3xi64>
  %0 = graph.gather %x, %even : !two
  %1 = graph.gather %x, %uneven : tensor<3xf32>
  func.return %0, %1 : !two, tensor<3xf32>
}

// CHECK-LABEL: @gather_with_an_index_for_each_axis
// CHECK-NEXT:    graph.slice %x, starts = [1, 0] : tensor<1x3xf32>
// CHECK-NEXT:    graph.reshape
// CHECK-NEXT:    return
func.func @gather_with_an_index_for_each_axis(%x: tensor<2x3xf32>) -> tensor<3xf32> {
  %rows = graph.constant 1 : tensor<3xi64>
  %columns = graph.constant [0, 1, 2] : tensor<3xi64>
  %0 = graph.gather %x, %rows, %columns : tensor<3xf32>
  func.return %0 : tensor<3xf32>
}

// CHECK-LABEL: @diagonal
// CHECK:         graph.gather
func.func @diagonal(%x: tensor<2x2xf32>) -> !two {
  %i = graph.constant [0, 1] : tensor<2xi64>
  %0 = graph.gather %x, %i, %i : !two
  func.return %0 : !two
}
