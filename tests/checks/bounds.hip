#define KERNEL extern "C" __global__ void
#define BUFFER(base, size) __builtin_amdgcn_make_buffer_rsrc(base, 0, size, FLAGS)
#if __GFX9__
#define FLAGS 0x27000
#else
#define FLAGS 0x31027000
#endif

KERNEL load_at(int *x, int *out, unsigned *offsets, unsigned size, unsigned shared) {
  out[threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b32(BUFFER(x, size), offsets[threadIdx.x], shared, 0);
}

KERNEL store_at(int *x, int *out, unsigned *offsets, unsigned size, unsigned shared) {
  __builtin_amdgcn_raw_buffer_store_b32(threadIdx.x, BUFFER(x, size), offsets[threadIdx.x], shared, 0);
}

KERNEL scatter(short *x, short *other, int *indices) { x[indices[threadIdx.x]] = 1 + threadIdx.x; }

KERNEL add_to_low_halves(unsigned short *x, int step) { atomicAdd((unsigned *)(x + step * threadIdx.x), 1); }

// `first` is aligned so that it comes before `second`. With a `reach` of 0, each kernel is correct.
#define ARRAYS \
  __shared__ __attribute__((aligned(64))) int first[32]; \
  __shared__ int second[32]; \
  int t = threadIdx.x

KERNEL stores_past_the_end(int *out, int reach) {
  ARRAYS;
  first[t] = t, second[t] = -t;
  __syncthreads();
  if (t == 0) first[31 + reach] = 7;
  __syncthreads();
  out[t] += first[t ^ 1] * second[t ^ 2];
}

KERNEL stores_before_the_start(int *out, int reach) {
  ARRAYS;
  first[t] = t, second[t] = -t;
  __syncthreads();
  second[t - reach] = 7;
  __syncthreads();
  out[t] += first[t ^ 1] * second[t ^ 2];
}

KERNEL loads_past_the_end(int *out, int reach) {
  ARRAYS;
  first[t] = t, second[t] = -t;
  __syncthreads();
  out[t] = first[t + reach];
  __syncthreads();
  out[t] += first[t ^ 1] * second[t ^ 2];
}

KERNEL adds_past_the_end(int *out, int reach) {
  ARRAYS;
  first[t] = t, second[t] = -t;
  __syncthreads();
  atomicAdd(&second[t], t);
  atomicAdd(&first[t + reach], t);
  __syncthreads();
  out[t] += first[t ^ 1] * second[t ^ 2];
}

KERNEL stores_into_dynamic_lds(int *out, int reach) {
  __shared__ int first[32];
  extern __shared__ int second[];
  int t = threadIdx.x;
  first[t] = second[t] = t;
  __syncthreads();
  first[t + reach] = 7;
  __syncthreads();
  out[t] += first[t ^ 1] * second[t ^ 2];
}

__device__ void twice(int *p, int i) { p[i] *= 2; }

KERNEL shares_accesses(int *out, int reach) {
  struct Mixed { char c; double d; };
  __shared__ Mixed mixed[3];
  __shared__ short a, b, c;
  ARRAYS;
  first[t] = t, second[t] = -t;
  __syncthreads();
  twice(first, t);
  twice(second, t);
  (t & reach ? first : second)[t] += 1;
  if (t < 3) mixed[t] = {char(t), 1.0 * t};
  if (t == 0) a = reach, b = reach + 1, c = out[0];
  __syncthreads();
  out[t] = first[t] + second[t] + a + b + c + mixed[t % 3].c + mixed[2 - t % 3].d;
}
