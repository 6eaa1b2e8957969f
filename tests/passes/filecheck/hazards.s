; RUN: --target gfx942 --pass insert-hazard-nops
; The manual asks for five wait states, and the branch is one.
  v_readfirstlane_b32 s0, v1
  s_cbranch_scc1 use
  s_endpgm
use:
  global_load_dword v2, v0, s[0:1]
; CHECK: use:
; CHECK-NEXT: s_nop 3
; CHECK-NEXT: global_load

; RUN: --target gfx1100 --pass insert-hazard-nops
  v_exp_f32 v1, v0
  v_add_f32 v2, v1, v1
; CHECK: v_exp
; CHECK-NEXT: s_waitcnt_depctr depctr_va_vdst(0)

; RUN: --target gfx1201 --pass insert-hazard-nops
; What goes between s_getpc and its offsets is added to them.
  v_mov_b32 v0, s0
  s_getpc_b64 s[0:1]
  s_add_co_u32 s0, s0, table@rel32@lo+4
  s_add_co_ci_u32 s1, s1, table@rel32@hi+12
; CHECK: s_getpc_b64
; CHECK-NEXT: s_wait_alu depctr_sa_sdst(0)
; CHECK-NEXT: table@rel32@lo+8
; CHECK-NEXT: table@rel32@hi+16

; RUN: --target gfx1201 --pass insert-delay-alu
  v_mul_f32 v1, v0, v0
  v_mul_f32 v2, v0, v0
  v_add_f32 v3, v1, v0
  v_exp_f32 v4, v3
  v_add_f32 v5, v4, v0
; CHECK: v2
; CHECK-NEXT: s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)
; CHECK-NEXT: v3
; CHECK-NEXT: v_exp
; CHECK-NEXT: s_delay_alu instid0(TRANS32_DEP_1)

; RUN: --target gfx1250 --pass insert-vgpr-msb
; One setting serves for as long as it can, and a block ends in the first banks.
.set sum, 512
  v_mov_b32 v[sum+1], v256
  v_add_f32 v514, v257, v770
  ds_store_b64 v1, v[300:301]
  s_cbranch_scc1 0
  v_mov_b32 v0, v1
; CHECK: s_set_vgpr_msb 0x8d
; CHECK-NEXT: v_mov_b32 v[sum+1-512], v0 /*v256*/
; CHECK-NEXT: v_add_f32 v2 /*v514*/, v1 /*v257*/, v2 /*v770*/
; CHECK-NEXT: s_set_vgpr_msb 0x8d04
; CHECK-NEXT: ds_store_b64 v1, v[44:45] /*v[300:301]*/
; CHECK-NEXT: s_set_vgpr_msb 0x400
; CHECK-NEXT: s_cbranch_scc1 0
; CHECK-NEXT: v_mov_b32 v0, v1

; RUN: --target gfx1250 -O2
; LLVM hides a setting in the spare bits of a write to MODE.
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1001
  v_mov_b32 v44, v0
; CHECK: s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x1{{$}}
; CHECK-NEXT: s_nop 0
; CHECK-NEXT: s_set_vgpr_msb 0x40
; CHECK-NEXT: v_mov_b32 v44, v0

; RUN: --target gfx1201 --pass strip-nops insert-hazard-nops
; A caller's vector instructions may have read any SGPR, and it knows nothing of what a function leaves pending.
.type f,@function
f:
  s_mov_b32 s4, 2
  s_wait_alu 0xfffe
  v_mov_b32 v0, s4
  s_mov_b32 s5, 3
  s_wait_alu 0xfffe
  s_setpc_b64 s[30:31]
; CHECK: s_mov_b32 s4
; CHECK-NEXT: s_wait_alu depctr_sa_sdst(0)
; CHECK: s_mov_b32 s5
; CHECK-NEXT: s_wait_alu depctr_sa_sdst(0)
; CHECK-NEXT: s_setpc

; RUN: --target gfx1100 --pass insert-hazard-nops
; A hazard follows a call into a function of the same text.
  v_exp_f32 v0, v0
  s_call_b64 s[30:31], f
  s_endpgm
f:
  v_mov_b32 v1, v0
  s_setpc_b64 s[30:31]
; CHECK: f:
; CHECK-NEXT: s_waitcnt_depctr depctr_va_vdst(0)

; RUN: --target gfx1250 --pass raise-vgpr-msb insert-waits
; v1 and v257 are different registers.
  s_set_vgpr_msb 0x40
  ds_load_b32 v1, v0
  s_set_vgpr_msb 0x4000
  v_mov_b32 v2, v1
  s_set_vgpr_msb 1
  v_mov_b32 v2, v1
; CHECK: ds_load_b32 v257, v0
; CHECK-NEXT: v_mov_b32 v2, v1
; CHECK-NEXT: s_wait_dscnt 0x0
; CHECK-NEXT: v_mov_b32_e32 v2, v257

; RUN: --target gfx942 --pass insert-hazard-nops
; M0 may make the MFMA's result the register that is read, and DPP's source the one that is written.
  v_mfma_f32_16x16x16_f16 v[4:7], v[10:11], v[10:11], v[4:7]
  s_set_gpr_idx_on s4, gpr_idx(SRC0,DST)
  v_mov_b32 v1, v2
  s_set_gpr_idx_off
  v_mov_b32_dpp v8, v9 row_shr:1
; CHECK: s_set_gpr_idx_on
; CHECK-NEXT: s_nop 5
; CHECK: s_set_gpr_idx_off
; CHECK-NEXT: s_nop 0

; RUN: --target gfx1100 --pass insert-hazard-nops
  v_exp_f32 v5, v9
  v_movrels_b32 v1, v2
; CHECK: s_waitcnt_depctr
; CHECK-NEXT: v_movrels_b32
