// Each case runs as its correct form and then, if it is a fault, as its faulty one. A line on standard error says which.
#include <hip/hip_runtime.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr int N = 4096, BYTES = 4 * N;
struct Case {
  const char *name;
  void (*run)(bool faulty);
  bool is_fault;
};
std::vector<Case> cases;
hipStream_t s, t, blocking;
hipEvent_t event;
int *a, *b, *pinned, *managed, *flag;
volatile long sink;

// A finding is reported once for its kernels and lines, so each case has kernels of its own.
#define CASE(name, is_fault)                                                                             \
  __global__ void name##_put(int *p, int step) { p[(blockIdx.x * 256 + threadIdx.x) * step] = threadIdx.x + 1; } \
  __global__ void name##_get(const int *p, int *q) { q[blockIdx.x * 256 + threadIdx.x] = p[blockIdx.x * 256 + threadIdx.x]; } \
  template <auto put, auto get> void name(bool faulty);                                                  \
  int name##_added = (cases.push_back({#name, name<name##_put, name##_get>, is_fault}), 0);              \
  template <auto put, auto get> void name(bool faulty)
#define FAULT(name) CASE(name, true)
#define CORRECT(name) CASE(name, false)
#define ON(stream, count) <<<(count) / 256, 256, 0, stream>>>
#define EXPECT(condition) ((condition) || (printf("line %d\n", __LINE__), exit(9), 0))

void order(hipStream_t first, hipStream_t second) { hipEventRecord(event, first), hipStreamWaitEvent(second, event, 0); }

FAULT(read_after_write) {
  put ON(s, N)(a, 1);
  if (!faulty) order(s, t);
  get ON(t, N)(a, b);
}

// The fences inside printf release nothing of the kernel's.
__global__ void print_then_store(int *p, int value) {
  printf("%s", "");
  *p = value;
}

FAULT(stores_after_printf) {
  print_then_store<<<1, 1, 0, s>>>(a, 1);
  if (!faulty) order(s, t);
  print_then_store<<<1, 1, 0, t>>>(a, 2);
}

FAULT(writer_is_long_over) {
  put ON(s, N)(a, 1);
  usleep(100000);
  if (!faulty) while (hipStreamQuery(s)) usleep(100);
  get ON(t, N)(a, b);
}

FAULT(event_recorded_too_soon) {
  if (faulty) hipEventRecord(event, s);
  get ON(s, N)(a, b);
  if (!faulty) hipEventRecord(event, s);
  hipEventSynchronize(event);
  hipMemsetAsync(a, 0, 4, t);
}

FAULT(null_stream) {
  put ON(0, N)(a, 1);
  get ON(faulty ? s : blocking, N)(a, b);
  hipMemcpy(a, pinned, BYTES * !faulty, hipMemcpyDefault);
}

FAULT(memset_returns_early) {
  hipMemset(a, 0, BYTES);
  if (!faulty) hipStreamSynchronize(0);
  get ON(s, N)(a, b);
}

FAULT(pageable_upload) {
  std::vector<int> host(N);
  hipMemcpyAsync(a, host.data(), BYTES, hipMemcpyHostToDevice, s);
  if (!faulty) hipMemcpyAsync(host.data(), b, 4, hipMemcpyDeviceToHost, s);
  get ON(t, N)(a, b);
}

FAULT(one_element_shared) {
  put ON(s, N / 2)(a + faulty, 1);
  put ON(t, N / 2)(a + N / 2, 1);
}

FAULT(interleaved) {
  put ON(s, N / 2)(a, 2);
  hipMemset2DAsync(a + 1, 8, 0, 4 + faulty, N / 2 - 1, t);
}

FAULT(freed_on_another_stream) {
  int *p;
  hipMallocAsync(&p, BYTES, s);
  hipMemsetAsync(p, 0, BYTES, s);
  if (!faulty) order(s, t);
  hipFreeAsync(p, t);
}

FAULT(allocated_on_another_stream) {
  int *p;
  hipMallocAsync(&p, BYTES, s);
  if (!faulty) order(s, t);
  put ON(t, N)(p, 1);
  hipFree(p);
}

