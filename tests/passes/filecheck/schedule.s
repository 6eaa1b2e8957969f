; RUN: --target gfx942 --pass schedule
  ds_read_b64 v[10:11], v0
  ds_read_b64 v[12:13], v0 offset:8
  ds_read_b64 v[14:15], v0 offset:16
  global_load_dword v16, v0, s[0:1]
  v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[4:5], a[0:15]
  v_mfma_f32_32x32x8_f16 a[16:31], v[2:3], v[6:7], a[16:31]
  v_mfma_f32_32x32x8_f16 a[32:47], v[8:9], v[4:5], a[32:47]
  v_mfma_f32_32x32x8_f16 a[48:63], v[8:9], v[6:7], a[48:63]
; CHECK: ds_read
; CHECK-NEXT: v_mfma
; CHECK-NEXT: ds_read
; CHECK-NEXT: v_mfma
; CHECK-NEXT: {{ds_read|global_load}}
; CHECK-NEXT: v_mfma
; CHECK-NEXT: {{ds_read|global_load}}
; CHECK-NEXT: v_mfma

; RUN: --target gfx1201 --pass schedule
; Loads go first, with their comments, and the waits are made again.
  global_load_b32 v1, v0, s[0:1]
  s_wait_loadcnt 0
  v_add_f32 v3, v1, v3
  // the second
  global_load_b32 v2, v0, s[2:3]
  s_wait_loadcnt 0
  v_add_f32 v3, v2, v3
; CHECK: global_load_b32 v1
; CHECK-NEXT: // the second
; CHECK-NEXT: global_load_b32 v2
; CHECK-NEXT: s_wait_loadcnt 0x1
; CHECK-NEXT: v_add_f32 v3, v1
; CHECK-NEXT: s_wait_loadcnt 0x0

; RUN: --target gfx1201 --pass schedule --allow-unknown
; A load passes no store, barrier, directive or unknown instruction.
  v_exp_f32 v4, v4
  global_store_b32 v0, v4, s[0:1]
  global_load_b32 v1, v0, s[2:3]
  v_exp_f32 v5, v1
  v_exp_f32 v5, v5
  v_frobnicate v7
  ds_load_b32 v2, v0
  v_exp_f32 v5, v2
  v_exp_f32 v5, v5
.set later, 1
  ds_load_b32 v3, v0
  v_exp_f32 v6, v3
  ds_store_b32 v0, v6 ; tokens: 0
  s_barrier_signal -1
  s_barrier_wait -1
  global_load_b32 v8, v0, s[2:3]
  v_exp_f32 v8, v8
; CHECK: global_store
; CHECK: global_load_b32 v1
; CHECK: v_exp_f32 v5, v5
; CHECK-NEXT: v_frobnicate v7
; CHECK-NEXT: ds_load_b32 v2
; CHECK: .set
; CHECK-NEXT: ds_load_b32 v3
; CHECK: s_barrier_wait
; CHECK-NEXT: global_load_b32 v8

; RUN: --target gfx1100 -O2
; The first store may be a flag which says that the data have been read, so it does not hide the load's latency.
  global_load_b32 v1, v0, s[0:1]
  s_waitcnt vmcnt(0)
  v_add_f32 v3, v1, v3
  v_mov_b32 v2, 1
  global_store_b32 v0, v2, s[2:3]
  global_load_b32 v4, v0, s[6:7]
  s_waitcnt vmcnt(0)
  v_mul_f32 v3, v3, v4
  global_store_b32 v0, v3, s[4:5]
  s_endpgm
; CHECK: global_load_b32 v1
; CHECK: s_waitcnt vmcnt(0)
; CHECK: global_store_b32 v0, v2
; CHECK: global_load_b32 v4
