// `in` holds 4,096 floats between -1 and 1, and `keys` as many numbers below 16. Kernels named fine_ have no fault.
#define KERNEL(name) extern "C" __global__ void name(const float *in, const int *keys, float *out, int *bins, int n)
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define WAVE (ITEM / 32)
__device__ float opaque(float value) {
  asm volatile("" : "+v"(value));
  return value;
}
// Each lane fuses its own product into the sum, so the lanes round differently.
__device__ float dot(float one, float other, int from = 16) {
  float sum = fmaf(one, other, __shfl_xor(opaque(one * other), 1));
  for (int d = from; d > 1; d /= 2) sum += __shfl_xor(sum, d);
  return sum;
}
// Nothing but the rounding is left of it.
__device__ float cancelled(const float *in) { return dot(in[ITEM & ~1] * (ITEM & 1 ? -3 : 3), in[(ITEM | 1) ^ 2]); }

KERNEL(scatters_tiny_values) { out[ITEM / 2] = in[ITEM] * 1e-6f; }
KERNEL(scatters_tiny_constants) { out[WAVE] = ITEM * 1e-7f; }
KERNEL(stores_tiny_partial_sums) { out[WAVE] = dot(in[ITEM] * 1e-7f, in[ITEM ^ 8], 8); }
KERNEL(scatters_tiny_values_to_lds) {
  __shared__ float slots[32];
  slots[threadIdx.x / 2] = in[ITEM] * 1e-6f;
  __syncthreads();
  out[ITEM] = slots[threadIdx.x % 32];
}

KERNEL(counts) { bins[16 * blockIdx.x + keys[ITEM]]++; }
KERNEL(counts_one_key) { bins[blockIdx.x + keys[ITEM] / n]--; }
KERNEL(counts_in_64_bits) { ((long *)bins)[16 * blockIdx.x + keys[ITEM]]++; }
KERNEL(adds_equal_weights) { out[16 * blockIdx.x + keys[ITEM]] += ((float *)bins)[ITEM]; }
KERNEL(counts_in_lds) {
  __shared__ unsigned local[64];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < n; i += 64) local[(int)(in[i] * 8 + 8)]++;
  __syncthreads();
  bins[ITEM] = local[threadIdx.x];
}

KERNEL(fine_to_store_a_sum_that_cancels) { out[WAVE] = cancelled(in); }
KERNEL(fine_to_store_a_sum_that_cancels_to_lds) {
  __shared__ float slots[2];
  slots[threadIdx.x / 32] = cancelled(in);
  __syncthreads();
  out[ITEM] = slots[0] + slots[1];
}
KERNEL(fine_to_store_welfords_mean) {
  float mean = in[ITEM & ~16] * (ITEM & 16 ? -3 : 3) + in[ITEM] * 1e-5f;
  for (int d = 1; d < 32; d *= 2) mean += (__shfl_xor(mean, d) - mean) * 0.5f;
  out[WAVE] = mean;
}
KERNEL(fine_to_dump_tiny_values) {
  __shared__ float slots[33];
  slots[min(threadIdx.x, 32u)] = in[ITEM] * 1e-6f;
  __syncthreads();
  out[ITEM] = slots[threadIdx.x % 32];
}
KERNEL(fine_to_repeat_an_update) {
  bins[WAVE]++;
  out[16 * WAVE + keys[WAVE]] += 1;
}
KERNEL(fine_to_repeat_the_last_item) {
  int item = min((int)threadIdx.x, 9);
  bins[16 * item + keys[item]]++;
}
KERNEL(fine_to_store_a_sum_of_ids_that_cancels) {
  out[WAVE] = dot((1.1f + (ITEM & ~1) * 0.37f) * (ITEM & 1 ? -3 : 3), 0.7f + (ITEM | 1) * 0.013f);
}
KERNEL(fine_to_count_in_a_slot_that_nothing_reads) {
  __shared__ unsigned local[129];
  local[threadIdx.x] = local[threadIdx.x + 64] = local[128] = 0;
  __syncthreads();
  local[min(64 * keys[ITEM] + (int)threadIdx.x, 128)]++;
  __syncthreads();
  bins[ITEM] = local[threadIdx.x] + local[threadIdx.x + 64];
}
KERNEL(fine_to_gather_and_then_scatter) {
  int *at = bins + keys[ITEM], old = *at;
  __syncthreads();
  *at = old + 1;
}
KERNEL(fine_to_repeat_the_step_of_a_segment) { out[keys[ITEM]] += in[keys[ITEM]]; }
KERNEL(fine_to_mark) {
  bins[16 * blockIdx.x + keys[ITEM]] |= 4;
  if (!out[16 * blockIdx.x + keys[ITEM]]) out[16 * blockIdx.x + keys[ITEM]] = 1;
}
KERNEL(fine_to_add_the_count_of_peers) {
  int key = keys[ITEM];
  unsigned long peers = __ballot(1);
  for (int bit = 1; bit < 16; bit *= 2) peers &= __ballot(key & bit) ^ (key & bit ? 0 : ~0ul);
  bins[ITEM / warpSize * 16 + key] += __popcll(peers);
}
