// RUN: clave-opt %s -t opencl | filecheck %s
// RUN: clave-opt %s -p 'describe-device{like=avx2}' -t opencl | filecheck %s --check-prefix CPU

// On a GPU, an int that comes from 64 bits passes through a function. A narrower cast does not.
// CHECK:      #ifdef __NV_CL_C_VERSION
// CHECK-NEXT: static inline int to_int(long x) {
// CHECK:      #define to_int(x) ((int)(x))
// CHECK:      void narrows(
// CHECK:        = to_int(get_local_id(0));
// CHECK:        to_int({{\w+}}) + (int){{\w+}}

// CPU-NOT:    to_int
// CPU:          = (int)get_local_id(0);
// CPU-NOT:    to_int
kernel.func @narrows(%longs: !kernel.memory<global 4 x i64>, %shorts: !kernel.memory<global 4 x i16>, %out: !kernel.memory<global 4 x i32>) groups(1) of(4) {
  %item = kernel.id item : i32
  %long = kernel.load %longs, %item : i64
  %short = kernel.load %shorts, %item : i16
  %narrowed = kernel.cast %long : i32
  %widened = kernel.cast %short : i32
  %sum = kernel.add %narrowed, %widened : i32
  kernel.store %out, %item, %sum
}