FAULT(graph_branches) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  hipStreamBeginCapture(s, hipStreamCaptureModeGlobal);
  if (faulty) order(s, t);
  put ON(s, N)(a, 1);
  if (!faulty) order(s, t);
  get ON(t, N)(a, b);
  order(t, s);
  hipStreamEndCapture(s, &graph);
  hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0);
  hipGraphLaunch(executable, s), hipGraphLaunch(executable, s);
  hipMemsetAsync(a, 0, BYTES, s), hipMemsetAsync(b, 0, BYTES, s);
}

FAULT(other_thread) {
  std::thread([=] {
    put ON(s, N)(a, 1);
    if (!faulty) hipStreamSynchronize(s);
  }).join();
  get ON(t, N)(a, b);
}

__global__ void count(int *p) { atomicAdd(p, 1); }
FAULT(counter_cleared) {
  hipMemsetAsync(a, 0, 4, s);
  if (!faulty) order(s, t);
  count ON(s, 256)(a), count ON(t, 256)(a);
}

__global__ void add_by_swaps(float *p) { safeAtomicAdd(p, 1.f); }
FAULT(float_total_cleared) {
  hipMemsetAsync(a, 0, 4, s);
  if (!faulty) order(s, t);
  add_by_swaps<<<1, 4, 0, t>>>((float *)a);
}

__device__ int table[256];
__global__ void set_variable(int v) { table[threadIdx.x] = v; }
FAULT(device_variable) { set_variable ON(s, 256)(1), set_variable ON(faulty ? t : s, 256)(2); }

FAULT(host_rewrites_input) {
  get ON(s, N)(pinned, b);
  if (!faulty) hipStreamSynchronize(s);
  pinned[77]++;
}

FAULT(host_rewrites_input_late) {
  hipMemcpyAsync(a, pinned, 64, hipMemcpyHostToDevice, s);
  usleep(20000);
  pinned[faulty ? 15 : 16]++;
}

FAULT(host_reads_output) {
  hipMemcpyAsync(pinned, a, BYTES / 2, hipMemcpyDeviceToHost, s);
  sink = pinned[N / 2 - faulty];
}

FAULT(host_reads_chunks) {
  hipMemcpyAsync(pinned, a, 2048, hipMemcpyDeviceToHost, s);
  hipMemcpyAsync(pinned + 512, a, 2048, hipMemcpyDeviceToHost, t);
  if (!faulty) hipStreamSynchronize(t);
  sink = pinned[600];
}

FAULT(host_reads_managed) {
  put ON(s, N)(managed, 1);
  usleep(50000);
  if (!faulty) hipStreamSynchronize(s);
  sink = managed[5];
}

__global__ void put_word(int *p) { *p = 7; }
FAULT(host_reads_one_word) {
  *flag = 0;
  put_word<<<1, 1, 0, s>>>(flag);
  hipEventRecord(event, s);
  if (!faulty) hipEventSynchronize(event);
  hipMemsetAsync(b, 0, 4, t);
  sink = *flag;
}

FAULT(host_reads_part_of_a_page) {
  hipMemcpyAsync(pinned + 1, a, 8, hipMemcpyDeviceToHost, s);
  sink = pinned[faulty];
}

__global__ void total(int *p) { atomicAdd(p, 1); }
FAULT(host_reads_total) {
  total ON(s, 256)(flag);
  if (!faulty) hipStreamSynchronize(s);
  sink = *flag;
}

FAULT(host_reads_registered) {
  std::vector<int> host(N);
  hipHostRegister(host.data(), BYTES, 0);
  put ON(s, N)(a, 1);
  for (int again = 0; again < 2; again++) hipMemcpyAsync(host.data(), a, BYTES, hipMemcpyDeviceToHost, s);
  if (!faulty) hipStreamSynchronize(s);
  for (int each : host) sink = each;
  hipHostUnregister(host.data());
}

FAULT(system_calls_on_pinned) {
  int ends[2], value = 12345 + faulty;
  pipe(ends), write(ends[1], &value, 4);
  get ON(s, N / 2)(pinned, b);
  EXPECT(read(ends[0], pinned + N / 2 - faulty, 4) == 4 && write(ends[1], pinned, 4) == 4);
}

FAULT(callback) {
  hipMemcpyAsync(pinned, a, BYTES, hipMemcpyDeviceToHost, s);
  hipLaunchHostFunc(faulty ? t : s, [](void *) { pinned[3] += 1000; }, nullptr);
  hipMemcpyAsync(b, pinned, BYTES * !faulty, hipMemcpyHostToDevice, s);
  hipStreamSynchronize(t);
}

