__global__ void store(char *data, long offset) {
  if (blockIdx.y == 2 && threadIdx.x == 69) *(volatile int *)(data + offset) = -1;
}
__global__ void load(const char *data, long offset, int *out) {
  out[threadIdx.x] = *(const int *)(data + offset + 4 * threadIdx.x);
}
__global__ void add(char *data, long offset) { atomicAdd((int *)(data + offset), 1); }
__global__ void fill(char *data) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void check(int allowed) { assert(threadIdx.x < allowed); }
__global__ void endless(volatile int *flag) {
  while (!*flag) {}
}
__attribute__((noinline)) __device__ void descend(volatile int *above) {
  volatile int here = *above + 1;
  descend(&here);
  *above = here;
}
__global__ void overflow(int *start) { descend(start); }
__global__ void call(void (*function)()) { function(); }
__constant__ const int constants[2] = {1, 2};
__global__ void store_to_constant() { ((volatile int *)constants)[threadIdx.x] = 0; }
__global__ void use_lds(int *out) {
  extern __shared__ volatile int dynamic[];
  dynamic[threadIdx.x] = 1;
}
__global__ __launch_bounds__(128) void bounded() {}
