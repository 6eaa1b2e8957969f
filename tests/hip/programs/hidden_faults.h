// Faults that pass on hardware, for wavetank exec --check.

SCENARIO(stale_pointer) {
  int *data = zeros(10);
  OK(hipFree(data));
  store_at<<<1, 1>>>(data, 3);
  (void)hipDeviceSynchronize();
}

// Of 64 digits, a fill, a copy and a kernel write all but the last. A copy of them all has the same gap.
SCENARIO(fresh_memory) {
  int *original, *copy;
  OK(hipMalloc(&original, 256));
  OK(hipMalloc(&copy, 256));
  OK(hipMemset(original, 0, 128));
  OK(hipMemcpy(original + 32, counting(30).data(), 120, hipMemcpyHostToDevice));
  store_at<<<1, 1>>>(original, 62);
  OK(hipMemcpy(copy, original, 256, hipMemcpyDeviceToDevice));
  append_digit<<<1, 63>>>(original, 1);
  append_digit<<<1, 64>>>(copy, 1);
  append_digit<<<1, 64>>>(copy, 1);
  OK(hipDeviceSynchronize());
}
