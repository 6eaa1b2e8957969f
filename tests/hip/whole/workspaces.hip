// A split-K product in small. `partial` stores a whole tile of 64 rows, of which only ROWS were loaded.
#include <hip/hip_runtime.h>
#include <signal.h>

#include <cstdio>
#include <cstdlib>

constexpr int ROWS = 41, TILE = 64;
short *input, *workspace, *second, *out, *pinned, host[TILE];
struct alignas(8) Four { short rows[4]; };

// A finding is reported once for its kernel, so each case has one of its own.
#define PARTIAL(name)                                                                     \
  __global__ void name##_partial(const short *from, short *to) {                          \
    __shared__ Four tile[TILE / 4];                                                       \
    if (threadIdx.x < ROWS) ((short *)tile)[threadIdx.x] = from[threadIdx.x];             \
    __syncthreads();                                                                      \
    if (threadIdx.x < TILE / 4) ((Four *)to)[threadIdx.x] = tile[threadIdx.x];            \
  }
#define CASE(name) \
  PARTIAL(name)    \
  void name(void (*partial)(const short *, short *) = name##_partial)
#define RUN(kernel, ...) kernel<<<1, TILE>>>(__VA_ARGS__)
#define FETCH(from, rows) hipMemcpy(host, from, 2 * (rows), hipMemcpyDeviceToHost)

__global__ void fix_up(const short *from, short *to, int rows) {
  int value = from[threadIdx.x];
  asm volatile("" : "+v"(value)); // so that every lane loads
  if (threadIdx.x < rows) to[threadIdx.x] = value + 1;
}
__global__ void gather(const short *indices, const short *from, short *to) { to[threadIdx.x] = from[indices[threadIdx.x] & 1]; }
__global__ void clear(short *to) { to[threadIdx.x] = 0; }
__global__ void masked_fix_up(const short *from, short *to) { if (threadIdx.x < ROWS) to[threadIdx.x] = from[threadIdx.x]; }
__global__ void suppressed(const short *from, short *to) { to[threadIdx.x] = from[threadIdx.x] + 1; }
__global__ void scale(short *data) { data[threadIdx.x] *= 3; }
__global__ void count(int *data) { if (threadIdx.x < TILE / 2) atomicAdd(data + threadIdx.x, 1); }
__global__ void last(const int *__restrict__ from, short *__restrict__ to) { to[threadIdx.x] = from[TILE / 2 - 1]; }
__global__ void flat(short *from, short *to, bool is_shared) {
  __shared__ short own[TILE];
  short *pointer = is_shared ? own : to;
  asm volatile("" : "+v"(pointer));
  pointer[threadIdx.x] = from[threadIdx.x];
}
__global__ void accumulate(const short *from, short *to) {
  int value = from[threadIdx.x];
  asm volatile("" : "+v"(value));
  if (threadIdx.x < ROWS) to[threadIdx.x] += value;
}
__global__ void trap(const short *from) { if (from[threadIdx.x] != 0x101) __builtin_trap(); }
__device__ short variable[TILE];

// Two kernels that run at once. Each side waits for the other's flag.
__device__ int flags[2];
__device__ void raise_flag(int n) { __threadfence(), __syncthreads(), atomicExch(flags + n, 1); }
__device__ void await_flag(int n) { while (!atomicAdd(flags + n, 0)); __threadfence(); }
__global__ void handed_over_partial(const short *from, short *to) {
  __shared__ short tile[TILE];
  if (threadIdx.x < ROWS) tile[threadIdx.x] = from[threadIdx.x];
  __syncthreads();
  to[threadIdx.x] = tile[TILE - 1 - threadIdx.x];
  raise_flag(0), await_flag(1);
}
__global__ void take_over(const short *from, short *to) { await_flag(0), to[threadIdx.x] = from[threadIdx.x], raise_flag(1); }

CASE(dropped) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS), FETCH(out, ROWS); }
CASE(dropped_later) {
  RUN(partial, input, workspace), RUN(fix_up, workspace, second, TILE), RUN(fix_up, second, out, ROWS), FETCH(out, ROWS);
}
CASE(overwritten) { RUN(partial, input, workspace), RUN(clear, workspace), FETCH(workspace, TILE); }
CASE(filled) { RUN(partial, input, workspace), hipMemset(workspace, 0, 2 * TILE), FETCH(workspace, TILE); }
CASE(masked) { RUN(partial, input, workspace), RUN(masked_fix_up, workspace, out), FETCH(out, ROWS); }
CASE(reused) {
  for (int n = 0; n < 3; n++) RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS), FETCH(out, ROWS);
}
CASE(dropped_by_flat) { RUN(partial, input, workspace), RUN(flat, workspace, second, false), RUN(fix_up, second, out, ROWS); }