CORRECT(two_readers) { get ON(s, N / 2)(a, b), get ON(t, N / 2)(a, b + N / 2); }

CORRECT(double_buffering) {
  for (int step = 0; step < 6; step++) {
    int half = step % 2 * 256;
    hipStream_t stream = half ? s : t;
    hipStreamSynchronize(stream);
    for (int i = 0; i < 256; i++) sink = managed[half + i], pinned[half + i] = step;
    get ON(stream, 256)(pinned + half, managed + half);
  }
}

CORRECT(destroyed_stream) {
  hipStream_t brief;
  hipStreamCreateWithFlags(&brief, hipStreamNonBlocking);
  put ON(brief, N)(pinned, 1);
  hipStreamDestroy(brief);
  EXPECT(pinned[N - 1] == 256);
}

CORRECT(own_fault_handler) {
  static char *page = (char *)mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  static int faults;
  signal(SIGSEGV, [](int) { faults++, mprotect(page, 4096, PROT_READ); });
  get ON(s, N)(pinned, b);
  sink = pinned[0] + *(volatile char *)page;
  EXPECT(*(volatile int *)&faults == 1);
  signal(SIGSEGV, SIG_DFL);
}

__global__ void publish(int *data, int *flag, int value) {
  data[threadIdx.x] = value;
  __threadfence_system(), __syncthreads();
  if (threadIdx.x == 0) __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}
__global__ void consume(int *data, int *flag, int value, int *out) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != value) {}
  out[threadIdx.x] = data[threadIdx.x];
}
__global__ void raise(int *flag, int value) { __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }
void await(int value) { while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != value) usleep(100); }

CORRECT(flag_between_streams) { publish ON(s, 256)(a, b, 21), consume ON(t, 256)(a, b, 21, b + 256); }

CORRECT(flag_to_host) {
  put ON(s, N)(managed, 1);
  publish ON(s, 256)(pinned, flag, 22);
  await(22);
  sink = managed[0], pinned[0]++;
  get ON(t, N)(managed, b);
}

CORRECT(flag_for_half_a_page) {
  hipMemcpyAsync(pinned + 512, a, 2048, hipMemcpyDeviceToHost, t);
  hipMemcpyAsync(pinned, a, 2048, hipMemcpyDeviceToHost, s);
  hipStreamWriteValue32(s, flag, 27, 0);
  await(27);
  sink = pinned[9];
}

CORRECT(relaxed_flag_to_host) {
  hipMemcpyAsync(pinned, a, BYTES, hipMemcpyDeviceToHost, s);
  raise<<<1, 1, 0, s>>>(flag, 23);
  await(23);
  sink = pinned[0];
}

__global__ void tick(int *p) { atomicAdd(p, 13); }
CORRECT(polled_counter) {
  *flag = 0;
  tick<<<1, 2, 0, s>>>(flag);
  await(26);
}

CORRECT(flag_from_host) {
  consume ON(s, 256)(pinned, flag, 24, b);
  pinned[0]++;
  __atomic_store_n(flag, 24, __ATOMIC_RELEASE);
}

CORRECT(stream_values) {
  hipStreamWaitValue32(t, flag, 25, hipStreamWaitValueEq, ~0u);
  get ON(t, N)(a, b);
  put ON(s, N)(a, 1);
  hipStreamWriteValue32(s, flag, 25, 0);
}

__global__ void add_unsafely(float *p) { unsafeAtomicAdd(p, 1.f); }
__global__ void add_unsafely_again(float *p) { unsafeAtomicAdd(p, 1.f); }
__global__ void add_safely(float *p) { safeAtomicAdd(p, 1.f); }
FAULT(float_atomic_on_pinned) {
  add_unsafely ON(s, 256)((float *)(faulty ? pinned : a));
  add_safely<<<1, 4, 0, s>>>((float *)pinned);
}

FAULT(float_atomic_on_managed) {
  hipMemAdvise(managed, 4096, faulty ? hipMemAdviseUnsetCoarseGrain : hipMemAdviseSetCoarseGrain, 0);
  add_unsafely_again ON(s, 256)((float *)managed);
}

