// DEFINE: %{join} = form-regions,choose-schedules,concat-in-place,concat-in-place
// RUN: clave-opt %s -p 'describe-device{like=avx2},%{join}' | filecheck %s --check-prefixes CHECK,CPU
// RUN: clave-opt %s -p 'describe-device{like=h100},%{join}' | filecheck %s --check-prefixes CHECK,GPU

!x = tensor<8x8xf32>

// CHECK-LABEL: @two_layers
// CHECK:         [[FIRST:%\w+]] = host.dispatch
// CHECK:         [[SECOND:%\w+]] = host.dispatch
// CHECK-NOT:     graph.concat
// CHECK:         host.join [[FIRST]], [[SECOND]], axis = 1 : tensor<8x16xf32>
func.func @two_layers(%x: !x, %w: !x) -> tensor<8x16xf32> {
  %0 = graph.dot %x, %w : !x
  %1 = graph.dot %w, %x : !x
  %2 = graph.concat %0, %1, axis = 1 : tensor<8x16xf32>
  func.return %2 : tensor<8x16xf32>
}

// CHECK-LABEL: @a_piece_with_another_reader_is_written_twice
// CHECK:         host.yield [[FIRST:%\w+]], [[FIRST]]
// CHECK:         host.join
func.func @a_piece_with_another_reader_is_written_twice(%x: !x) -> tensor<16x8xf32> {
  %0 = graph.dot %x, %x : !x
  %1 = graph.dot %0, %x : !x
  %2 = graph.concat %0, %1, axis = 0 : tensor<16x8xf32>
  func.return %2 : tensor<16x8xf32>
}

// CHECK-LABEL: @two_pieces_to_copy
// CPU:           graph.neg
// CPU:           host.join
// GPU-NOT:       host.join
// GPU:           graph.concat
func.func @two_pieces_to_copy(%x: !x, %w: !x) -> tensor<32x8xf32> {
  %0 = graph.dot %x, %w : !x
  %1 = graph.dot %w, %x : !x
  %2 = graph.neg %w : !x
  %3 = graph.concat %0, %x, %1, %2, axis = 0 : tensor<32x8xf32>
  func.return %3 : tensor<32x8xf32>
}

// CHECK-LABEL: @most_of_it_would_be_copied
// CHECK-NOT:     host.join
// CHECK:         graph.concat
func.func @most_of_it_would_be_copied(%x: !x, %long: tensor<9x8xf32>) -> tensor<17x8xf32> {
  %0 = graph.dot %x, %x : !x
  %1 = graph.concat %long, %0, axis = 0 : tensor<17x8xf32>
  func.return %1 : tensor<17x8xf32>
}

// CHECK-LABEL: @work_follows_the_concat
// CHECK-NOT:     host.join
// CHECK:         graph.concat
func.func @work_follows_the_concat(%x: !x, %w: !x) -> tensor<16x8xf32> {
  %0 = graph.dot %x, %w : !x
  %1 = graph.dot %w, %x : !x
  %2 = graph.concat %0, %1, axis = 0 : tensor<16x8xf32>
  %3 = graph.tanh %2 : tensor<16x8xf32>
  func.return %3 : tensor<16x8xf32>
}
