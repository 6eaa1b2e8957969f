// An all-reduce over every device, from one thread. The arguments are the numbers of elements to try.
#include <hip/hip_runtime_api.h>
#include <rccl/rccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                         \
  if (int status = (call)) {                                                \
    fprintf(stderr, "line %d: %s returned %d\n", __LINE__, #call, status);  \
    return 1;                                                               \
  }

int main(int argc, char **argv) {
  int devices;
  CHECK(hipGetDeviceCount(&devices));
  std::vector<ncclComm_t> ranks(devices);
  std::vector<hipStream_t> streams(devices);
  std::vector<float *> inputs(devices), outputs(devices);
  CHECK(ncclCommInitAll(ranks.data(), devices, nullptr));
  for (int argument = 1; argument < argc; argument++) {
    size_t count = atol(argv[argument]), bytes = count * sizeof(float), wrong = 0;
    std::vector<float> host(count);
    for (int device = 0; device < devices; device++) {
      CHECK(hipSetDevice(device));
      CHECK(hipStreamCreate(&streams[device]));
      CHECK(hipMalloc(&inputs[device], bytes));
      CHECK(hipMalloc(&outputs[device], bytes));
      for (size_t i = 0; i < count; i++) host[i] = (device + 1) * (i % 1009);
      CHECK(hipMemcpy(inputs[device], host.data(), bytes, hipMemcpyHostToDevice));
    }
    CHECK(ncclGroupStart());
    for (int device = 0; device < devices; device++)
      CHECK(ncclAllReduce(inputs[device], outputs[device], count, ncclFloat, ncclSum, ranks[device], streams[device]));
    CHECK(ncclGroupEnd());
    for (hipStream_t stream : streams) CHECK(hipStreamSynchronize(stream));
    for (int device = 0; device < devices; device++) {
      CHECK(hipSetDevice(device));
      CHECK(hipMemcpy(host.data(), outputs[device], bytes, hipMemcpyDeviceToHost));
      for (size_t i = 0; i < count; i++) wrong += host[i] != devices * (devices + 1) / 2 * (i % 1009);
      CHECK(hipFree(inputs[device]));
      CHECK(hipFree(outputs[device]));
      CHECK(hipStreamDestroy(streams[device]));
    }
    printf("%zu elements on %d devices: %zu wrong\n", count, devices, wrong);
  }
  for (ncclComm_t rank : ranks) CHECK(ncclCommDestroy(rank));
}
