// Programs for two devices. The command line names the cases, and a line on standard error says which is running.
#include "../programs/harness.h"

constexpr int N = 512, BYTES = N * sizeof(int);
#define GRID N / 256, 256

__device__ int counter;
__managed__ int tally;
__global__ void count(int by) { counter += by, tally += by; }
__global__ void put(int *to, int first) { to[item()] = first + item(); }
__global__ void add_one(int *to, const int *from) { to[item()] = from[item()] + 1; }

static int *on(int device, unsigned flags = 0) {
  int *memory;
  OK(hipSetDevice(device));
  OK(hipExtMallocWithFlags((void **)&memory, BYTES, flags));
  OK(hipMemset(memory, 0, BYTES));
  OK(hipDeviceSynchronize());
  return memory;
}

static void wait_for_both() {
  for (int device : {1, 0}) {
    OK(hipSetDevice(device));
    OK(hipDeviceSynchronize());
  }
}

SCENARIO(peers) {
  for (int device : {1, 0}) {
    OK(hipSetDevice(device));
    OK(hipDeviceEnablePeerAccess(1 - device, 0));
  }
}

SCENARIO(list) {
  int count = -1;
  hipError_t status = hipGetDeviceCount(&count);
  printf("%s", hipGetErrorName(status));
  for (int device = 0, same; device < count; device++) {
    hipDeviceProp_t properties;
    char bus[16];
    OK(hipGetDeviceProperties(&properties, device));
    OK(hipDeviceGetPCIBusId(bus, sizeof bus, device));
    OK(hipDeviceGetByPCIBusId(&same, bus));
    EXPECT(same == device && strtol(bus + 5, 0, 16) == properties.pciBusID);
    printf(" %c", properties.uuid.bytes[15]);
  }
  if (!count) FAILS(hipErrorNoDevice, hipSetDevice(0));
}

// A managed variable makes the first call, before main.
__attribute__((constructor(101))) static void choose() {
  if (const char *choice = getenv("CHOICE")) setenv("HIP_VISIBLE_DEVICES", choice, 1);
}

SCENARIO(ownership) {
  int device, value;
  FAILS(hipErrorInvalidDevice, hipSetDevice(2));
  size_t before, after, total;
  OK(hipMemGetInfo(&before, &total));
  int *far = on(1);
  hipStream_t stream = new_stream();
  hipEvent_t event;
  OK(hipEventCreate(&event));
  std::thread([&] { OK(hipGetDevice(&device)); }).join();
  EXPECT(device == 0);
  count<<<1, 1>>>(5);
  OK(hipDeviceSynchronize());

  OK(hipSetDevice(0));
  OK(hipMemGetInfo(&after, &total));
  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, far + 3));
  OK(hipStreamGetDevice(stream, &device));
  EXPECT(after == before && attributes.device == 1 && device == 1 && hipGetStreamDeviceId(stream) == 1);
  FAILS(hipErrorInvalidHandle, hipEventRecord(event, 0));
  count<<<1, 1>>>(2);
  for (int expected : {2, 5}) {
    OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(counter), sizeof value));
    EXPECT(value == expected && tally == 7);
    OK(hipSetDevice(1));
  }

  // Each device has a null stream of its own, and is waited for and reset alone.
  Gate gate(0);
  int *near = on(0);
  put<<<GRID>>>(near, 0);
  EXPECT(fetch(near, N) == counting(N));
  gate.is_open = true;
  OK(hipDeviceReset());
  FAILS(hipErrorInvalidValue, hipFree(near));
  OK(hipSetDevice(1));
  put<<<GRID, 0, stream>>>(far, 4);
  OK(hipEventRecord(event, stream));
  OK(hipEventSynchronize(event));
  EXPECT(fetch(far, N) == counting(N, 4));
  OK(hipSetDevice(0));
}

