; RUN: --target gfx1100 --pass strip-waits
  global_load_b32 v1, v0, s[0:1]
  s_load_b32 s4, s[0:1], 0
  s_waitcnt vmcnt(0) lgkmcnt(0)
  v_add_nc_u32 v1, s4, v1
  ds_store_b32 v0, v1
  s_waitcnt lgkmcnt(0)
  s_barrier
  s_endpgm
; CHECK-NOT: s_waitcnt
; CHECK: s_endpgm

; RUN: --target gfx1100 --pass strip-waits
; Nothing but the wait shows that the second store is a flag for the first.
  global_store_b32 v0, v1, s[0:1]
  s_waitcnt_vscnt null, 0
  global_load_b32 v3, v0, s[4:5]
  global_store_b32 v0, v2, s[2:3]
  s_endpgm
; CHECK: s_waitcnt_vscnt null, 0

; RUN: --target gfx1100 --pass strip-waits
; No register explains the first wait, so the store after it may say that the data have been read.
  global_load_b32 v1, v0, s[0:1]
  s_waitcnt vmcnt(0)
  global_store_b32 v0, v2, s[2:3]
  global_load_b32 v3, v0, s[4:5]
  s_waitcnt vmcnt(0)
  v_add_f32 v3, v1, v3
  global_store_b32 v0, v3, s[4:5]
  s_endpgm
; CHECK: global_load_b32 v1
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CHECK: global_load_b32 v3
; CHECK-NEXT: v_add_f32

; RUN: --target gfx90a --pass strip-waits
; An acquire keeps its own counter only.
  s_load_dword s4, s[0:1], 0
  global_load_dword v1, v0, s[0:1] glc
  s_waitcnt vmcnt(0) lgkmcnt(0)
  global_load_dword v2, v0, s[2:3]
  s_endpgm
; CHECK: s_waitcnt vmcnt(0){{$}}

; RUN: --target gfx1250 --pass strip-waits
; With tokens a wait can be made again, and without them only its author knows what it is for.
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_wait_tensorcnt 0
  ds_load_b32 v1, v0 ; tokens: 0
  global_load_async_to_lds_b32 v1, v0, s[0:1]
  s_wait_asynccnt 0
  ds_load_b32 v1, v0
; CHECK-NOT: s_wait_tensorcnt
; CHECK: s_wait_asynccnt 0

; RUN: --target gfx1100 --pass strip-waits=all strip-nops strip-delay-alu
  global_store_b32 v0, v1, s[0:1]
  s_waitcnt_vscnt null, 0
  s_nop 3
  s_waitcnt_depctr 0xfff
  s_delay_alu instid0(VALU_DEP_1)
  global_store_b32 v0, v2, s[2:3]
  s_nop 0
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
; CHECK: v1
; CHECK-NEXT: v2
; CHECK-NEXT: s_nop 0

; RUN: --target gfx1100 -O2
; The store may be a flag for the load, whose only use before it is a move that goes.
  global_load_b32 v1, v0, s[0:1]
  s_waitcnt vmcnt(0)
  v_mov_b32 v3, v1
  global_store_b32 v0, v2, s[2:3]
  v_mul_f32 v3, v3, v3
  global_store_b32 v0, v3, s[4:5]
  s_endpgm
; CHECK: s_waitcnt vmcnt(0)
; CHECK: global_store_b32 v0, v2

; RUN: --target gfx1100 --pass strip-waits
; Only one of the first wait's loads is used before the flag. The last two stores are of data, and so are no flags.
  global_load_b32 v3, v0, s[6:7]
  global_load_b32 v1, v0, s[0:1]
  s_waitcnt vmcnt(0)
  v_add_f32 v3, v3, v3
  global_store_b32 v0, v2, s[2:3]
  global_load_b32 v4, v0, s[6:7]
  global_load_b32 v5, v0, s[0:1]
  s_waitcnt vmcnt(0)
  v_add_f32 v6, v4, v1
  global_store_b32 v0, v6, s[4:5]
  global_store_b32 v0, v5, s[8:9]
  s_endpgm
; CHECK: global_load_b32 v1
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CHECK: global_load_b32 v5
; CHECK-NEXT: v_add_f32