FAULT(unwritten_result) {
  int *p;
  std::vector<int> host(N);
  hipMalloc(&p, BYTES);
  put ON(0, N / 2)(p, 1);
  hipMemcpy(host.data(), p, BYTES, hipMemcpyDeviceToHost);
  std::vector<int> copy = faulty ? std::vector<int>(1) : host;
  sink = *(volatile int *)copy.data();
  for (int i = 0; i < (faulty ? N : N / 2); i++) sink = host[i];
  hipFree(p);
}

struct Found {
  int count, items[30];
} kept;
__attribute__((noinline)) void keep(const Found &found) { kept = found; }
CORRECT(half_filled_struct) {
  Found *p, found;
  hipMalloc(&p, sizeof found), hipMemset(p, 0, 24);
  hipMemcpy(&found, p, sizeof found, hipMemcpyDeviceToHost);
  keep(found);
  hipFree(p);
}

// A message holds its own flag. Its reader may load it whole or a word at a time, and one that does not wait races.
using Message = int __attribute__((ext_vector_type(4)));
__global__ void send_message(int *p, int turn) { *(volatile Message *)p = Message{7, turn, 8, turn}; }
template <int way> __global__ void take_message(volatile int *p, int *q, int turn) {
  Message message;
  do message = way == 1 ? Message{p[0], p[1], p[2], p[3]} : *(volatile Message *)p;
  while (way && (message.y != turn || message.w != turn));
  *q = message.x + message.z;
}

CORRECT(polled_message) {
  hipMemset(a, 0, 32), hipDeviceSynchronize();
  take_message<1><<<1, 1, 0, s>>>(a, b, 1), take_message<2><<<1, 1, 0, s>>>(a + 4, b, 2);
  send_message<<<1, 1, 0, t>>>(a, 1), send_message<<<1, 1, 0, t>>>(a + 4, 2);
}

FAULT(message_not_polled) {
  hipMemsetAsync(a, 0, 16, t);
  if (!faulty) order(t, s);
  take_message<0><<<1, 1, 0, s>>>(a, b, 0);
}

FAULT(two_mappings) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  size_t size = 1 << 16;
  int *first, *second;
  hipMemCreate(&handle, size, &properties, 0), hipMemAddressReserve((void **)&first, 2 * size, 0, nullptr, 0);
  second = first + size / 4;
  hipMemMap(first, size, 0, handle, 0), hipMemMap(second, size, 0, handle, 0), hipMemSetAccess(first, 2 * size, &access, 1);
  put ON(s, N)(first + 8, 1), put ON(t, N)(second + 8 + N, 1);
  if (!faulty) order(s, t);
  get ON(t, N)(second + 8, b);
  hipDeviceSynchronize();
  if (faulty) get ON(s, 256)(first + 8, second + 8), hipDeviceSynchronize();
  hipMemUnmap(first, 2 * size), hipMemRelease(handle), hipMemAddressFree(first, 2 * size);
}

FAULT(lost_scratch) {
  for (int call = 0; call < 3; call++) {
    int *scratch;
    hipMalloc(&scratch, 100); // leaks
    if (!faulty) hipFree(scratch);
  }
}

struct FreedAtExit {
  ~FreedAtExit() { hipFree(a), hipFree(b), hipHostFree(pinned), hipFree(managed), hipHostFree(flag); }
} freed_at_exit;

int main() {
  hipStreamCreateWithFlags(&s, hipStreamNonBlocking), hipStreamCreateWithFlags(&t, hipStreamNonBlocking);
  hipStreamCreate(&blocking), hipEventCreate(&event);
  hipMalloc(&a, BYTES), hipMalloc(&b, BYTES), hipHostMalloc(&pinned, BYTES), hipHostMalloc(&flag, 4);
  hipMallocManaged(&managed, BYTES);
  hipMemset(a, 0, BYTES), hipMemset(b, 0, BYTES), hipDeviceSynchronize();
  for (bool faulty : {false, true})
    for (Case each : cases) {
      if (faulty && !each.is_fault) continue;
      fprintf(stderr, "== %s %s\n", faulty ? "faulty" : "correct", each.name);
      each.run(faulty);
      EXPECT(!hipDeviceSynchronize() && !hipGetLastError());
    }
  fprintf(stderr, "== at exit\n");
}
