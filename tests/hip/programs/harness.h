// A scenario is a function that checks its own results. The command line names those to run.
#pragma once
#include <hip/hip_runtime.h>

#include <atomic>
#include <cassert>
#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

inline std::map<std::string, void (*)()> scenarios;

#define SCENARIO(name)                                                   \
  static void scenario_##name();                                         \
  static auto registered_##name = scenarios[#name] = scenario_##name;    \
  static void scenario_##name()

#define EXPECT(condition)                                                         \
  do {                                                                            \
    if (!(condition)) printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(9); \
  } while (0)

#define FAILS(status, ...)                                                                       \
  do {                                                                                           \
    hipError_t found = (__VA_ARGS__);                                                            \
    if (found != status) printf("%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorName(found)), exit(9); \
  } while (0)

#define OK(...) FAILS(hipSuccess, __VA_ARGS__)

using Ints = std::vector<int>;

inline int *zeros(size_t count) {
  int *device;
  OK(hipMalloc(&device, count * sizeof(int)));
  OK(hipMemset(device, 0, count * sizeof(int)));
  OK(hipStreamSynchronize(0));
  return device;
}

inline Ints fetch(const int *device, size_t count) {
  Ints host(count);
  OK(hipMemcpy(host.data(), device, count * sizeof(int), hipMemcpyDeviceToHost));
  return host;
}

inline Ints counting(size_t count, int first = 0) {
  Ints host(count);
  std::iota(host.begin(), host.end(), first);
  return host;
}

inline hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

// Holds a stream up until the host opens it.
struct Gate {
  std::atomic<bool> is_open{false};
  explicit Gate(hipStream_t stream) {
    auto hold = [](void *gate) {
      while (!static_cast<Gate *>(gate)->is_open) std::this_thread::yield();
    };
    OK(hipLaunchHostFunc(stream, hold, this));
  }
};

__device__ inline unsigned item() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Two of these with different digits do not commute, so the result shows their order.
extern "C" __global__ void append_digit(int *data, int digit) { data[item()] = data[item()] * 10 + digit; }
extern "C" __global__ void store_at(int *data, long index) { data[index] = 1; }
