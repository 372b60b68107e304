// DEFINE: %{choose} = form-regions,choose-resident,choose-resident
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=h100},%{choose}' | filecheck %s
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=radeon-7900},%{choose}' | filecheck %s --check-prefix APART
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=zen4},%{choose}' | filecheck %s --check-prefix APART
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=h100},lower,lower' | filecheck %s --check-prefix HOST

// APART-NOT: host.resident

// CHECK-LABEL: @many_short_kernels
// CHECK-SAME:    {host.resident, host.worker_size = 128 : i64}
// HOST-LABEL:  @many_short_kernels
// HOST:          host.chain {
// HOST-COUNT-16:   host.launch dot
// HOST-NEXT:     }
// HOST-NOT:      host.launch
!m = tensor<64x64xf16>
func.func @many_short_kernels(%x: !m, %w: !m) -> !m {
  %0 = graph.dot %x, %w : !m
  %1 = graph.dot %0, %w : !m
  %2 = graph.dot %1, %w : !m
  %3 = graph.dot %2, %w : !m
  %4 = graph.dot %3, %w : !m
  %5 = graph.dot %4, %w : !m
  %6 = graph.dot %5, %w : !m
  %7 = graph.dot %6, %w : !m
  %8 = graph.dot %7, %w : !m
  %9 = graph.dot %8, %w : !m
  %10 = graph.dot %9, %w : !m
  %11 = graph.dot %10, %w : !m
  %12 = graph.dot %11, %w : !m
  %13 = graph.dot %12, %w : !m
  %14 = graph.dot %13, %w : !m
  %15 = graph.dot %14, %w : !m
  func.return %15 : !m
}

// -----

// CHECK-LABEL: @few_kernels
// CHECK-NOT:     host.resident
// HOST-LABEL:  @few_kernels
// HOST-NOT:      host.chain
!m = tensor<64x64xf16>
func.func @few_kernels(%x: !m, %w: !m) -> !m {
  %0 = graph.dot %x, %w : !m
  %1 = graph.dot %0, %w : !m
  func.return %1 : !m
}

// -----

// CHECK-LABEL: @long_kernels
// CHECK-NOT:     host.resident
!m = tensor<4096x4096xf16>
func.func @long_kernels(%x: !m, %w: !m) -> !m {
  %0 = graph.dot %x, %w : !m
  %1 = graph.dot %0, %w : !m
  %2 = graph.dot %1, %w : !m
  %3 = graph.dot %2, %w : !m
  %4 = graph.dot %3, %w : !m
  %5 = graph.dot %4, %w : !m
  %6 = graph.dot %5, %w : !m
  %7 = graph.dot %6, %w : !m
  %8 = graph.dot %7, %w : !m
  %9 = graph.dot %8, %w : !m
  %10 = graph.dot %9, %w : !m
  %11 = graph.dot %10, %w : !m
  %12 = graph.dot %11, %w : !m
  %13 = graph.dot %12, %w : !m
  %14 = graph.dot %13, %w : !m
  %15 = graph.dot %14, %w : !m
  func.return %15 : !m
}

// -----

// Each launch has a twin, for the sizes at which the kernels are long.
// CHECK-LABEL: @open_sizes
// CHECK-SAME:    host.resident_if = #graph.size<{{.*}}rows
// HOST-LABEL:  @open_sizes
// HOST:          host.chain {
// HOST-COUNT-16:   host.launch dot
// HOST-NEXT:     }
// HOST-COUNT-16: host.launch dot{{.*}}_alone
// HOST-NOT:      host.launch
!m = tensor<?x64xf16, #graph.sizes<rows>>
module attributes {graph.symbols = #graph.symbols<rows >= 1 like 64>} {
  func.func @open_sizes(%x: !m, %w: tensor<64x64xf16>) -> !m {
    %0 = graph.dot %x, %w : !m
    %1 = graph.dot %0, %w : !m
    %2 = graph.dot %1, %w : !m
    %3 = graph.dot %2, %w : !m
    %4 = graph.dot %3, %w : !m
    %5 = graph.dot %4, %w : !m
    %6 = graph.dot %5, %w : !m
    %7 = graph.dot %6, %w : !m
    %8 = graph.dot %7, %w : !m
    %9 = graph.dot %8, %w : !m
    %10 = graph.dot %9, %w : !m
    %11 = graph.dot %10, %w : !m
    %12 = graph.dot %11, %w : !m
    %13 = graph.dot %12, %w : !m
    %14 = graph.dot %13, %w : !m
    %15 = graph.dot %14, %w : !m
    func.return %15 : !m
  }
}
