#include <fstream>
#include <sys/wait.h>
#include <unistd.h>

extern "C" __device__ void __ockl_grid_sync(); // what cooperative_groups::this_grid().sync() calls
extern "C" hipError_t hipExtModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                               unsigned, size_t, hipStream_t, void **, void **, hipEvent_t,
                                               hipEvent_t, unsigned);

struct Mixed {
  char small;
  double wide;
  short rest[3];
};

__global__ void mixed_arguments(char first, Mixed mixed, int *out) {
  extern __shared__ int shared[];
  unsigned place = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  shared[place] = place;
  __syncthreads();
  unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  out[group * 24 + 23 - place] = group * 24 + shared[23 - place] + first + mixed.small + mixed.wide + mixed.rest[2];
}

__global__ void __launch_bounds__(128) bounded(int *out) {
  __shared__ volatile int table[4096];
  table[threadIdx.x] = 1;
  *out = table[*out];
}

__global__ void rotate_grid(int *data, int rounds) {
  for (int round = 0; round < rounds; round++) {
    int next = data[(blockIdx.x + 1) % gridDim.x];
    __ockl_grid_sync();
    data[blockIdx.x] = next;
    __ockl_grid_sync();
  }
}

__global__ void greet(const char *name) { printf("%s %u of %.1f\n", name, blockIdx.x, 2.0); }

SCENARIO(arguments) {
  int *out = zeros(24 * 12);
  mixed_arguments<<<dim3(2, 3, 2), dim3(4, 3, 2), 96>>>(1, {20, 300.0, {0, 0, 4000}}, out);
  EXPECT(fetch(out, 24 * 12) == counting(24 * 12, 4321));
}

SCENARIO(bad_launches) {
  int *out = zeros(1);
  append_digit<<<1, 1025>>>(out, 1);
  FAILS(hipErrorInvalidConfiguration, hipGetLastError());
  append_digit<<<0, 1>>>(out, 1);
  FAILS(hipErrorInvalidConfiguration, hipGetLastError());
  append_digit<<<1, 1, 65537>>>(out, 1);
  FAILS(hipErrorInvalidValue, hipGetLastError());
  FAILS(hipErrorInvalidDeviceFunction, hipLaunchKernel((void *)puts, 1, 1, nullptr, 0, nullptr));
  FAILS(hipErrorInvalidValue, hipLaunchKernel((void *)append_digit, 1, 1, nullptr, 0, nullptr));
  EXPECT(fetch(out, 1)[0] == 0);
}

SCENARIO(occupancy) {
  hipDeviceProp_t device;
  hipFuncAttributes attributes;
  int groups, grid, block;
  OK(hipGetDeviceProperties(&device, 0));
  OK(hipFuncGetAttributes(&attributes, (void *)bounded));
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.sharedSizeBytes == 16384 && attributes.numRegs > 0);
  EXPECT(attributes.maxDynamicSharedSizeBytes == 49152);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, append_digit, 256, 0));
  EXPECT(groups == 8);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, bounded, 64, 16384));
  EXPECT(groups == device.maxSharedMemoryPerMultiProcessor / 32768);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, append_digit));
  EXPECT(block == 1024 && grid == 2 * device.multiProcessorCount);
  OK(hipOccupancyMaxPotentialBlockSize(&grid, &block, bounded));
  EXPECT(block == 128);
}

SCENARIO(cooperative_launch_too_large) {
  int units, groups, rounds = 3, *data = nullptr;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, rotate_grid, 128, 0));
  void *arguments[] = {&data, &rounds};
  groups = groups * units + 1;
  FAILS(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel(rotate_grid, groups, 128, arguments, 0, 0));
}

SCENARIO(cooperative_launch) {
  int units, groups, rounds = 3;
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, rotate_grid, 128, 0));
  groups *= units;
  int *data = zeros(groups);
  Ints expected = counting(groups);
  OK(hipMemcpyHtoD(data, expected.data(), groups * sizeof(int)));
  void *arguments[] = {&data, &rounds};
  OK(hipLaunchCooperativeKernel(rotate_grid, groups, 128, arguments, 0, 0));
  for (int &each : expected) each = (each + rounds) % groups;
  EXPECT(fetch(data, groups) == expected);
}

extern "C" __device__ void __ockl_multi_grid_sync();
extern "C" __device__ unsigned __ockl_multi_grid_thread_rank(), __ockl_multi_grid_size();

