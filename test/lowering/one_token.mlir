// RUN: clave-opt %s --split-input-file -p 'describe-device{like=h100},make-state,specialize-one-token,specialize-one-token' | filecheck %s
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=zen4},make-state,specialize-one-token' | filecheck %s --check-prefix CPU
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=h100},make-state,decompose,specialize-one-token,form-regions,choose-schedules' | filecheck %s --check-prefix REGIONS
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=h100},lower' | filecheck %s --check-prefix HOST

// CPU-NOT: one_token
// CPU-NOT: host.resident

// CHECK:         func.func @main({{.*}}{host.only_if = #graph.size<-max(-new + 2, 0) + 1>}
// CHECK:         func.func @one_token(%x: tensor<1x64xf32>{{.*}}{host.only_if = #graph.size<max(-new + 2, 0)>, host.resident}
// CHECK-NOT:     func.func @one_token

// A prompt's norm is a region of its own, but a token's is the prologue of the product.
// REGIONS-LABEL: @main
// REGIONS:         schedule<rows
// REGIONS-NOT:     schedule<matvec
// REGIONS-LABEL: @one_token
// REGIONS-NEXT:    schedule<matvec, threads = 512
// REGIONS-NEXT:      graph.rms_norm
// REGIONS:         schedule<one_query, threads = 512

// HOST-LABEL: @main
// HOST-NOT:     host.chain
// HOST-LABEL: @one_token
// HOST:         host.launch restore
// HOST:         host.chain {
// HOST-NEXT:      host.launch dot
// HOST-NEXT:      host.launch append
// HOST-NEXT:      host.launch attention
// HOST-NEXT:      host.launch attention_runs
// HOST-NEXT:      host.launch combine_runs
// HOST-NEXT:      host.launch dot
// HOST-NEXT:    }
module attributes {graph.symbols = #graph.symbols<past >= 0 like 64, new >= 1 like 16>} {
  func.func @layer(%x: tensor<?x64xf32, #graph.sizes<new>>, %w: tensor<64x64xf32>, %past: tensor<?x64xf32, #graph.sizes<past>>) -> (tensor<?x64xf32, #graph.sizes<new>>, tensor<?x64xf32, #graph.sizes<new + past>>) {
    %0 = graph.rms_norm %x, axis = 1 : tensor<?x64xf32, #graph.sizes<new>>
    %1 = graph.dot %0, %w : tensor<?x64xf32, #graph.sizes<new>>
    %2 = graph.concat %past, %1, axis = 0 : tensor<?x64xf32, #graph.sizes<new + past>>
    %3 = graph.attention %x, %2, %2 : tensor<?x64xf32, #graph.sizes<new>>
    %4 = graph.dot %3, %w : tensor<?x64xf32, #graph.sizes<new>>
    func.return %4, %2 : tensor<?x64xf32, #graph.sizes<new>>, tensor<?x64xf32, #graph.sizes<new + past>>
  }
}

// -----

// CHECK-LABEL: @no_cache
// CHECK-NOT:     {{one_token|host.resident}}
module attributes {graph.symbols = #graph.symbols<new >= 1 like 16>} {
  func.func @no_cache(%x: tensor<?x64xf32, #graph.sizes<new>>, %w: tensor<64x64xf32>) -> tensor<?x64xf32, #graph.sizes<new>> {
    %0 = graph.dot %x, %w : tensor<?x64xf32, #graph.sizes<new>>
    %1 = graph.dot %0, %w : tensor<?x64xf32, #graph.sizes<new>>
    func.return %1 : tensor<?x64xf32, #graph.sizes<new>>
  }
}

// -----

// CHECK-LABEL: @never_one_row
// CHECK-NOT:     {{one_token|host.resident}}
module attributes {graph.symbols = #graph.symbols<past >= 0 like 64, new >= 2 like 16>} {
  func.func @never_one_row(%x: tensor<?xf32, #graph.sizes<new>>, %past: tensor<?xf32, #graph.sizes<past>>) -> tensor<?xf32, #graph.sizes<new + past>> {
    %0 = graph.concat %past, %x, axis = 0 : tensor<?xf32, #graph.sizes<new + past>>
    func.return %0 : tensor<?xf32, #graph.sizes<new + past>>
  }
}

// -----

// CHECK-LABEL: @main
// CHECK:         graph.slice
// CHECK-LABEL: @one_token
// CHECK-NOT:     graph.slice
// CHECK:         func.return
module attributes {graph.symbols = #graph.symbols<past >= 0 like 64, new >= 1 like 16>} {
  func.func @empty_for_one_row(%x: tensor<?xf32, #graph.sizes<new>>, %past: tensor<?xf32, #graph.sizes<past>>) -> (tensor<?xf32, #graph.sizes<new - 1>>, tensor<?xf32, #graph.sizes<new + past>>) {
    %0 = graph.concat %past, %x, axis = 0 : tensor<?xf32, #graph.sizes<new + past>>
    %1 = graph.slice %x, starts = [1] : tensor<?xf32, #graph.sizes<new - 1>>
    func.return %1, %0 : tensor<?xf32, #graph.sizes<new - 1>>, tensor<?xf32, #graph.sizes<new + past>>
  }
}

// -----

// CHECK-LABEL: @always_one_row
// CHECK-SAME:    {host.resident}
func.func @always_one_row(%x: tensor<1x64xf32>, %w: tensor<64x64xf32>) -> tensor<1x64xf32> {
  %0 = graph.dot %x, %w : tensor<1x64xf32>
  %1 = graph.dot %0, %w : tensor<1x64xf32>
  func.return %1 : tensor<1x64xf32>
}

// -----

// CHECK-LABEL: @one_dot_is_too_few
// CHECK-NOT:     host.resident
// REGIONS-LABEL: @one_dot_is_too_few
// REGIONS-NEXT:    schedule<matvec, threads = 256
func.func @one_dot_is_too_few(%x: tensor<1x64xf32>, %w: tensor<64x64xf32>) -> tensor<1x64xf32> {
  %0 = graph.dot %x, %w : tensor<1x64xf32>
  func.return %0 : tensor<1x64xf32>
}

// -----

// REGIONS-LABEL: @tiles_read_wide_constants_faster
// REGIONS:         schedule<local_tile
func.func @tiles_read_wide_constants_faster(%x: tensor<1x2xf32>) -> tensor<1x4xf32> {
  %w = graph.constant [[1.0, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]] : tensor<2x4xf32>
  %0 = graph.dot %x, %w : tensor<1x4xf32>
  func.return %0 : tensor<1x4xf32>
}
