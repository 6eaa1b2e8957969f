// Kernels for test_headers.py.
kernel void indices(global uint8 *out) {
  out[get_global_linear_id()] = (uint8)(get_global_id(2), get_global_id(1), get_global_id(0), get_local_id(1),
                                        get_group_id(0), get_num_groups(1), get_global_size(2), get_local_size(3));
}

kernel void reverse(global int *data, global int *totals, global atomic_uint *count) {
  local int staged[128], largest;
  size_t i = get_local_id(0);
  staged[i] = data[i];
  if (i == 0) largest = INT_MIN;
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = staged[127 - i];
  atomic_max(&largest, staged[i]);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  atomic_add(totals, largest);
  if (atomic_cmpxchg(totals + 1, 0, 9) == 0) atomic_inc(totals + 2);
  atomic_fetch_add(count, 1);
  atomic_fetch_add_explicit(count, 2, memory_order_relaxed, memory_scope_work_group);
}

kernel void floats(global const float *in, global float *out, global half *halves) {
  size_t i = get_global_id(0);
  float4 v = vload4(i, in);
  out += 20 * i;
  vstore4(exp(v / 100), 0, out);
  vstore4(clamp(v, -1.0f, 50.0f), 1, out);
  vstore4(select(v, (float4)7, v < 0), 2, out);
  vstore4(fmax(v, 2.0f) + mix(v, 2 * v, 0.5f), 3, out);
  vstore4((float4)(length(v), dot(v.xy, v.xy), step(0.0f, v.x), isnan(v).x + signbit(v.y)), 4, out);
  vstore_half4(v, i, halves);
}

kernel void integers(global const float4 *in, global int4 *out) {
  float4 v = in[get_global_id(0)];
  int4 whole = convert_int4(v);
  out += 8 * get_global_id(0);
  out[0] = whole;
  out[1] = convert_int4_rte(v);
  out[2] = convert_int4(convert_uchar4_sat(v));
  out[3] = convert_int4(convert_char4_sat(whole));
  out[4] = convert_int4_sat(v * 0x1p24f);
  out[5] = as_int4(v);
  out[6] = as_int4(abs(whole)) + popcount(whole);
  out[7] = hadd(whole, (int4)INT_MAX);
}