SCENARIO(access) {
  int can;
  unsigned link, hops;
  OK(hipDeviceCanAccessPeer(&can, 0, 0));
  EXPECT(!can);
  OK(hipDeviceCanAccessPeer(&can, 0, 1));
  EXPECT(can);
  OK(hipDeviceGetP2PAttribute(&can, hipDevP2PAttrNativeAtomicSupported, 1, 0));
  OK(hipExtGetLinkTypeAndHopCount(0, 1, &link, &hops));
  EXPECT(can && hops);
  int *far = on(1), *near = on(0);
  FAILS(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(0, 0));
  FAILS(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(1));
  OK(hipDeviceEnablePeerAccess(1, 0));
  FAILS(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(1, 0));
  int *later = on(1);
  OK(hipSetDevice(0));
  OK(hipLaunchHostFunc(0, [](void *) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); }, nullptr));
  put<<<GRID>>>(far, 1), add_one<<<GRID>>>(later, far), add_one<<<GRID>>>(near, later);
  OK(hipDeviceDisablePeerAccess(1));  // which leaves those three their access
  EXPECT(fetch(near, N) == counting(N, 3));
}

SCENARIO(graphs) {
  int *far = on(1), first = 1, destroyed = 0;
  void *arguments[] = {&far, &first};
  hipKernelNodeParams launch = {.blockDim = 1, .func = (void *)put, .gridDim = 1, .kernelParams = arguments};
  hipGraph_t graph;
  hipGraphNode_t node;
  hipGraphExec_t executable;
  hipUserObject_t object;
  for (int maker : {1, 0}) {
    OK(hipSetDevice(maker));
    OK(hipGraphCreate(&graph, 0));
    OK(hipUserObjectCreate(&object, &destroyed, [](void *count) { ++*(int *)count; }, 1, hipUserObjectNoDestructorSync));
    OK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
    OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    OK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    OK(hipSetDevice(0));
    first++;
    OK(hipGraphExecKernelNodeSetParams(executable, node, &launch));
    OK(hipSetDevice(1));
    OK(hipGraphLaunch(executable, 0));
    EXPECT(fetch(far, 1)[0] == first);  // only device 1 can reach `far`
    OK(hipGraphExecDestroy(executable));
    OK(hipGraphDestroy(graph));
  }
  wait_for_both();
  EXPECT(destroyed == 2);
}

SCENARIO(copies) {
  int *far = on(1), *near = on(0);
  hipEvent_t event;
  OK(hipEventCreate(&event));
  put<<<GRID>>>(near, 1);
  OK(hipMemcpyPeer(far, 1, near, 0, BYTES));
  OK(hipSetDevice(1));
  add_one<<<GRID>>>(far, far);
  OK(hipSetDevice(0));
  EXPECT(fetch(far, N) == counting(N, 2));  // the copy goes by the memory's own null stream

  hipStream_t first = new_stream();
  put<<<GRID, 0, first>>>(near, 7);
  OK(hipEventRecord(event, first));
  OK(hipSetDevice(1));
  hipStream_t second = new_stream();
  OK(hipStreamWaitEvent(second, event, 0));
  OK(hipMemcpyPeerAsync(far, 1, near, 0, BYTES, second));
  add_one<<<GRID, 0, second>>>(far, far);
  OK(hipStreamSynchronize(second));
  hipMemcpy3DPeerParms box = {};
  box.srcPtr = {far, 64, 64, 4}, box.srcDevice = 1, box.dstPtr = {near, 64, 64, 4}, box.extent = {64, 4, BYTES / 256};
  OK(hipMemcpy3DPeer(&box));
  EXPECT(fetch(near, N) == counting(N, 8));
  OK(hipSetDevice(0));
}

