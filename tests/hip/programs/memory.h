__device__ int device_table[4] = {1, 2, 3, 4};
__constant__ int constant_factor;
__managed__ int managed_total = 100;

extern "C" __global__ void use_variables(int *out) {
  out[item()] = device_table[item()]++ * constant_factor;
  atomicAdd(&managed_total, 1);
}

extern "C" __global__ void follow(int **table) { table[item()][0] += 7; }

__global__ void keep(int **table, size_t size) {
  if ((table[item()] = (int *)malloc(size << 4 * item()))) *table[item()] = item() + 1;
}

__global__ void release(int **table, int *out) {
  if (table[item()]) out[item()] = *table[item()];
  free(table[item()]);
}

SCENARIO(device_malloc) {
  int **table = (int **)zeros(16), *out = zeros(8);
  OK(hipDeviceSetLimit(hipLimitMallocHeapSize, 32 << 20));
  for (int round = 0; round < 3; round++) { // from 4 bytes to 64 MiB, which is too much
    keep<<<1, 7>>>(table, 4);
    release<<<1, 7>>>(table, out);
    EXPECT(fetch(out, 7) == Ints({1, 2, 3, 4, 5, 6, 0}));
  }
}

SCENARIO(copies) {
  Ints source = counting(100000), back(100000);
  size_t size = source.size() * sizeof(int);
  int *first = zeros(100000), *second = zeros(100000), *pinned;
  OK(hipHostMalloc(&pinned, size));
  hipStream_t stream = new_stream();
  OK(hipMemcpyHtoD(first, source.data(), size));
  OK(hipMemcpyDtoDAsync(second, first, size, stream));
  OK(hipMemcpyAsync(pinned, second, size, hipMemcpyDefault, stream));
  OK(hipMemcpyWithStream(back.data(), pinned, size, hipMemcpyHostToHost, stream));
  EXPECT(back == source);
  OK(hipMemcpy(nullptr, nullptr, 0, hipMemcpyDefault));
  FAILS(hipErrorInvalidValue, hipMemcpy(first + 1, source.data(), size, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemcpy(nullptr, first, 4, hipMemcpyDeviceToHost));
  FAILS(hipErrorInvalidMemcpyDirection, hipMemcpy(first, second, 4, hipMemcpyKind(7)));
  OK(hipHostFree(pinned));
}

SCENARIO(boxes) {
  Ints source = counting(4 * 5 * 6), back(2 * 2 * 2, -1), rows(7, -1);
  hipPitchedPtr box;
  OK(hipMalloc3D(&box, make_hipExtent(6 * 4, 5, 4)));
  EXPECT(box.pitch >= 24 && box.pitch % 256 == 0 && box.ysize == 5);
  hipMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_hipPitchedPtr(source.data(), 24, 6, 5), in.dstPtr = box, in.extent = make_hipExtent(24, 5, 4);
  OK(hipMemcpy3D(&in));
  out.srcPtr = box, out.srcPos = make_hipPos(4, 2, 1), out.dstPtr = make_hipPitchedPtr(back.data(), 8, 2, 2);
  out.extent = make_hipExtent(8, 2, 2), out.kind = hipMemcpyDeviceToHost;
  OK(hipMemcpy3DAsync(&out, nullptr));
  OK(hipStreamSynchronize(nullptr));
  EXPECT(back == Ints({43, 44, 49, 50, 73, 74, 79, 80}));

  HIP_MEMCPY3D described = {};
  described.srcMemoryType = hipMemoryTypeDevice, described.srcDevice = box.ptr, described.srcZ = 2;
  described.srcPitch = box.pitch, described.srcHeight = 5, described.dstMemoryType = hipMemoryTypeHost;
  described.dstHost = back.data(), described.WidthInBytes = 8, described.Height = described.Depth = 2;
  OK(hipDrvMemcpy3D(&described));
  EXPECT(back == Ints({60, 61, 66, 67, 90, 91, 96, 97}));

  OK(hipMemcpy2D(rows.data(), 16, box.ptr, box.pitch, 12, 2, hipMemcpyDeviceToHost));
  EXPECT(rows == Ints({0, 1, 2, -1, 6, 7, 8}));
  FAILS(hipErrorInvalidPitchValue, hipMemcpy2D(rows.data(), 4, box.ptr, box.pitch, 8, 2, hipMemcpyDeviceToHost));
  hip_Memcpy2D flat = {};
  flat.srcMemoryType = hipMemoryTypeDevice, flat.srcDevice = box.ptr, flat.srcPitch = box.pitch, flat.srcY = 3;
  flat.dstMemoryType = hipMemoryTypeHost, flat.dstHost = rows.data(), flat.dstPitch = 16, flat.dstXInBytes = 4;
  flat.WidthInBytes = 4, flat.Height = 2;
  OK(hipMemcpyParam2D(&flat));
  EXPECT(rows == Ints({0, 18, 2, -1, 6, 24, 8}));

  OK(hipMemset3D(box, 0, make_hipExtent(8, 3, 2)));
  OK(hipMemcpy3D(&out));
  EXPECT(back == Ints({0, 44, 49, 50, 73, 74, 79, 80}));
}

SCENARIO(fills) {
  int *data = zeros(12);
  OK(hipMemset(data, 0x101, 5));
  OK(hipMemsetD16(data + 2, 0x1234, 3));
  OK(hipMemsetD32Async(data + 4, -2, 2, nullptr));
  OK(hipMemset2D(data + 6, 8, 3, 1, 2));
  OK(hipMemsetD2D32(data + 7, 16, 5, 1, 2));
  EXPECT(fetch(data, 12) == Ints({0x01010101, 1, 0x12341234, 0x1234, -2, -2, 3, 5, 3, 0, 0, 5}));
  FAILS(hipErrorInvalidValue, hipMemset(data, 0, 49));
  int on_the_stack;
  FAILS(hipErrorInvalidValue, hipMemset(&on_the_stack, 0, 4));
}

SCENARIO(kinds_of_memory) {
  int *device = zeros(4), *pinned, *managed, *mapped, **table;
  Ints pageable(3000, 1);
  OK(hipHostMalloc(&pinned, 16, hipHostMallocMapped));
  OK(hipMallocManaged(&managed, 16));
  OK(hipMallocManaged(&table, 32));
  OK(hipHostRegister(pageable.data(), 12000, hipHostRegisterMapped));
  FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(&pageable[5], 4, 0));
  OK(hipHostGetDevicePointer((void **)&mapped, &pageable[2000], 0));
  *pinned = 10, *managed = 20;
  table[0] = device, table[1] = pinned, table[2] = managed, table[3] = mapped;
  OK(hipMemPrefetchAsync(managed, 16, 0));
  follow<<<1, 4>>>(table);
  OK(hipDeviceSynchronize());
  EXPECT(fetch(device, 1)[0] == 7 && *pinned == 17 && *managed == 27 && pageable[2000] == 8 && pageable[2001] == 1);

  std::pair<void *, hipMemoryType> kinds[] = {{device + 3, hipMemoryTypeDevice},
                                              {pinned, hipMemoryTypeHost},
                                              {managed, hipMemoryTypeManaged},
                                              {mapped, hipMemoryTypeHost},
                                              {&table, hipMemoryTypeUnregistered}};
  for (auto [pointer, kind] : kinds) {
    hipPointerAttribute_t attributes;
    OK(hipPointerGetAttributes(&attributes, pointer));
    EXPECT(attributes.type == kind && attributes.isManaged == (kind == hipMemoryTypeManaged));
  }
  void *start;
  size_t size;
  OK(hipMemGetAddressRange(&start, &size, device + 2));
  EXPECT(start == device && size == 16);
  OK(hipHostUnregister(pageable.data()));
  FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(pageable.data()));
}

