// Each program here checks itself, prints "ok" if all is well, and builds with the bundled headers and with AMD's.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) ((condition) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))
#define HIP(call) EXPECT((call) == hipSuccess)

__device__ int failed_line;
#define DEVICE_EXPECT(condition) ((condition) ? (void)0 : (void)atomicMax(&failed_line, __LINE__))

inline int finish() {
  int line;
  HIP(hipGetLastError());
  HIP(hipDeviceSynchronize());
  HIP(hipMemcpyFromSymbol(&line, HIP_SYMBOL(failed_line), sizeof line));
  line ? std::printf("line %d, in a kernel\n", line) : std::puts("ok");
  return line != 0;
}