__global__ void rotate_grids(int *data, int rounds) {
  unsigned rank = __ockl_multi_grid_thread_rank();
  data[rank] = rank;
  for (int round = 0; round < rounds; round++) {
    __ockl_multi_grid_sync();
    int next = data[(rank + 1) % __ockl_multi_grid_size()];
    __ockl_multi_grid_sync();
    data[rank] = next;
  }
}

SCENARIO(grids_on_two_devices) {
  int rounds = 3, count = 2 * 3 * 64, *data;
  OK(hipHostMalloc(&data, count * sizeof(int)));
  void *arguments[] = {&data, &rounds};
  hipLaunchParams launches[2];
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    launches[device] = {(void *)rotate_grids, 3, 64, arguments, 0, new_stream()};
  }
  OK(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  for (int each = 0; each < count; each++) EXPECT(data[each] == (each + rounds) % count);
  launches[1].stream = launches[0].stream;
  FAILS(hipErrorInvalidDevice, hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
}

// The test puts module.cl, compiled, in the working directory.
SCENARIO(modules) {
  EXPECT(!chdir("code"));
  std::ifstream file("module.hsaco", std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  hipModule_t from_file, from_memory;
  hipFunction_t function, other;
  FAILS(hipErrorFileNotFound, hipModuleLoad(&from_file, "absent.hsaco"));
  OK(hipModuleLoad(&from_file, "module.hsaco"));
  OK(hipModuleLoadData(&from_memory, image.data()));
  image.assign(image.size(), 0);
  FAILS(hipErrorNotFound, hipModuleGetFunction(&function, from_memory, "absent"));
  OK(hipModuleGetFunction(&function, from_memory, "describe"));
  OK(hipModuleGetFunction(&other, from_file, "describe"));

  void *offset;
  size_t size;
  OK(hipModuleGetGlobal(&offset, &size, from_memory, "offset"));
  OK(hipMemsetD32(offset, 1000, 1));
  int *out = zeros(16);
  void *arguments[] = {&out};
  OK(hipModuleLaunchKernel(function, 2, 1, 1, 2, 1, 1, 0, nullptr, arguments, nullptr));
  EXPECT(size == 4 && fetch(out, 5) == Ints({1210, 1210, 1211, 1211, 0}));

  // Five by three work-items, in workgroups of two by two. The other copy of the module has its own variable.
  size = sizeof out;
  void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &out, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipExtModuleLaunchKernel(other, 5, 3, 1, 2, 2, 1, 0, nullptr, nullptr, extra, nullptr, nullptr, 0));
  EXPECT(fetch(out, 16) == Ints({220, 220, 221, 221, 122, 220, 220, 221, 221, 122, 210, 210, 211, 211, 112, 0}));
  // The grid may be smaller than the one block that a kernel requires.
  OK(hipModuleGetFunction(&function, from_file, "fixed"));
  OK(hipExtModuleLaunchKernel(function, 3, 1, 1, 64, 1, 1, 0, nullptr, nullptr, extra, nullptr, nullptr, 0));
  EXPECT(fetch(out, 4) == Ints({7, 7, 7, 221}));
  OK(hipModuleUnload(from_file));
  FAILS(hipErrorInvalidHandle, hipModuleLaunchKernel(other, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));

  // HIP's own kernels are compiled for whole workgroups only.
  OK(hipGetFuncBySymbol(&other, (void *)bounded));
  FAILS(hipErrorInvalidValue, hipExtModuleLaunchKernel(other, 5, 1, 1, 2, 1, 1, 0, 0, arguments, 0, 0, 0, 0));
}

SCENARIO(printing) {
  char *name;
  OK(hipHostMalloc(&name, 8));
  strcpy(name, "group");
  printf("before\n");
  greet<<<1, 1>>>(name);
  OK(hipDeviceSynchronize());
  printf("after\n");
  greet<<<1, 2>>>(name); // the program ends without waiting for this one
}

SCENARIO(forking) {
  pid_t child = fork();
  scenario_arguments();
  if (!child) exit(0);
  int status;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

SCENARIO(three_dispatches) {
  int *unrelated = zeros(64), *data = zeros(64), **table;
  OK(hipMallocManaged(&table, 8));
  *table = data + 1;
  append_digit<<<1, 64>>>(data, 1);
  append_digit<<<2, 32>>>(data, 2);
  follow<<<1, 1>>>(table);
  EXPECT(fetch(data, 2) == Ints({12, 19}) && fetch(unrelated, 1)[0] == 0);
}
