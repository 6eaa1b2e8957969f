; RUN: --target gfx942 -O2
; No rule explains this nop, so it stays, and so does the dead move that adds to its distance.
  v_add_u32 v1, v0, v0
  v_mov_b32 v7, 0
  s_nop 2
  v_add_u32 v2, v1, v1
  global_store_dword v0, v2, s[0:1]
  s_endpgm
; CHECK: v_add_u32 v1
; CHECK-NEXT: v_mov_b32 v7
; CHECK-NEXT: s_nop 2
; CHECK-NEXT: v_add_u32 v2

; RUN: --target gfx942 -O2
; A rule explains all of this one, so other work can take its place.
  v_exp_f32 v1, v0
  s_nop 0
  v_add_f32 v2, v1, v1
  v_add_f32 v3, v0, v0
  global_store_dwordx2 v0, v[2:3], s[0:1]
  s_endpgm
; CHECK-NOT: s_nop
; CHECK: s_endpgm

; RUN: --target gfx942 -O1
; The rule asks for one wait state, and the author for four. The wait gives one more.
  global_load_dword v4, v0, s[0:1]
  v_exp_f32 v1, v0
  s_waitcnt vmcnt(0)
  s_nop 3
  v_add_f32 v2, v1, v1
  s_endpgm
; CHECK: v_exp_f32
; CHECK-NEXT: s_waitcnt vmcnt(0)
; CHECK-NEXT: s_nop 3

; RUN: --target gfx950 --pass schedule
; A single pass keeps it too, and across a branch.
  v_add_u32 v1, v0, v0
  s_cbranch_scc1 later
  s_endpgm
later:
  s_nop 1
  v_add_u32 v2, v1, v1
  global_load_dword v3, v0, s[0:1]
  s_endpgm
; CHECK: later:
; CHECK-NEXT: s_nop 1
; CHECK-NEXT: v_add_u32 v2

; RUN: --target gfx1100 -O2
; An ALU wait that no rule asks for. Nothing crosses it.
  v_add_nc_u32 v1, v0, v0
  s_waitcnt_depctr depctr_vm_vsrc(0)
  global_load_b32 v3, v0, s[0:1]
  global_store_b32 v1, v3, s[0:1]
  s_endpgm
; CHECK: v_add_nc_u32
; CHECK-NEXT: depctr_vm_vsrc(0)
; CHECK-NEXT: global_load_b32

; RUN: --target gfx1250 -O1
; As LLVM waits before a volatile access, and before it reads STATUS.
  global_load_b32 v1, v0, s[0:1]
  s_wait_xcnt 0
  global_store_b32 v0, v2, s[2:3] scope:SCOPE_SYS
  s_wait_alu 0
  s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATUS)
  v_nop
  s_endpgm
; CHECK: s_wait_xcnt 0
; CHECK: s_wait_alu 0
; CHECK: v_nop
