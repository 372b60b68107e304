// DEFINE: %{choose} = decompose,form-regions,choose-schedules
// RUN: clave-opt %s -p 'describe-device{like=h100},%{choose}' | filecheck %s --check-prefixes CHECK,H100
// RUN: clave-opt %s -p 'describe-device{like=a100},%{choose}' | filecheck %s --check-prefixes CHECK,A100
// RUN: clave-opt %s -p 'describe-device{like=h100},allow-tf32,%{choose}' | filecheck %s --check-prefix TF32
// RUN: clave-opt %s -p 'describe-device{like=h100}' -t opencl | filecheck %s --check-prefix PTX

// Emitting a kernel checks its work-group and its local memory against the device's limits.
// DEFINE: %{gpu} = gpu
// DEFINE: %{portable} = clave-opt %s -p 'describe-device{like=%{gpu}},%{choose}' | filecheck %s --check-prefixes CHECK,PLAIN && \
// DEFINE:   clave-opt %s -p 'describe-device{like=%{gpu}}' -t opencl | filecheck %s --check-prefix OPENCL
// REDEFINE: %{gpu} = radeon-780m
// RUN: %{portable}
// REDEFINE: %{gpu} = iris-xe
// RUN: %{portable}
// REDEFINE: %{gpu} = adreno-630
// RUN: %{portable}

// RUN: clave-opt %s -p 'describe-device{like=mali-g52},%{choose}' | filecheck %s --check-prefix MALI
// RUN: clave-opt %s -p 'describe-device{like=radeon-7900},%{choose}' | filecheck %s --check-prefix RDNA

// MALI-LABEL: @half_dot
// MALI-NEXT:  schedule<direct_tile
// MALI-NOT:   local_tile
// Its matrix units need a right operand whose neighbours lie along k.
// RDNA-LABEL: @half_dot
// RDNA-NEXT:  schedule<local_tile
// RDNA-LABEL: @float32_stays_off_tensor_cores
// RDNA-NEXT:  schedule<local_tile
// RDNA-LABEL: @a_small_result_shares_out_k
// RDNA-NEXT:  schedule<row_mma_tile
// PTX:        cp.async.cg.shared.global
// PTX:        wgmma.mma_async
// OPENCL-NOT: {{asm|cl_khr_fp16}}
// OPENCL:     #ifdef __NV_CL_C_VERSION
// OPENCL:     asm("mov.b32
// OPENCL-NOT: {{asm|cl_khr_fp16}}
// OPENCL:     #else
// OPENCL-NOT: {{asm|cl_khr_fp16}}
// OPENCL:     from_halves4(*(const __global uint2 *)
// OPENCL-NOT: asm

!half = tensor<2048x2048xf16>
!single = tensor<2048x2048xf32>
!heads = tensor<384x128x64xf16>

// CHECK-LABEL: @half_dot
// H100-NEXT:     schedule<wgmma_tile, {{.*}}stages = {{[3-6]}}>
// A100-NEXT:     schedule<mma_tile
// PLAIN-NEXT:    schedule<local_tile, {{.*}}stages = 2>
func.func @half_dot(%x: !half) -> !half {
  %0 = graph.dot %x, %x : !half
  func.return %0 : !half
}

// CHECK-LABEL: @float32_stays_off_tensor_cores
// CHECK-NEXT:    schedule<local_tile
// TF32-LABEL:  @float32_stays_off_tensor_cores
// TF32-NEXT:     schedule<mma_tile
func.func @float32_stays_off_tensor_cores(%x: !single) -> !single {
  %0 = graph.dot %x, %x, transpose_rhs = true : !single
  func.return %0 : !single
}

// CHECK-LABEL: @a_small_result_shares_out_k
// H100-NEXT:     {{slices|parts}} =
func.func @a_small_result_shares_out_k(%x: tensor<32x8192xf16>) -> tensor<32x32xf16> {
  %0 = graph.dot %x, %x, transpose_rhs = true : tensor<32x32xf16>
  func.return %0 : tensor<32x32xf16>
}

// CHECK-LABEL: @attention
// H100-NEXT:     schedule<{{wgmma|mma}}_attention
// A100-NEXT:     schedule<mma_attention
// PLAIN-NEXT:    schedule<local_attention
func.func @attention(%x: !heads) -> !heads {
  %0 = graph.attention %x, %x, %x : !heads
  func.return %0 : !heads
}

// CHECK-LABEL: @wide_values_are_shared_out
// CHECK-NEXT:    _attention, {{.*}} columns =
func.func @wide_values_are_shared_out(%x: !heads, %v: tensor<384x128x512xf16>) -> tensor<384x128x512xf16> {
  %0 = graph.attention %x, %x, %v : tensor<384x128x512xf16>
  func.return %0 : tensor<384x128x512xf16>
}

// CHECK-LABEL: @heads_too_deep_for_local_memory
// CHECK-NOT:     graph.attention
// CHECK:         graph.softmax
func.func @heads_too_deep_for_local_memory(%x: tensor<2x8x4096xf32>) -> tensor<2x8x4096xf32> {
  %0 = graph.attention %x, %x, %x : tensor<2x8x4096xf32>
  func.return %0 : tensor<2x8x4096xf32>
}

// CHECK-LABEL: @residual_and_norm
// CHECK-NEXT:    schedule<rows
// CHECK-NEXT:      graph.add
// CHECK-NEXT:      graph.layer_norm
func.func @residual_and_norm(%x: !half, %y: !half) -> !half {
  %0 = graph.add %x, %y : !half
  %1 = graph.layer_norm %0, axis = 1, epsilon = 0.001 : !half
  func.return %1 : !half
}
