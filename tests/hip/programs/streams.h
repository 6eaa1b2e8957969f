extern "C" __global__ void await_flag(volatile int *flag, int *out) {
  while (!*flag) __builtin_amdgcn_s_sleep(1);
  *out = *flag;
}

SCENARIO(events_order_streams) {
  int *data = zeros(1);
  hipStream_t first = new_stream(), second = new_stream();
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  FAILS(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, stop));
  OK(hipEventRecord(start, first));
  Gate gate(first);
  append_digit<<<1, 1, 0, first>>>(data, 1);
  OK(hipEventRecord(stop, first));
  OK(hipStreamWaitEvent(second, stop, 0));
  append_digit<<<1, 1, 0, second>>>(data, 2);
  (void)hipGetLastError();
  FAILS(hipErrorNotReady, hipStreamQuery(second));
  FAILS(hipErrorNotReady, hipEventQuery(stop));
  FAILS(hipErrorNotReady, hipEventElapsedTime(&milliseconds, start, stop));
  OK(hipGetLastError());
  EXPECT(fetch(data, 1)[0] == 0); // the null stream does not wait for these two
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  gate.is_open = true;
  OK(hipStreamDestroy(first));
  OK(hipStreamSynchronize(second));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  EXPECT(fetch(data, 1)[0] == 12 && milliseconds >= 5);
}

SCENARIO(null_stream_waits_for_blocking_streams) {
  int *data = zeros(1);
  hipStream_t blocking = new_stream(hipStreamDefault);
  Gate gate(blocking);
  append_digit<<<1, 1, 0, blocking>>>(data, 1);
  append_digit<<<1, 1>>>(data, 2);
  append_digit<<<1, 1, 0, hipStreamPerThread>>>(data, 3);
  gate.is_open = true;
  EXPECT(fetch(data, 1)[0] == 123);
}

SCENARIO(callbacks) {
  static int *data;
  static hipStream_t stream = new_stream();
  OK(hipHostMalloc(&data, 4));
  *data = 0;
  append_digit<<<1, 1, 0, stream>>>(data, 1);
  auto callback = [](hipStream_t given, hipError_t status, void *digit) {
    EXPECT(given == stream && status == hipSuccess);
    *data = *data * 10 + (intptr_t)digit;
  };
  OK(hipStreamAddCallback(stream, callback, (void *)2, 0));
  append_digit<<<1, 1, 0, stream>>>(data, 3);
  OK(hipStreamSynchronize(stream));
  EXPECT(*data == 123);
}

SCENARIO(per_thread_callback_waits_for_no_other_stream) {
  static bool was_called;
  int *flag, *out = zeros(1);
  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  await_flag<<<1, 1, 0, new_stream(hipStreamDefault)>>>(flag, out);
  OK(hipStreamAddCallback_spt(0, [](hipStream_t, hipError_t, void *) { was_called = true; }, nullptr, 0));
  OK(hipStreamSynchronize(hipStreamPerThread));
  EXPECT(was_called);
  *(volatile int *)flag = 1;
  OK(hipDeviceSynchronize());
}

SCENARIO(kernels_run_beside_the_host_and_each_other) {
  int *flags, *out = zeros(2);
  OK(hipHostMalloc(&flags, 12));
  flags[0] = flags[1] = flags[2] = 0;
  hipStream_t first = new_stream(), second = new_stream(), third = new_stream();
  await_flag<<<1, 1, 0, first>>>(flags + 2, out);
  await_flag<<<1, 1, 0, second>>>(flags, flags + 1);
  OK(hipStreamWaitValue32(third, flags + 1, 5, hipStreamWaitValueEq));
  OK(hipStreamWriteValue32(third, flags + 2, 6, 0));
  FAILS(hipErrorNotReady, hipStreamQuery(first));
  *(volatile int *)flags = 5;
  OK(hipDeviceSynchronize());
  EXPECT(fetch(out, 1)[0] == 6);
}

SCENARIO(calls_for_which_hip_does_not_wait) {
  int *data = zeros(3), staged = 7;
  Gate gate(0);
  OK(hipMemset(data, 1, 4));
  OK(hipMemcpy(data + 1, data, 4, hipMemcpyDeviceToDevice));
  OK(hipMemcpyAsync(data + 2, &staged, 4, hipMemcpyHostToDevice, 0));
  staged = 8, gate.is_open = true;
  EXPECT(fetch(data, 3) == Ints({0x01010101, 0x01010101, 7}));

  // Queued uploads hold 64 MiB at most, so the next returns only once its stream has moved.
  Ints host(1 << 18);
  int *large = zeros(host.size());
  Gate second(0);
  auto upload = [&] { OK(hipMemcpyAsync(large, host.data(), 1 << 20, hipMemcpyHostToDevice, 0)); };
  for (host[0] = 0; host[0] < 64; host[0]++) upload();
  std::thread opener([&] { std::this_thread::sleep_for(std::chrono::milliseconds(100)), second.is_open = true; });
  upload();
  EXPECT(second.is_open && fetch(large, 1)[0] == 64);
  opener.join();
}

SCENARIO(threads) {
  std::vector<std::thread> threads;
  for (int digit = 1; digit <= 8; digit++)
    threads.emplace_back([digit] {
      for (int round = 0; round < 10; round++) {
        int *data = zeros(128);
        hipStream_t stream = digit % 2 ? new_stream() : hipStreamPerThread;
        for (int each = 0; each < 3; each++) append_digit<<<2, 64, 0, stream>>>(data, digit);
        OK(hipStreamSynchronize(stream));
        EXPECT(fetch(data, 128) == Ints(128, 111 * digit));
        OK(hipFree(data));
      }
    });
  for (auto &thread : threads) thread.join();
}

SCENARIO(time_two_launches) {
  int *data = zeros(1);
  hipEvent_t start, stop;
  float milliseconds;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventRecord(start));
  for (int digit : {1, 2}) append_digit<<<1, 1>>>(data, digit);
  OK(hipEventRecord(stop));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("%g\n", milliseconds);
}
