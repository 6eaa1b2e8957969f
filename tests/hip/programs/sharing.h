#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t PIECE = 1 << 16, PIECE_INTS = PIECE / sizeof(int);
using Physical = hipMemGenericAllocationHandle_t;

inline Physical new_physical() {
  hipMemAllocationProp properties = {hipMemAllocationTypePinned, {hipMemHandleTypePosixFileDescriptor}, {hipMemLocationTypeDevice}};
  Physical physical;
  OK(hipMemCreate(&physical, PIECE, &properties, 0));
  return physical;
}

inline int *reserved(size_t size) {
  void *range;
  OK(hipMemAddressReserve(&range, size, 0, nullptr, 0));
  return (int *)range;
}

inline hipError_t allow(int *start, size_t size, hipMemAccessFlags flags = hipMemAccessFlagsProtReadWrite) {
  hipMemAccessDesc access = {{hipMemLocationTypeDevice}, flags};
  return hipMemSetAccess(start, size, &access, 1);
}

// As llama.cpp's pool does, this lets the mapping keep the memory alive.
inline void grow(int *start) {
  Physical physical = new_physical();
  OK(hipMemMap(start, PIECE, 0, physical, 0));
  OK(hipMemRelease(physical));
  OK(allow(start, PIECE));
}

extern "C" __global__ void load_across(int *out, const char *from) { memcpy(out, from, 16); }

extern "C" __global__ void at_index_from(int *data, const int *index) { data[*index] = 1; }

SCENARIO(virtual_memory) {
  size_t before, after, total;
  int *range = reserved(32ul << 30), *alias = reserved(PIECE), *out = zeros(4);
  OK(hipMemGetInfo(&before, &total));
  for (int piece : {0, 2, 1}) grow(range + piece * PIECE_INTS);
  OK(hipMemGetInfo(&after, &total));
  EXPECT(before - after == 3 * PIECE);
  Ints values = counting(3 * PIECE_INTS);
  OK(hipMemcpy(range, values.data(), 3 * PIECE, hipMemcpyHostToDevice));
  load_across<<<1, 1>>>(out, (char *)(range + 2 * PIECE_INTS - 2));
  EXPECT(fetch(out, 4) == counting(4, 2 * PIECE_INTS - 2) && fetch(range, values.size()) == values);

  Physical middle;
  void *start;
  unsigned long long flags;
  hipMemLocation device = {hipMemLocationTypeDevice};
  OK(hipMemGetAddressRange(&start, &after, range + PIECE_INTS + 5));
  EXPECT(start == range + PIECE_INTS && after == PIECE);
  OK(hipMemRetainAllocationHandle(&middle, range + PIECE_INTS + 5));
  FAILS(hipErrorInvalidValue, hipMemMap(range, PIECE, 0, middle, 0));
  OK(hipMemMap(alias, PIECE, 0, middle, 0));
  OK(hipMemGetAccess(&flags, &device, alias));
  EXPECT(flags == hipMemAccessFlagsProtNone);
  OK(allow(alias, PIECE));
  store_at<<<1, 1>>>(alias, 0);
  EXPECT(fetch(range + PIECE_INTS, 2) == (Ints{1, PIECE_INTS + 1}));

  // The contents outlive a mapping, and so does what is known to have been written.
  OK(hipMemUnmap(alias, PIECE));
  OK(hipMemUnmap(range + PIECE_INTS, PIECE));
  OK(hipMemMap(range + 3 * PIECE_INTS, PIECE, 0, middle, 0));
  OK(allow(range + 3 * PIECE_INTS, PIECE));
  append_digit<<<1, 1>>>(range + 3 * PIECE_INTS, 2);
  append_digit<<<1, 1>>>(range + 1, 3);
  EXPECT(fetch(range + 3 * PIECE_INTS, 1)[0] == 12 && fetch(range + 1, 1)[0] == 13);
  OK(hipMemRelease(middle));
  OK(hipMemUnmap(range, PIECE));
  OK(hipMemUnmap(range + 2 * PIECE_INTS, 2 * PIECE));
  OK(hipMemAddressFree(range, 32ul << 30));
  OK(hipMemAddressFree(alias, PIECE));
  OK(hipMemGetInfo(&after, &total));
  EXPECT(before - after < PIECE * 16 && fetch(zeros(1), 1)[0] == 0);
}

SCENARIO(reserving_every_address) {
  std::vector<void *> ranges;
  for (void *range; hipMemAddressReserve(&range, 256ul << 30, 0, nullptr, 0) == hipSuccess;) ranges.push_back(range);
  EXPECT(ranges.size() == 15 && hipGetLastError() == hipErrorOutOfMemory);
  EXPECT(fetch(zeros(1 << 18), 1)[0] == 0);
  for (void *range : ranges) OK(hipMemAddressFree(range, 256ul << 30));
}

SCENARIO(misusing_virtual_memory) {
  auto faults = [](auto prepare) {
    int *range = reserved(2 * PIECE);
    grow(range);
    store_at<<<1, 1>>>(range, prepare(range));
    FAILS(hipErrorIllegalAddress, hipDeviceSynchronize());
    OK(hipDeviceReset());
  };
  faults([](int *range) {
    FAILS(hipErrorInvalidValue, hipMemset(range, 0, PIECE + 4));
    FAILS(hipErrorInvalidValue, hipMemUnmap(range, PIECE / 2));
    FAILS(hipErrorUnknown, hipMemAddressFree(range, 2 * PIECE));
    FAILS(hipErrorInvalidValue, hipFree(range));
    return PIECE_INTS;
  });
  faults([](int *range) {
    OK(allow(range, PIECE, hipMemAccessFlagsProtRead));
    return 0;
  });
  faults([](int *range) {
    OK(hipMemMap(range + PIECE_INTS, PIECE, 0, new_physical(), 0));
    return PIECE_INTS;
  });
  faults([](int *range) {
    OK(hipMemUnmap(range, PIECE));
    return 0;
  });
}

