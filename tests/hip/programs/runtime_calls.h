__device__ __attribute__((noinline)) int sum_down(int depth) {
  volatile int frame[64];
  frame[depth & 63] = depth;
  return depth ? sum_down(depth - 1) + frame[depth & 63] : 0;
}
extern "C" __global__ void recurse(int *out, int depth) { *out = sum_down(depth); }

SCENARIO(stack_limit) {
  size_t limit;
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  EXPECT(limit == 1024);
  int *out = zeros(1);
  recurse<<<1, 1>>>(out, 2);
  EXPECT(fetch(out, 1)[0] == 3);
  FAILS(hipErrorInvalidValue, hipDeviceSetLimit(hipLimitStackSize, 4 << 20));
  OK(hipDeviceSetLimit(hipLimitStackSize, 32760));
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  recurse<<<1, 1>>>(out, 100);
  EXPECT(limit == 32768 && fetch(out, 1)[0] == 5050);
  OK(hipDeviceSetLimit(hipLimitStackSize, 1024));
}

SCENARIO(stack_overflow) {
  recurse<<<1, 1>>>(zeros(1), 30);
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
  OK(hipDeviceReset());
}

extern "C" __global__ void announce_then_await(volatile int *flags) {
  flags[1] = 1;
  while (!flags[0]) __builtin_amdgcn_s_sleep(1);
}

SCENARIO(waiting_for_a_kernel_that_faults) {
  int *flags;
  OK(hipHostMalloc(&flags, 8));
  flags[0] = flags[1] = 0;
  hipStream_t spinning = new_stream(), failing = new_stream();
  OK(hipStreamWaitValue32(new_stream(), flags, 1, hipStreamWaitValueEq, ~0u));
  announce_then_await<<<1, 1, 0, spinning>>>(flags);
  while (!__atomic_load_n(flags + 1, __ATOMIC_ACQUIRE)) std::this_thread::yield();
  store_at<<<1, 1, 0, failing>>>(nullptr, 0);
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
  OK(hipDeviceReset());
}

SCENARIO(stream_ids) {
  std::map<unsigned long long, int> seen;
  for (int each = 0; each < 8; each++) {
    unsigned long long id;
    hipStream_t stream = new_stream();
    OK(hipStreamGetId(stream, &id));
    OK(hipStreamDestroy(stream));
    EXPECT(!seen[id]++);
  }
}

SCENARIO(libraries) {
  hipLibrary_t library;
  hipKernel_t kernel;
  unsigned count;
  FAILS(hipErrorInvalidValue, hipLibraryLoadFromFile(&library, "absent", nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(hipLibraryLoadFromFile(&library, "code/module.hsaco", nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(hipLibraryGetKernelCount(&count, library));
  FAILS(hipErrorNotFound, hipLibraryGetKernel(&kernel, library, "absent"));
  EXPECT(count > 0);
  OK(hipLibraryUnload(library));
  FAILS(hipErrorInvalidHandle, hipLibraryUnload(library));
}

SCENARIO(other_ways_to_launch) {
  int *data = zeros(1), digit = 4;
  OK(hipConfigureCall(1, 1, 0, nullptr));
  OK(hipSetupArgument(&data, 8, 0));
  OK(hipSetupArgument(&digit, 4, 8));
  OK(hipLaunchByPtr((void *)append_digit));
  FAILS(hipErrorMissingConfiguration, hipLaunchByPtr((void *)append_digit));
  hipFunction_t function;
  void *arguments[] = {&data, &digit}, *located;
  OK(hipGetFuncBySymbol(&function, (void *)append_digit));
  OK(hipGetDriverEntryPoint("hipLaunchKernel", &located, 0, nullptr));
  OK(((decltype(&hipLaunchKernel))located)(function, 1, 1, arguments, 0, nullptr));
  EXPECT(fetch(data, 1)[0] == 44 && !strcmp(hipKernelNameRef(function), "append_digit"));
  EXPECT(!strcmp(hipKernelNameRefByPtr((void *)store_at, nullptr), "store_at"));
  uint32_t mask = 6, back[16];
  hipStream_t stream;
  OK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
  OK(hipExtStreamGetCUMask(stream, 16, back));
  EXPECT(back[0] == 6);
}

SCENARIO(advice_and_batches) {
  int *managed, *device = zeros(4), value;
  FAILS(hipErrorInvalidValue, hipMallocManaged(&managed, 0));
  OK(hipMallocManaged(&managed, 3 * 4096));
  auto attribute = [&](hipMemRangeAttribute which, size_t size) {
    OK(hipMemRangeGetAttribute(&value, 4, which, managed, size));
    return value;
  };
  OK(hipMemAdvise(managed, 4096, hipMemAdviseSetReadMostly, 0));
  OK(hipMemAdvise_v2(managed, 8192, hipMemAdviseSetAccessedBy, {hipMemLocationTypeDevice, 0}));
  OK(hipMemPrefetchAsync_v2(managed, 8192, {hipMemLocationTypeHost}, 0, nullptr));
  EXPECT(attribute(hipMemRangeAttributeReadMostly, 4096) == 1 && attribute(hipMemRangeAttributeReadMostly, 4097) == 0);
  EXPECT(attribute(hipMemRangeAttributeLastPrefetchLocation, 8192) == hipCpuDeviceId);
  EXPECT(attribute(hipMemRangeAttributeAccessedBy, 8192) == 0);
  EXPECT(attribute(hipMemRangeAttributePreferredLocation, 8192) == hipInvalidDeviceId);

  Ints host = counting(4, 1);
  void *to[] = {device + 2, device}, *from[] = {host.data(), host.data() + 2};
  size_t sizes[] = {8, 8}, failure;
  OK(hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, &failure, nullptr));
  EXPECT(fetch(device, 4) == (Ints{3, 4, 1, 2}));
  sizes[1] = 20;
  FAILS(hipErrorInvalidValue, hipMemcpyBatchAsync(to, from, sizes, 2, nullptr, nullptr, 0, &failure, nullptr));
  hipMemcpy3DBatchOp column = {{hipMemcpyOperandTypePointer, {.ptr = {host.data(), 8}}},
                               {hipMemcpyOperandTypePointer, {.ptr = {device}}},
                               {4, 2, 1},
                               hipMemcpySrcAccessOrderStream};
  OK(hipMemcpy3DBatchAsync(1, &column, nullptr, 0, nullptr));
  EXPECT(failure == 1 && fetch(device, 2) == (Ints{1, 3}));

  hipPointer_attribute wanted[] = {HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS};
  void *start, *places[] = {&start, &value};
  value = 1;
  OK(hipPointerSetAttribute(&value, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
  value = 0;
  OK(hipDrvPointerGetAttributes(2, wanted, places, device + 1));
  EXPECT(start == device && value == 1);
}

SCENARIO(running_until_input_ends) {
  int *flag;
  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  await_flag<<<1, 1>>>(flag, zeros(1));
  getchar();
  *flag = 1;
  OK(hipDeviceSynchronize());
}