SCENARIO(stream_ordered_memory) {
  size_t before, during, after, total;
  int *data, result = 0;
  hipStream_t stream = new_stream();
  OK(hipMemGetInfo(&before, &total));
  Gate gate(stream);
  OK(hipMallocAsync((void **)&data, 1 << 20, stream));
  OK(hipMemsetD32Async(data, 4, 1, stream));
  append_digit<<<1, 1, 0, stream>>>(data, 2);
  OK(hipHostRegister(&result, 4, 0));
  OK(hipMemcpyAsync(&result, data, 4, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(data, stream));
  FAILS(hipErrorInvalidValue, hipFreeAsync(data, stream));
  OK(hipMemGetInfo(&during, &total));
  gate.is_open = true;
  OK(hipStreamSynchronize(stream));
  OK(hipHostUnregister(&result));
  OK(hipMemGetInfo(&after, &total));
  EXPECT(result == 42 && before - during == 1 << 20 && after == before);
}

SCENARIO(many_allocations) {
  constexpr int count = 2048;
  int **table;
  OK(hipMallocManaged(&table, count * sizeof(int *)));
  for (int each = 0; each < count; each++) {
    OK(hipMallocManaged(&table[each], 4));
    *table[each] = each;
  }
  follow<<<count / 64, 64>>>(table);
  OK(hipDeviceSynchronize());
  for (int each = 0; each < count; each++) {
    EXPECT(*table[each] == each + 7);
    OK(hipFree(table[each]));
  }
}

SCENARIO(symbols) {
  EXPECT(managed_total == 100);
  int factor = 3, last, *address, *out = zeros(4);
  size_t size;
  OK(hipMemcpyToSymbol(constant_factor, &factor, 4));
  use_variables<<<1, 4>>>(out);
  EXPECT(fetch(out, 4) == Ints({3, 6, 9, 12}) && managed_total == 104);
  OK(hipGetSymbolAddress((void **)&address, device_table));
  OK(hipGetSymbolSize(&size, device_table));
  append_digit<<<1, 4>>>(address, 1);
  OK(hipMemcpyFromSymbol(&last, device_table, 4, 12));
  EXPECT(size == 16 && last == 51);
  FAILS(hipErrorInvalidValue, hipMemcpyFromSymbol(&last, device_table, 4, 13));
  FAILS(hipErrorInvalidSymbol, hipGetSymbolSize(&size, (const void *)&factor));
  FAILS(hipErrorInvalidValue, hipFree(address));
}
