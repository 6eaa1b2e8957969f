#include <hip/hip_deprecated.h>

SCENARIO(properties) {
  int count, value;
  OK(hipGetDeviceCount(&count));
  EXPECT(count == 1);
  OK(hipSetDevice(0));
  FAILS(hipErrorInvalidDevice, hipSetDevice(1));
  hipDeviceProp_t device;
  OK(hipGetDeviceProperties(&device, 0));
  bool is_cdna = !strcmp(device.gcnArchName, "gfx90a:sramecc+:xnack-");
  EXPECT(is_cdna || !strcmp(device.gcnArchName, "gfx1201"));
  EXPECT(device.major == (is_cdna ? 9 : 12) && device.minor == 0);
  EXPECT(device.warpSize == (is_cdna ? 64 : 32) && device.multiProcessorCount == (is_cdna ? 104 : 32));
  EXPECT(device.sharedMemPerBlock == 65536 && device.maxThreadsPerBlock == 1024 && device.maxThreadsDim[2] == 1024);
  EXPECT(device.maxThreadsPerMultiProcessor == 2048 && device.l2CacheSize == 8 << 20);
  EXPECT(device.arch.hasDoubles && device.arch.hasWarpShuffle && device.arch.has3dGrid);
  EXPECT(!device.arch.hasFunnelShift && !device.arch.hasDynamicParallelism && !device.maxTexture1D);
  std::pair<hipDeviceAttribute_t, int> attributes[] = {
      {hipDeviceAttributeWarpSize, device.warpSize},
      {hipDeviceAttributeMultiprocessorCount, device.multiProcessorCount},
      {hipDeviceAttributeMaxGridDimY, device.maxGridSize[1]},
      {hipDeviceAttributeClockRate, device.clockRate},
      {hipDeviceAttributeMaxSharedMemoryPerBlock, 65536},
      {hipDeviceAttributeCooperativeLaunch, 1},
      {hipDeviceAttributeManagedMemory, 1},
      {hipDeviceAttributeImageSupport, 0},
      {hipDeviceAttributeMaxBlocksPerMultiProcessor, 2},
      {hipDeviceAttributeIntegrated, 0},
      {hipDeviceAttributeVirtualMemoryManagementSupported, 1},
  };
  for (auto [attribute, expected] : attributes) {
    OK(hipDeviceGetAttribute(&value, attribute, 0));
    EXPECT(value == expected);
  }
  FAILS(hipErrorInvalidValue, hipDeviceGetAttribute(&value, hipDeviceAttribute_t(5000), 0));

  // A program that looks the function up for HIP 5 gets that version's layout.
  hipError_t (*get_old)(hipDeviceProp_tR0000 *, int);
  hipDeviceProp_tR0000 old;
  OK(hipGetProcAddress("hipGetDeviceProperties", (void **)&get_old, 500, 0, nullptr));
  OK(get_old(&old, 0));
  EXPECT(!strcmp(old.gcnArchName, device.gcnArchName) && old.totalGlobalMem == device.totalGlobalMem);
  char name[4];
  OK(hipDeviceGetName(name, sizeof name, 0));
  EXPECT(!strncmp(name, device.name, 3) && !name[3]);
}

SCENARIO(last_error) {
  void *pointer;
  (void)hipGetLastError();
  FAILS(hipErrorOutOfMemory, hipMalloc(&pointer, size_t(1) << 50));
  OK(hipDeviceSynchronize());
  std::thread([] { OK(hipGetLastError()); }).join();
  FAILS(hipErrorOutOfMemory, hipPeekAtLastError());
  FAILS(hipErrorOutOfMemory, hipGetLastError());
  OK(hipGetLastError());
  EXPECT(!strcmp(hipGetErrorName(hipErrorIllegalAddress), "hipErrorIllegalAddress"));
  EXPECT(!strcmp(hipGetErrorName(hipErrorMemoryAllocation), "hipErrorOutOfMemory"));
  EXPECT(!strcmp(hipGetErrorString(hipErrorMapFailed), "map failed"));
  EXPECT(!strcmp(hipGetErrorName(hipSuccess), "hipSuccess"));
  EXPECT(!strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"));
  EXPECT(!strcmp(hipGetErrorName(hipError_t(777)), "hipErrorUnknown"));
}