// Each device sends its values to the other, and waits for the other's.
struct Mail {
  int flag, unrelated, values[N - 2];
};
#define SCOPE(name) __HIP_MEMORY_SCOPE_##name
#define EXCHANGE(name, release, flag_scope, acquire)                                              \
  __global__ void name(Mail *mine, Mail *theirs, int *out, int first) {                           \
    if (!threadIdx.x) atomicAdd(&theirs->unrelated, 1);                                           \
    theirs->values[threadIdx.x] = first + threadIdx.x;                                            \
    release;                                                                                      \
    __syncthreads();                                                                              \
    if (!threadIdx.x) {                                                                           \
      __hip_atomic_store(&theirs->flag, 1, __ATOMIC_RELAXED, SCOPE(flag_scope));                  \
      while (!__hip_atomic_load(&mine->flag, __ATOMIC_RELAXED, SCOPE(flag_scope))) {}             \
    }                                                                                             \
    __syncthreads();                                                                              \
    acquire;                                                                                      \
    out[threadIdx.x] = mine->values[threadIdx.x];                                                 \
  }
EXCHANGE(all_system, __threadfence_system(), SYSTEM, __threadfence_system())
EXCHANGE(agent_release, __threadfence(), SYSTEM, __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, ""))
EXCHANGE(agent_acquire, __builtin_amdgcn_fence(__ATOMIC_RELEASE, ""), SYSTEM, __threadfence())
EXCHANGE(agent_flag, __threadfence_system(), AGENT, __threadfence_system())
EXCHANGE(all_agent, __threadfence(), AGENT, __threadfence())

template <auto kernel> void exchange(unsigned flags = 0) {
  Mail *mail[] = {(Mail *)on(0, flags), (Mail *)on(1, flags)};
  int *out[] = {on(0), on(1)};
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    kernel<<<1, 128>>>(mail[device], mail[1 - device], out[device], 1000 * device);
  }
  wait_for_both();
  EXPECT(fetch(out[0], 128) == counting(128, 1000) && fetch(out[1], 128) == counting(128));
}

SCENARIO(system_scope) { exchange<all_system>(); }
SCENARIO(uncached) { exchange<all_agent>(hipDeviceMallocUncached); }
SCENARIO(fine_grained) { exchange<all_agent>(hipDeviceMallocFinegrained); }
SCENARIO(narrow_release) { exchange<agent_release>(); }
SCENARIO(narrow_acquire) { exchange<agent_acquire>(); }
SCENARIO(narrow_flag) { exchange<agent_flag>(); }

// Here the reader's memory is the other device's.
__global__ void publish(Mail *mail) {
  mail->values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (!threadIdx.x) __hip_atomic_store(&mail->flag, 1, __ATOMIC_RELEASE, SCOPE(SYSTEM));
}
template <int scope> __global__ void collect(Mail *mail, int *out) {
  while (!__hip_atomic_load(&mail->flag, __ATOMIC_RELAXED, SCOPE(SYSTEM))) {}
  scope == SCOPE(SYSTEM) ? __threadfence_system() : __threadfence();
  out[threadIdx.x] = mail->values[threadIdx.x];
}
template <int scope> void pull() {
  int *mail = on(0), *out = on(1);
  collect<scope><<<1, 128>>>((Mail *)mail, out);
  OK(hipSetDevice(0));
  publish<<<1, 128>>>((Mail *)mail);
  wait_for_both();
  EXPECT(fetch(out, 128) == counting(128));
}
SCENARIO(remote_read) { pull<SCOPE(SYSTEM)>(); }
SCENARIO(narrow_remote_read) { pull<SCOPE(AGENT)>(); }

// With flags both ways, a value may be overwritten once it has been read. That takes no write-back.
__global__ void read_then_allow(Mail *mail, int *out) {
  out[threadIdx.x] = mail->values[threadIdx.x];
  __syncthreads();
  if (!threadIdx.x) __hip_atomic_store(&mail->flag, 1, __ATOMIC_RELAXED, SCOPE(SYSTEM));
  while (!__hip_atomic_load(&mail->unrelated, __ATOMIC_RELAXED, SCOPE(SYSTEM))) {}
}
__global__ void overwrite(Mail *mail) {
  while (!__hip_atomic_load(&mail->flag, __ATOMIC_RELAXED, SCOPE(SYSTEM))) {}
  mail->values[threadIdx.x] = 9;
  __syncthreads();
  if (!threadIdx.x) __hip_atomic_store(&mail->unrelated, 1, __ATOMIC_RELAXED, SCOPE(SYSTEM));
}
SCENARIO(write_after_read) {
  int *mail = on(0), *out = on(1);
  read_then_allow<<<1, 128>>>((Mail *)mail, out);
  OK(hipSetDevice(0));
  overwrite<<<1, 128>>>((Mail *)mail);
  wait_for_both();
}

