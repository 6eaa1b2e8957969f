; RUN: --target gfx1100 --pass dead-code
  v_mov_b32 v1, 1
  s_mov_b32 s5, 0
loop:
  v_add_nc_u32 v9, 1, v9
  s_add_u32 s6, s6, 1
  v_mov_b32 v1, 2
  s_cmp_eq_u32 s4, 0
  s_cbranch_scc1 loop
  global_store_b32 v0, v1, s[0:1]
  s_endpgm
; CHECK-NOT: mov
; CHECK: loop:
; CHECK-NEXT: v_mov_b32 v1, 2
; CHECK-NEXT: s_cmp

; RUN: --target gfx1100 --pass dead-code
; The lanes outside EXEC keep the first value, DPP reads them, and a fragment's results may all be used.
  v_mov_b32 v1, 1
  v_mov_b32 v2, 1
  s_mov_b32 exec_lo, s4
  v_mov_b32 v1, 2
  v_mov_b32 v2, 2
  v_mov_b32 v3, v2 row_shr:1
  v_mov_b32 v4, 1
  v_mov_b32 v4, 2
; CHECK: v1, 1
; CHECK-NEXT: v2, 1
; CHECK: row_shr
; CHECK-NEXT: v4, 2

; RUN: --target gfx1100 --pass propagate-moves
  v_mov_b32 v1, v2
  s_mov_b64 s[4:5], s[6:7]
  v_mov_b32 v3, v1
  v_mov_b32 v7, v7
  v_fma_f32 v3, v3, -v1, v10 ; the sum
  global_store_b32 v0, v3, s[4:5]
  s_endpgm
; CHECK-NOT: mov
; CHECK: v_fma_f32 v3, v2, -v2, v10 ; the sum
; CHECK-NEXT: global_store_b32 v0, v3, s[6:7]

; RUN: --target gfx1100 --pass propagate-moves
; A copy is no use once its source or EXEC has changed.
  v_mov_b32 v1, v2
  v_mov_b32 v3, v4
  s_mov_b32 s0, 7
  v_add_f32 v2, v2, v2
  v_add_f32 v5, v1, v2
  s_mov_b32 s0, 7
  s_mov_b32 exec_lo, -1
  v_add_f32 v5, v3, v5
; CHECK: v_add_f32 v5, v1, v2
; CHECK-NEXT: exec_lo
; CHECK-NEXT: v_add_f32 v5, v3, v5

; RUN: --target gfx1250 --pass merge-barriers
  s_barrier_signal -1 ; tokens: 0
  s_barrier_wait -1 ; tokens: 0
  v_mov_b32 v1, 0
  s_barrier_signal -1 ; tokens: 1
  s_barrier_wait -1 ; tokens: 1
  ds_load_b32 v1, v0
  s_barrier_signal -1
  s_barrier_wait -1
; CHECK-NOT: s_barrier
; CHECK: v_mov
; CHECK-NEXT: s_barrier_signal -1 ; tokens: 0,1
; CHECK-NEXT: s_barrier_wait -1 ; tokens: 0,1
; CHECK-NEXT: ds_load
; CHECK-NEXT: s_barrier_signal

; RUN: --target gfx942 --pass merge-barriers
; Half of the waves run a barrier ahead of the others.
  v_readfirstlane_b32 s4, v0
  s_cmp_lt_u32 s4, 256
  s_cbranch_scc1 staggered
  s_barrier
staggered:
  s_barrier
  s_barrier
; CHECK: staggered:
; CHECK-NEXT: s_barrier
; CHECK-NEXT: s_barrier
; CHECK: remark: {{.*}} no barriers were merged

; RUN: --target gfx1250 --pass dump-tokens
.set size, 4
loop:
  // fill the next buffer
  s_mov_b32 s1, size
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  v_mov_b32 v0, 0
  ds_load_b32 v1, v0
  s_cbranch_scc1 loop
; CHECK-NOT: .set
; CHECK: loop:
; CHECK-NEXT: // fill
; CHECK-NEXT: tensor_load
; CHECK-NEXT: ds_load
; CHECK-NEXT: s_cbranch