CASE(one_row_too_many) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS + 1), FETCH(out, ROWS + 1); }
CASE(left_in_the_result) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS + 1); }
CASE(copied) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS), FETCH(workspace, TILE); }
CASE(an_index) { RUN(partial, input, workspace), RUN(gather, workspace, input, out); }
CASE(to_host_memory) { RUN(partial, input, pinned), RUN(fix_up, pinned, out, ROWS); }
CASE(on_to_host_memory) { RUN(partial, input, workspace), RUN(fix_up, workspace, pinned, TILE); }
CASE(never_read) { RUN(partial, input, workspace); }
// These end by clearing up, so that nothing is reported just because it is left over.
#define CLEAR() RUN(clear, workspace), RUN(clear, second), RUN(clear, out)
#define READ() RUN(partial, input, workspace), RUN(fix_up, workspace, second, ROWS)
CASE(through_suppressed) { READ(), RUN(suppressed, workspace, out), FETCH(out, TILE), CLEAR(); }
CASE(in_place) { READ(), RUN(scale, workspace), FETCH(workspace, TILE), CLEAR(); }
CASE(atomic) { READ(), RUN(count, (int *)workspace), FETCH(workspace, TILE), CLEAR(); }
CASE(scalar) { READ(), RUN(last, (int *)workspace, out), FETCH(out, 1), CLEAR(); }
CASE(through_flat) { READ(), RUN(flat, workspace, out, false), FETCH(out, TILE), CLEAR(); }
CASE(half_overwritten) { READ(), hipMemset(workspace, 0, 2 * TILE - 2), FETCH(workspace, TILE), CLEAR(); }
CASE(copied_in_2d) { READ(), hipMemcpy2D(out, 2, workspace, 32, 2, 4, hipMemcpyDeviceToDevice), CLEAR(); }
CASE(to_a_variable) {
  short *address;
  hipGetSymbolAddress((void **)&address, variable);
  RUN(partial, input, address), RUN(clear, address);
}
CASE(in_a_graph) {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t ready;
  short *own;
  hipStreamCreate(&stream), hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), hipMallocAsync(&own, 2 * TILE, stream);
  partial<<<1, TILE, 0, stream>>>(input, own), fix_up<<<1, TILE, 0, stream>>>(own, out, TILE);
  hipFreeAsync(own, stream), hipStreamEndCapture(stream, &graph), hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0);
  hipGraphLaunch(ready, stream), hipGraphLaunch(ready, stream), FETCH(out, TILE), CLEAR();
}
CASE(aliased) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t handle;
  size_t size = 1 << 21;
  short *both;
  hipMemCreate(&handle, size, &properties, 0), hipMemAddressReserve((void **)&both, 2 * size, 0, nullptr, 0);
  hipMemMap(both, size, 0, handle, 0), hipMemMap(both + size / 2, size, 0, handle, 0), hipMemSetAccess(both, 2 * size, &access, 1);
  RUN(partial, input, both), FETCH(both + size / 2, TILE), RUN(clear, both);
}
hipIpcMemHandle_t ticket; // with which another process could read it unseen
CASE(exported_before) { hipIpcGetMemHandle(&ticket, workspace), READ(), CLEAR(); }
CASE(exported_after) { READ(), hipDeviceSynchronize(), hipIpcGetMemHandle(&ticket, workspace), CLEAR(); }
void handed_over() {
  hipStream_t one, other;
  hipStreamCreate(&one), hipStreamCreate(&other);
  handed_over_partial<<<1, TILE, 0, one>>>(input, workspace), take_over<<<1, TILE, 0, other>>>(workspace, out);
  FETCH(out, TILE), CLEAR();
}
CASE(uncleared_sum) { RUN(partial, input, workspace), RUN(accumulate, workspace, out), FETCH(out, ROWS), CLEAR(); }
CASE(trapped) { READ(), RUN(trap, workspace); }
CASE(killed) { RUN(partial, input, out), trapped(), hipDeviceSynchronize(), raise(SIGKILL); }

#define EACH(name)                                                            \
  for (short **each : {&workspace, &second, &out}) hipMalloc(each, 2 * TILE); \
  name();                                                                     \
  for (short *each : {workspace, second, out}) hipFree(each)

int main() {
  hipMalloc(&input, 2 * ROWS), hipMemset(input, 1, 2 * ROWS), hipHostMalloc(&pinned, 2 * TILE);
  EACH(dropped); EACH(dropped_later); EACH(overwritten); EACH(filled);
  EACH(masked); EACH(reused); EACH(dropped_by_flat);
  EACH(one_row_too_many); EACH(left_in_the_result); EACH(copied); EACH(an_index);
  EACH(to_host_memory); EACH(on_to_host_memory); EACH(never_read);
  EACH(through_suppressed); EACH(in_place); EACH(atomic); EACH(scalar); EACH(through_flat); EACH(half_overwritten);
  EACH(copied_in_2d); EACH(to_a_variable); EACH(in_a_graph); EACH(aliased); EACH(exported_before); EACH(exported_after);
  EACH(handed_over); EACH(uncleared_sum); EACH(killed);
}