SCENARIO(hidden_faults_in_virtual_memory) {
  int *range = reserved(2 * PIECE), *out = zeros(2);
  grow(range), grow(range + PIECE_INTS);
  at_index_from<<<1, 1>>>(out, range);
  store_at<<<1, 1, 0, new_stream()>>>(range, PIECE_INTS);
  OK(hipMemUnmap(range + PIECE_INTS, PIECE));
  OK(hipFree(out));
}

struct Handles {
  hipIpcMemHandle_t memory;
  hipIpcEventHandle_t written, answered;
};

SCENARIO(two_processes) {
  int *data, *range = reserved(PIECE), descriptor, ends[2], status;
  char signal;
  Handles handles;
  hipEvent_t written, answered;
  hipStream_t stream = new_stream(), other = new_stream();
  Physical physical = new_physical();
  OK(hipMalloc(&data, 8));
  OK(hipEventCreateWithFlags(&written, hipEventDisableTiming | hipEventInterprocess));
  OK(hipEventCreateWithFlags(&answered, hipEventDisableTiming | hipEventInterprocess));
  OK(hipIpcGetMemHandle(&handles.memory, data));
  OK(hipIpcGetEventHandle(&handles.written, written));
  OK(hipIpcGetEventHandle(&handles.answered, answered));
  OK(hipMemExportToShareableHandle(&descriptor, physical, hipMemHandleTypePosixFileDescriptor, 0));
  Gate gate(stream);
  store_at<<<1, 1, 0, stream>>>(data, 0);
  OK(hipEventRecord(written, stream));
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  if (!fork()) {
    int *again;
    OK(hipIpcOpenMemHandle((void **)&data, handles.memory, hipIpcMemLazyEnablePeerAccess));
    OK(hipIpcOpenMemHandle((void **)&again, handles.memory, hipIpcMemLazyEnablePeerAccess));
    EXPECT(again == data);
    OK(hipIpcCloseMemHandle(again));
    OK(hipIpcOpenEventHandle(&written, handles.written));
    OK(hipIpcOpenEventHandle(&answered, handles.answered));
    OK(hipMemImportFromShareableHandle(&physical, (void *)(intptr_t)descriptor, hipMemHandleTypePosixFileDescriptor));
    OK(hipMemMap(range = reserved(PIECE), PIECE, 0, physical, 0));
    OK(allow(range, PIECE));
    FAILS(hipErrorNotReady, hipEventQuery(written));
    OK(hipStreamWaitEvent(nullptr, written, 0));
    append_digit<<<1, 1>>>(data, 2);
    store_at<<<1, 1>>>(data, 1);
    store_at<<<1, 1>>>(range, 0);
    OK(hipEventRecord(answered));
    EXPECT(write(ends[1], "", 1) == 1 && read(ends[1], &signal, 1) == 1);
    EXPECT(fetch(data, 2) == (Ints{123, 13})); // as on a GPU, the exporter's free does not take the pages
    OK(hipIpcCloseMemHandle(data));
    FAILS(hipErrorInvalidValue, hipIpcCloseMemHandle(data));
    _exit(0);
  }
  close(ends[1]);
  EXPECT(read(ends[0], &signal, 1) == 1);
  OK(hipMemMap(range, PIECE, 0, physical, 0));
  OK(allow(range, PIECE));
  OK(hipStreamWaitEvent(other, answered, 0));
  append_digit<<<1, 2, 0, other>>>(data, 3);
  gate.is_open = true;
  OK(hipStreamSynchronize(other));
  EXPECT(fetch(data, 2) == (Ints{123, 13}) && fetch(range, 1)[0] == 1);
  OK(hipFree(data));
  for (int each = 0; each < 80; each++) OK(hipFree(zeros(2)));
  EXPECT(write(ends[0], "", 1) == 1 && wait(&status) > 0 && status == 0);
}

SCENARIO(bad_ipc_handles) {
  Handles handles = {};
  hipEvent_t event;
  void *opened;
  FAILS(hipErrorInvalidValue, hipIpcOpenMemHandle(&opened, handles.memory, hipIpcMemLazyEnablePeerAccess));
  FAILS(hipErrorInvalidValue, hipIpcGetMemHandle(&handles.memory, &handles));
  OK(hipIpcGetMemHandle(&handles.memory, zeros(1)));
  FAILS(hipErrorInvalidContext, hipIpcOpenMemHandle(&opened, handles.memory, hipIpcMemLazyEnablePeerAccess));
  FAILS(hipErrorInvalidValue, hipEventCreateWithFlags(&event, hipEventInterprocess));
  OK(hipEventCreate(&event));
  FAILS(hipErrorInvalidConfiguration, hipIpcGetEventHandle(&handles.written, event));
  Physical physical;
  FAILS(hipErrorInvalidValue, hipMemImportFromShareableHandle(&physical, (void *)1, hipMemHandleTypePosixFileDescriptor));
}

SCENARIO(callbacks_side_by_side) {
  static std::atomic<int> arrived;
  for (int each = 0; each < 3; each++)
    OK(hipLaunchHostFunc(new_stream(), [](void *) { for (++arrived; arrived < 3;) std::this_thread::yield(); }, nullptr));
  OK(hipDeviceSynchronize());
  EXPECT(arrived == 3);
}
