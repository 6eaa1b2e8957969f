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

CASE(dropped) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS), FETCH(out, ROWS); }
CASE(dropped_later) {
  RUN(partial, input, workspace), RUN(fix_up, workspace, second, TILE), RUN(fix_up, second, out, ROWS), FETCH(out, ROWS);
}
CASE(overwritten) { RUN(partial, input, workspace), RUN(clear, workspace), FETCH(workspace, TILE); }
CASE(filled) { RUN(partial, input, workspace), hipMemset(workspace, 0, 2 * TILE), FETCH(workspace, TILE); }

CASE(one_row_too_many) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS + 1), FETCH(out, ROWS + 1); }
CASE(left_in_the_result) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS + 1); }
CASE(copied) { RUN(partial, input, workspace), RUN(fix_up, workspace, out, ROWS), FETCH(workspace, TILE); }
CASE(an_index) { RUN(partial, input, workspace), RUN(gather, workspace, input, out); }
CASE(to_host_memory) { RUN(partial, input, pinned), RUN(fix_up, pinned, out, ROWS); }
CASE(on_to_host_memory) { RUN(partial, input, workspace), RUN(fix_up, workspace, pinned, TILE); }
CASE(never_read) { RUN(partial, input, workspace); }
CASE(killed) { RUN(partial, input, workspace), hipDeviceSynchronize(), raise(SIGKILL); }

#define EACH(name)                                                            \
  for (short **each : {&workspace, &second, &out}) hipMalloc(each, 2 * TILE); \
  name();                                                                     \
  for (short *each : {workspace, second, out}) hipFree(each)

int main() {
  hipMalloc(&input, 2 * ROWS), hipMemset(input, 1, 2 * ROWS), hipHostMalloc(&pinned, 2 * TILE);
  EACH(dropped); EACH(dropped_later); EACH(overwritten); EACH(filled);
  EACH(one_row_too_many); EACH(left_in_the_result); EACH(copied); EACH(an_index);
  EACH(to_host_memory); EACH(on_to_host_memory); EACH(never_read); EACH(killed);
}