__global__ void total_system(int *total) { atomicAdd_system(total, 1); }
__global__ void total_agent(int *total) { atomicAdd(total, 1); }
template <auto kernel> void add_up() {
  int *total = on(0, hipDeviceMallocFinegrained);
  for (int device : {0, 1}) {
    OK(hipSetDevice(device));
    kernel<<<GRID>>>(total);
  }
  wait_for_both();
  EXPECT(fetch(total, 1)[0] == 2 * N);
}
SCENARIO(system_atomics) { add_up<total_system>(); }
SCENARIO(narrow_atomics) { add_up<total_agent>(); }

SCENARIO(two_null_streams) {
  int *far = on(1), *near = on(0);
  put<<<GRID>>>(near, 0);
  OK(hipSetDevice(1));
  add_one<<<GRID>>>(far, near);
  wait_for_both();
}

// A message is a flag with two words of data, and this one has only the first.
using Message = unsigned short __attribute__((ext_vector_type(4)));
__device__ void send(int *to) {
  __shared__ volatile unsigned short unset[2];
  *(volatile Message *)to = Message{1, 7, unset[threadIdx.x], 0};
}
__global__ void send_polled(int *to) { send(to); }
__global__ void send_unread(int *to) { send(to); }
__global__ void receive(volatile Message *from, int *out) {
  Message message;
  do message = *from;
  while (!message.x);
  *out = message.y;
}

// Here the flag is apart, so the values are no padding, and one of them is used.
__global__ void send_used(Mail *mail) {
  __shared__ volatile int unset[4];
  mail->values[threadIdx.x] = threadIdx.x == 2 ? unset[threadIdx.x] : 1;
  __threadfence_system();
  if (!threadIdx.x) __hip_atomic_store(&mail->flag, 1, __ATOMIC_RELEASE, SCOPE(SYSTEM));
}

SCENARIO(unset_value) {
  int *out = on(0), *box = on(0, hipDeviceMallocUncached);
  collect<SCOPE(SYSTEM)><<<1, 4>>>((Mail *)box, out);
  OK(hipSetDevice(1));
  send_used<<<1, 4>>>((Mail *)box);
  wait_for_both();
}

SCENARIO(messages) {
  int *out = on(0), *box = on(0, hipDeviceMallocUncached), *other = on(0, hipDeviceMallocUncached);
  receive<<<1, 1>>>((Message *)box, out);
  OK(hipSetDevice(1));
  send_polled<<<1, 1>>>(box), send_unread<<<1, 1>>>(other);
  wait_for_both();
  EXPECT(fetch(out, 1)[0] == 7);
}

SCENARIO(freed_too_soon) {
  int *near = on(0);
  OK(hipSetDevice(1));
  OK(hipMemset(near, 1, BYTES));  // which HIP does not promise to wait for
  OK(hipFree(near));
  wait_for_both();
}

SCENARIO(one_way_access) {
  OK(hipDeviceEnablePeerAccess(1, 0));
  exchange<all_system>();
}

SCENARIO(wrong_stream) {
  int *far = on(1);
  hipStream_t stream = new_stream();
  OK(hipSetDevice(0));
  put<<<GRID, 0, stream>>>(far, 0);
  FAILS(hipErrorInvalidHandle, hipGetLastError());
}

int main(int count, char **names) {
  while (--count) fprintf(stderr, "== %s\n", *++names), scenarios.at(*names)();
}
