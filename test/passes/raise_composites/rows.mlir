// RUN: clave-opt %s -p raise-composites | filecheck %s

!m = tensor<4x4xf32>
!v = tensor<4xf32>

// CHECK-LABEL: @layer_norm
// CHECK-NEXT:    graph.layer_norm %x, axis = 1, epsilon = 0.25
// CHECK-NEXT:    return
func.func @layer_norm(%x: !m) -> !m {
  %count = graph.constant 4.0 : !v
  %two = graph.constant 2.0 : !m
  %epsilon = graph.constant 0.25 : !v
  %sum = graph.reduce add %x, axes = [1] : !v
  %mean = graph.div %sum, %count : !v
  %means = graph.broadcast %mean, axes = [0] : !m
  %centred = graph.sub %x, %means : !m
  %squares = graph.pow %centred, %two : !m
  %0 = graph.reduce add %squares, axes = [1] : !v
  %1 = graph.div %0, %count : !v
  %2 = graph.add %1, %epsilon : !v
  %3 = graph.sqrt %2 : !v
  %4 = graph.broadcast %3, axes = [0] : !m
  %5 = graph.div %centred, %4 : !m
  func.return %5 : !m
}

// CHECK-LABEL: @rms_norm
// CHECK-NEXT:    graph.rms_norm %x, axis = 1, epsilon = 0.25
// CHECK-NEXT:    return
func.func @rms_norm(%x: !m) -> !m {
  %quarter = graph.constant 0.25 : !v
  %squares = graph.mul %x, %x : !m
  %0 = graph.reduce add %squares, axes = [1] : !v
  %1 = graph.mul %0, %quarter : !v
  %2 = graph.add %quarter, %1 : !v
  %3 = graph.rsqrt %2 : !v
  %4 = graph.broadcast %3, axes = [0] : !m
  %5 = graph.mul %4, %x : !m
  func.return %5 : !m
}

// CHECK-LABEL: @sum_instead_of_mean
// CHECK-NOT:     graph.rms_norm
func.func @sum_instead_of_mean(%x: !m) -> !m {
  %squares = graph.mul %x, %x : !m
  %0 = graph.reduce add %squares, axes = [1] : !v
  %1 = graph.rsqrt %0 : !v
  %2 = graph.broadcast %1, axes = [0] : !m
  %3 = graph.mul %2, %x : !m
  func.return %3 : !m
}

// CHECK-LABEL: @softmax
// CHECK:         graph.softmax %x, axis = 1
// CHECK:         graph.div %powers, %crossed
func.func @softmax(%x: !m) -> (!m, !m) {
  %0 = graph.reduce max %x, axes = [1] : !v
  %1 = graph.broadcast %0, axes = [0] : !m
  %2 = graph.sub %x, %1 : !m
  %powers = graph.exp %2 : !m
  %3 = graph.reduce add %powers, axes = [1] : !v
  %sums = graph.broadcast %3, axes = [0] : !m
  %crossed = graph.broadcast %3, axes = [1] : !m
  %4 = graph.div %powers, %sums : !m
  %5 = graph.div %powers, %crossed : !m
  func.return %4, %5 : !m, !m
}

// The second sum subtracts something other than the mean.
// CHECK-LABEL: @as_tensorflow_spells_it
// CHECK:         [[NORM:%\w+]] = graph.layer_norm %x, axis = 1, epsilon = 0.25
// CHECK-NEXT:    [[SCALED:%\w+]] = graph.mul [[NORM]], %gain
// CHECK-NEXT:    graph.add [[SCALED]], %shift
// CHECK-NOT:     graph.layer_norm
func.func @as_tensorflow_spells_it(%x: !m, %gain: !m, %shift: !m) -> (!m, !m) {
  %quarter = graph.constant 0.25 : !v
  %sum = graph.reduce add %x, axes = [1] : !v
  %mean = graph.mul %sum, %quarter : !v
  %means = graph.broadcast %mean, axes = [0] : !m
  %centred = graph.sub %x, %means : !m
  %squares = graph.mul %centred, %centred : !m
  %0 = graph.reduce add %squares, axes = [1] : !v
  %1 = graph.mul %0, %quarter : !v
  %2 = graph.add %1, %quarter : !v
  %3 = graph.rsqrt %2 : !v
  %4 = graph.broadcast %3, axes = [0] : !m
  %factor = graph.mul %4, %gain : !m
  %5 = graph.mul %x, %factor : !m
  %6 = graph.mul %means, %factor : !m
  %7 = graph.sub %shift, %6 : !m
  %8 = graph.add %5, %7 : !m
  %9 = graph.mul %gain, %factor : !m
  %10 = graph.sub %shift, %9 : !m
  %11 = graph.add %5, %10 : !m
  func.return %8, %11 : !m, !m
}

// CHECK-LABEL: @variance_from_moments
// CHECK-NEXT:    graph.layer_norm %x
func.func @variance_from_moments(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %zero = graph.constant 0.0 : tensor<2xf32>
  %quarter = graph.constant 0.25 : tensor<2xf32>
  %epsilon = graph.constant 0.001 : tensor<2xf32>
  %sum = graph.reduce add %x, axes = [1] : tensor<2xf32>
  %mean = graph.mul %sum, %quarter : tensor<2xf32>
  %means = graph.broadcast %mean, axes = [0] : tensor<2x4xf32>
  %centred = graph.sub %x, %means : tensor<2x4xf32>
  %squares = graph.mul %x, %x : tensor<2x4xf32>
  %total = graph.reduce add %squares, axes = [1] : tensor<2xf32>
  %first = graph.mul %total, %quarter : tensor<2xf32>
  %second = graph.mul %mean, %mean : tensor<2xf32>
  %0 = graph.sub %first, %second : tensor<2xf32>
  %1 = graph.max %0, %zero : tensor<2xf32>
  %2 = graph.add %1, %epsilon : tensor<2xf32>
  %3 = graph.rsqrt %2 : tensor<2xf32>
  %4 = graph.broadcast %3, axes = [0] : tensor<2x4xf32>
  %5 = graph.mul %centred, %4 : tensor<2x4xf32>
  func.return %5 : tensor<2x4xf32>
}

// CHECK-LABEL: @not_a_variance
// CHECK-NOT:     _norm
// CHECK:         return
func.func @not_a_variance(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %zero = graph.constant 0.0 : tensor<2xf32>
  %quarter = graph.constant 0.25 : tensor<2xf32>
  %epsilon = graph.constant 0.001 : tensor<2xf32>
  %sum = graph.reduce add %x, axes = [1] : tensor<2xf32>
  %mean = graph.mul %sum, %quarter : tensor<2xf32>
  %means = graph.broadcast %mean, axes = [0] : tensor<2x4xf32>
  %centred = graph.sub %x, %means : tensor<2x4xf32>
  %squares = graph.mul %x, %x : tensor<2x4xf32>
  %total = graph.reduce add %squares, axes = [1] : tensor<2xf32>
  %first = graph.mul %total, %quarter : tensor<2xf32>
  %second = graph.mul %mean, %sum : tensor<2xf32>
  %0 = graph.sub %first, %second : tensor<2xf32>
  %1 = graph.max %0, %zero : tensor<2xf32>
  %2 = graph.add %1, %epsilon : tensor<2xf32>
  %3 = graph.rsqrt %2 : tensor<2xf32>
  %4 = graph.broadcast %3, axes = [0] : tensor<2x4xf32>
  %5 = graph.mul %centred, %4 : tensor<2x4xf32>
  func.return %5 : tensor<2x4xf32>
}
