// Kernels for gfx1250's clusters, named barriers and VGPR banks.

extern "C" __global__ void places(unsigned *out) {
  unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  unsigned facts[] = {
      __builtin_amdgcn_cluster_id_x(),           __builtin_amdgcn_cluster_id_y(),
      __builtin_amdgcn_cluster_id_z(),           __builtin_amdgcn_cluster_workgroup_id_x(),
      __builtin_amdgcn_cluster_workgroup_id_y(), __builtin_amdgcn_cluster_workgroup_id_z(),
      __builtin_amdgcn_cluster_workgroup_flat_id(), __builtin_amdgcn_cluster_workgroup_max_flat_id()};
  for (int i = 0; i < 8; i++) out[group * 8 + i] = facts[i];
}

__device__ void meet_cluster() {
  __syncthreads();
  if (threadIdx.x == 0) __builtin_amdgcn_s_barrier_signal(-3);
  __builtin_amdgcn_s_barrier_wait(-3);
}

// Values go round the first `ring` workgroups of a cluster, one step a round. The others leave at once.
extern "C" __global__ void rotate(volatile int *values, int ring, int rounds) {
  __shared__ volatile int held[64];
  int member = __builtin_amdgcn_cluster_workgroup_id_x(), first = blockIdx.x - member;
  if (member >= ring) return;
  for (int round = 0; round < rounds; round++) {
    held[threadIdx.x] = values[(first + (member + 1) % ring) * 64 + threadIdx.x];
    meet_cluster();
    values[blockIdx.x * 64 + threadIdx.x] = held[threadIdx.x];
    meet_cluster();
  }
}

extern "C" __global__ void wait_for_nobody() { __builtin_amdgcn_s_barrier_wait(-3); }

// Each pair of waves swaps values at a barrier of its own, and the pairs do so a different number of times.
extern "C" __global__ void pairs(int *values, int *facts) {
  __shared__ __amdgpu_named_workgroup_barrier_t first, second;
  __shared__ volatile int held[128];
  int wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 32), value = values[threadIdx.x];
  auto *barrier = wave < 2 ? &first : &second;
  if (wave % 2 == 0) __builtin_amdgcn_s_barrier_init(barrier, 2);
  __syncthreads();
  __builtin_amdgcn_s_barrier_join(barrier);
  facts[wave] = __builtin_amdgcn_s_get_named_barrier_state(barrier);
  __syncthreads();
  for (int round = 0; round < (wave < 2 ? 3 : 4); round++) {
    held[threadIdx.x] = value;
    __builtin_amdgcn_s_barrier_signal_var(barrier, 2);
    __builtin_amdgcn_s_barrier_wait(1);
    value = held[threadIdx.x ^ 32] + 1;
    __builtin_amdgcn_s_barrier_signal_var(barrier, 2);
    __builtin_amdgcn_s_barrier_wait(1);
  }
  // The first of the pair arrives once more, and is let through when the other leaves.
  if (wave % 2 == 0) {
    __builtin_amdgcn_s_barrier_signal_var(barrier, 0);
    __builtin_amdgcn_s_barrier_wait(1);
  }
  __builtin_amdgcn_s_wakeup_barrier(barrier);
  __builtin_amdgcn_s_barrier_leave(0);
  values[threadIdx.x] = value;
}

extern "C" __global__ __launch_bounds__(32) void many_registers(float *rows, int rounds) {
  float live[600];
#pragma unroll
  for (int i = 0; i < 600; i++) live[i] = rows[i * 32 + threadIdx.x];
  for (int round = 0; round < rounds; round++) {
#pragma unroll
    for (int i = 0; i < 600; i++) live[i] = live[(i + 263) % 600] - live[i];
  }
#pragma unroll
  for (int i = 0; i < 600; i++) rows[i * 32 + threadIdx.x] = live[i];
}
