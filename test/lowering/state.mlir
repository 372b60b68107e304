// RUN: clave-opt %s --split-input-file -p make-state,make-state | filecheck %s
// RUN: clave-opt %s --split-input-file -p 'describe-device{like=zen4},lower,lower' | filecheck %s --check-prefix HOST

// CHECK-LABEL: @extended
// CHECK-SAME:    graph.present = "output1"
// CHECK:         %[[CACHE:.*]] = graph.append %past, %new, axis = 1 : tensor<?x2xf32, #graph.sizes<new + past>>
// CHECK-NEXT:    %[[VIEW:.*]] = graph.transpose %[[CACHE]], permutation = [1, 0]
// CHECK-NEXT:    %[[COPY:.*]] = graph.transpose %[[CACHE]], permutation = [1, 0]
// CHECK-NEXT:    %[[SUM:.*]] = graph.reduce add %[[VIEW]]
// CHECK-NEXT:    func.return %[[SUM]], %[[COPY]]

// The launches that a state leaves out come first and last, in chains of their own.
// HOST-LABEL: @extended
// HOST:         host.cache {{.*}}output1{{.*}} axis = 1
// HOST:         host.chain {
// HOST-NEXT:      host.launch restore
// HOST-NEXT:    }
// HOST:         host.chain {
// HOST-NEXT:      host.launch append
// HOST-NEXT:      host.launch reduce
// HOST-NEXT:      host.launch combine_parts
// HOST-NEXT:    }
// HOST-NEXT:    host.chain {
// HOST-NEXT:      host.launch copy
module attributes {graph.symbols = #graph.symbols<past >= 0 like 4, new >= 1 like 2>} {
  func.func @extended(%past: tensor<2x?xf32, #graph.sizes<past>>, %new: tensor<2x?xf32, #graph.sizes<new>>) -> (tensor<2xf32>, tensor<2x?xf32, #graph.sizes<new + past>>) {
    %0 = graph.concat %past, %new, axis = 1 : tensor<2x?xf32, #graph.sizes<new + past>>
    %1 = graph.reduce add %0, axes = [1] : tensor<2xf32>
    func.return %1, %0 : tensor<2xf32>, tensor<2x?xf32, #graph.sizes<new + past>>
  }
}

// -----

// CHECK-LABEL: @the_past_has_another_use
// CHECK-NOT:     graph.append
// HOST-LABEL: @the_past_has_another_use
// HOST-NOT:     host.cache
module attributes {graph.symbols = #graph.symbols<past >= 0 like 4>} {
  func.func @the_past_has_another_use(%past: tensor<?xf32, #graph.sizes<past>>, %new: tensor<1xf32>) -> (tensor<f32>, tensor<?xf32, #graph.sizes<past + 1>>) {
    %0 = graph.concat %past, %new, axis = 0 : tensor<?xf32, #graph.sizes<past + 1>>
    %1 = graph.reduce add %past, axes = [0] : tensor<f32>
    func.return %1, %0 : tensor<f32>, tensor<?xf32, #graph.sizes<past + 1>>
  }
}

// -----

// CHECK-LABEL: @the_length_is_fixed
// CHECK-NOT:     graph.append
// HOST-LABEL: @the_length_is_fixed
// HOST-NOT:     host.cache
func.func @the_length_is_fixed(%past: tensor<3xf32>, %new: tensor<1xf32>) -> tensor<4xf32> {
  %0 = graph.concat %past, %new, axis = 0 : tensor<4xf32>
  func.return %0 : tensor<4xf32>
}

// -----

// CHECK-LABEL: @joined_in_a_half_type
// CHECK:         graph.append {{.*}} : tensor<?xf16, #graph.sizes<past + 1>>
// HOST-LABEL: @joined_in_a_half_type
// HOST:         host.cache {{.*}}xf16
module attributes {graph.symbols = #graph.symbols<past >= 0 like 4>} {
  func.func @joined_in_a_half_type(%past: tensor<?xf32, #graph.sizes<past>>, %new: tensor<1xf16>) -> tensor<?xf32, #graph.sizes<past + 1>> {
    %0 = graph.cast %past : tensor<?xf16, #graph.sizes<past>>
    %1 = graph.concat %0, %new, axis = 0 : tensor<?xf16, #graph.sizes<past + 1>>
    %2 = graph.cast %1 : tensor<?xf32, #graph.sizes<past + 1>>
    func.return %2 : tensor<?xf32, #graph.sizes<past + 1>>
  }
}

// -----

// CHECK-LABEL: @the_present_is_rounded
// CHECK-NOT:     graph.append
// HOST-LABEL: @the_present_is_rounded
// HOST-NOT:     host.cache
module attributes {graph.symbols = #graph.symbols<past >= 0 like 4>} {
  func.func @the_present_is_rounded(%past: tensor<?xf16, #graph.sizes<past>>, %new: tensor<1xf32>) -> tensor<?xf16, #graph.sizes<past + 1>> {
    %0 = graph.cast %past : tensor<?xf32, #graph.sizes<past>>
    %1 = graph.concat %0, %new, axis = 0 : tensor<?xf32, #graph.sizes<past + 1>>
    %2 = graph.cast %1 : tensor<?xf16, #graph.sizes<past + 1>>
    func.return %2 : tensor<?xf16, #graph.sizes<past + 1>>
  }
}
