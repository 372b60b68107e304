// RUN: clave-opt %s -p 'describe-device{like=avx512},form-regions,choose-schedules' | filecheck %s --check-prefixes CHECK,AVX512
// RUN: clave-opt %s -p 'describe-device{like=avx2},form-regions,choose-schedules' | filecheck %s --check-prefixes CHECK,AVX2
// RUN: clave-opt %s -p 'describe-device{like=h100},form-regions,choose-schedules' | filecheck %s --check-prefixes CHECK,GPU
// RUN: clave-opt %s -p 'form-regions,choose-schedules{naive=true}' | filecheck %s --check-prefix NAIVE
// RUN: not clave-opt %s -p 'describe-device{like=abacus}' 2>&1 | filecheck %s --check-prefix UNKNOWN

// AVX2:    host.device = #host.device<kind = cpu, {{.*}}vector_width = 8, vector_registers = 16
// NAIVE-COUNT-6: schedule<naive>
// UNKNOWN: there is no device 'abacus'; choose gpu, h100

!m = tensor<3072x3072xf32>

// CHECK-LABEL: @dot
// AVX512-NEXT:   schedule<register_tile, width = 16, vectors = 4, rows = 6
// AVX2-NEXT:     schedule<register_tile, width = 8, vectors = 2, rows = 6
// GPU-NEXT:      schedule<local_tile, rows = {{64|128}}, columns = {{64|128}}
func.func @dot(%x: !m) -> !m {
  %0 = graph.dot %x, %x : !m
  func.return %0 : !m
}

// CHECK-LABEL: @depthwise
// CHECK-NEXT:    schedule<depthwise
func.func @depthwise(%x: tensor<1x9x32xf32>, %w: tensor<32x1x3xf32>) -> tensor<1x7x32xf32> {
  %0 = graph.conv %x, %w, groups = 32, channel_axis = 2 : tensor<1x7x32xf32>
  func.return %0 : tensor<1x7x32xf32>
}

// CHECK-LABEL: @rows_then_a_long_sum
// AVX512-NEXT:   schedule<rows, width = 16, threads = 1
// GPU-NEXT:      schedule<rows, width = 4, threads = 256
// CHECK:         schedule<reduction, {{.*}}parts =
func.func @rows_then_a_long_sum(%x: !m) -> tensor<f32> {
  %0 = graph.softmax %x, axis = 1 : !m
  %1 = graph.reduce add %0, axes = [0, 1] : tensor<f32>
  func.return %1 : tensor<f32>
}

// CHECK-LABEL: @elementwise
// AVX512-NEXT:   schedule<vectorized, width = 16>
// GPU-NEXT:      schedule<vectorized, width = 4>
func.func @elementwise(%x: !m) -> !m {
  %0 = graph.exp %x : !m
  func.return %0 : !m
}

// CHECK-LABEL: @chosen_by_hand
// CHECK-NEXT:    schedule<naive>
func.func @chosen_by_hand(%x: !m) -> !m {
  %0 = host.dispatch(%a = %x) schedule<naive> {
    %1 = graph.exp %a : !m
    host.yield %1
  }
  func.return %0 : !m
}
