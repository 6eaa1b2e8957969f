__global__ void load_at(int *data, long index) { data[0] = data[index]; }
__global__ void insist(int value) { assert(value == 42); }
__global__ void complain_and_trap() {
  __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), "giving up\n", sizeof "giving up\n", 1);
  __builtin_trap();
}

SCENARIO(bad_handles_and_pointers) {
  int *data = zeros(4), on_the_stack;
  FAILS(hipErrorInvalidValue, hipFree(data + 1));
  FAILS(hipErrorInvalidValue, hipFree(&on_the_stack));
  OK(hipFree(nullptr));
  OK(hipFree(data));
  zeros(4);
  FAILS(hipErrorInvalidValue, hipFree(data));
  FAILS(hipErrorInvalidValue, hipMemcpy(&on_the_stack, data, 4, hipMemcpyDeviceToHost));
  for (size_t size : {size_t(1) << 44, ~size_t(0)}) {
    FAILS(hipErrorOutOfMemory, hipMalloc(&data, size));
    FAILS(hipErrorOutOfMemory, hipHostMalloc(&data, size));
    EXPECT(!data);
  }
  FAILS(hipErrorInvalidValue, hipMalloc((void **)nullptr, 4));
  FAILS(hipErrorInvalidValue, hipHostMalloc(&data, 4, hipHostMallocCoherent | hipHostMallocNonCoherent));
  FAILS(hipErrorInvalidValue, hipExtMallocWithFlags((void **)&data, 4, hipMallocSignalMemory));
  FAILS(hipErrorInvalidValue, hipExtMallocWithFlags((void **)&data, 4, 64));
  FAILS(hipErrorInvalidValue, hipGetDeviceCount((int *)-8));
  hipStream_t stream = new_stream();
  FAILS(hipErrorInvalidHandle, hipEventQuery((hipEvent_t)stream));
  OK(hipStreamDestroy(stream));
  FAILS(hipErrorContextIsDestroyed, hipStreamDestroy(stream));
  FAILS(hipErrorInvalidHandle, hipStreamDestroy(nullptr));
  FAILS(hipErrorContextIsDestroyed, hipStreamSynchronize((hipStream_t)&on_the_stack));
  FAILS(hipErrorInvalidHandle, hipEventRecord(nullptr, nullptr));
  FAILS(hipErrorInvalidHandle, hipModuleUnload((hipModule_t)0x1234));
  FAILS(hipErrorInvalidValue, hipGraphLaunch(nullptr, nullptr));
}

SCENARIO(reading_to_the_end_of_the_page) {
  load_at<<<1, 1>>>(zeros(10), 1023);
  OK(hipDeviceSynchronize());
}

SCENARIO(fault) {
  int *data = zeros(10), count;
  store_at<<<1, 1>>>(data, 1024);
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
  FAILS(hipErrorIllegalAddress, hipGetLastError());
  FAILS(hipErrorIllegalAddress, hipGetLastError());
  FAILS(hipErrorIllegalAddress, hipMalloc(&data, 4));
  OK(hipGetDeviceCount(&count));
  OK(hipDeviceReset());
  (void)hipGetLastError();
  OK(hipGetLastError());
  FAILS(hipErrorInvalidValue, hipFree(data));
  scenario_arguments();
  printf("recovered\n");
}

SCENARIO(use_after_free) {
  int *data = zeros(10), result;
  OK(hipFree(data));
  int *other = zeros(10);
  store_at<<<1, 1>>>(data, 0);
  FAILS(hipErrorIllegalAddress, hipMemcpy(&result, other, 4, hipMemcpyDeviceToHost));
}

SCENARIO(unnoticed_fault) { store_at<<<1, 1>>>(nullptr, 0); }

SCENARIO(failed_assertion) {
  insist<<<1, 1>>>(42);
  OK(hipDeviceSynchronize());
  insist<<<1, 1>>>(41);
  FAILS(hipErrorAssert, hipDeviceSynchronize());
}

SCENARIO(trap_after_a_message) {
  complain_and_trap<<<1, 1>>>();
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
}

SCENARIO(unsupported) {
  for (int each = 0; each < 2; each++) FAILS(hipErrorNotSupported, hipDestroyTextureObject(nullptr));
  FAILS(hipErrorNotSupported, hipGetLastError());
}

SCENARIO(bad_module) {
  hipModule_t module;
  FAILS(hipErrorInvalidImage, hipModuleLoadData(&module, "this is no code object"));
  FAILS(hipErrorInvalidValue, hipModuleLoadData(&module, nullptr));
}

SCENARIO(wrong_target) {
  store_at<<<1, 1>>>(zeros(1), 0);
  FAILS(hipErrorNoBinaryForGpu, hipGetLastError());
}

SCENARIO(leaving_a_kernel_queued) {
  int *data = zeros(1);
  hipStream_t stream = new_stream();
  Gate gate(stream);
  store_at<<<1, 1, 0, stream>>>(data, 0);
  _exit(0);
}

// A third stream is busy to the end, and nothing that runs at exit gets its turn.
SCENARIO(racing_and_leaving) {
  int *data = zeros(1000);
  hipStream_t first = new_stream(), second = new_stream();
  Gate gate(new_stream());
  for (int each = 0; each < 1000; each++) OK(hipMemsetAsync(data + each, 1, 4, first));
  store_at<<<1, 1, 0, second>>>(data, 3);
  OK(hipStreamSynchronize(second));
  _exit(0);
}

SCENARIO(host_memory_behind_a_pointer) {
  int *host;
  OK(hipHostMalloc(&host, 17 << 20));
  store_at<<<1, 1>>>(nullptr, (long)host / 4);
  OK(hipDeviceSynchronize());
}

SCENARIO(printing_to_standard_error) {
  int *data = zeros(1);
  fputs("progress\n", stderr);
  store_at<<<1, 1>>>(data, 0);
  EXPECT(fetch(data, 1)[0] == 1);
}

SCENARIO(filling_the_device) {
  size_t room, total;
  void *data;
  for (int round = 0; round < 8; round++) {
    OK(hipMemGetInfo(&room, &total));
    OK(hipMalloc(&data, room - room / 16));
    OK(hipFree(data));
  }
  FAILS(hipErrorOutOfMemory, hipMalloc(&data, total + 1));
}

SCENARIO(exit_with_5) { exit(5); }

SCENARIO(exit_from_a_callback) {
  OK(hipLaunchHostFunc(nullptr, [](void *) { exit(6); }, nullptr));
  OK(hipDeviceSynchronize());
}

// Says when its kernel is running, and then waits for that kernel for ever.
SCENARIO(hang) {
  int *flags = zeros(2);
  append_digit<<<1, 1>>>(flags, 0);
  OK(hipDeviceSynchronize());
  await_flag<<<1, 1>>>(flags, flags + 1);
  printf("%d\n", getpid());
  fflush(stdout);
  FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
}
