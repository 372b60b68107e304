// RUN: clave-opt %s -t opencl | filecheck %s
// RUN: clave-opt %s -t opencl --disable-fast-math | filecheck %s --check-prefix STRICT

// STRICT: #pragma OPENCL FP_CONTRACT OFF

// An unrolled loop is expanded, and each element of a tile is a variable.
// CHECK:      __kernel __attribute__((reqd_work_group_size(1, 1, 1)))
// CHECK-NEXT: void sums(
// CHECK-NEXT:     __global const half *restrict [[IN:\w+]],
// CHECK-NEXT:     __global float *restrict [[OUT:\w+]]) {
// CHECK-NEXT:   float [[SUM:v[0-9]+_sum]]_0 = 0.0f, {{\w+}}_1 = 0.0f;
// CHECK-NEXT:   for (int [[K:\w+]] = 0;
// CHECK:          vload_half(0, (const __global half *)[[IN]] + [[K]])
// CHECK-NEXT:     [[SUM]]_0 = [[SUM]]_0 +
// CHECK:          [[SUM]]_1 = [[SUM]]_1 +
// CHECK-NEXT:   }
// CHECK-NEXT:   [[OUT]][0] = [[SUM]]_0;
kernel.func @sums(%in: !kernel.memory<global 4 x f16>, %out: !kernel.memory<global 1 x f32>) groups(1) of(1) {
  %zero = kernel.constant 0.0 : f32
  %first = kernel.constant 0 : i32
  %two = kernel.constant 2 : i32
  %sum = kernel.tile %zero : !kernel.tile<2 x f32>
  kernel.for %k to %two {
    kernel.for %j to %two unroll {
      %at = kernel.add %k, %j : i32
      %x = kernel.load %in, %at : f32
      %old = kernel.get %sum, %j : f32
      %new = kernel.add %old, %x : f32
      kernel.set %sum, %j, %new
    }
  }
  %result = kernel.get %sum, %first : f32
  kernel.store %out, %first, %result
}
