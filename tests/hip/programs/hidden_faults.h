// Faults that pass on hardware, for wavetank exec --check.

SCENARIO(stale_pointer) {
  int *data = zeros(10);
  OK(hipFree(data));
  store_at<<<1, 1>>>(data, 3);
  (void)hipDeviceSynchronize();
}

// The stray store lands where a larger allocation once was.
SCENARIO(overflow_in_reused_memory) {
  int *old = zeros(1000), *data = old;
  do OK(hipFree(data));
  while ((data = zeros(10)) != old);
  append_digit<<<1, 1>>>(data + 10, 1);
  OK(hipDeviceSynchronize());
}

// Of 64 digits, a fill, a copy, a stream and a kernel write all but the last. A copy of them all has the same gap.
SCENARIO(fresh_memory) {
  int *original, *copy;
  OK(hipMalloc(&original, 256));
  OK(hipMalloc(&copy, 256));
  OK(hipMemset(original, 0, 128));
  OK(hipMemcpy(original + 32, counting(28).data(), 112, hipMemcpyHostToDevice));
  OK(hipStreamWriteValue64(nullptr, original + 60, 7, 0));
  store_at<<<1, 1>>>(original, 62);
  OK(hipMemcpy(copy, original, 256, hipMemcpyDeviceToDevice));
  append_digit<<<1, 63>>>(original, 1);
  append_digit<<<1, 64>>>(copy, 1);
  append_digit<<<1, 64>>>(copy, 1);
  OK(hipDeviceSynchronize());
}
