// A call into one of ROCm's C libraries.
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

#include <cstdio>

int main() {
  float *x, alpha = 3;
  rocblas_handle handle;
  if (hipMallocManaged(&x, 800) || rocblas_create_handle(&handle)) return 1;
  for (int i = 0; i < 200; i++) x[i] = i;
  int wrong = rocblas_saxpy(handle, 100, &alpha, x, 1, x + 100, 1) || hipDeviceSynchronize();
  for (int i = 0; i < 100; i++) wrong += x[100 + i] != 4 * i + 100;
  puts(wrong || rocblas_destroy_handle(handle) ? "wrong" : "right");
}
