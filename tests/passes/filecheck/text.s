; RUN: --target gfx942 --pass insert-waits
; Only a macro call that needs a wait inside it is written out.
.set vData, 4
.macro fetch to, scale=2
  ds_read_b32 v[\to], v0
  .if \scale > 1
  v_mul_lo_u32 v[\to], v[\to], \scale
  .endif
.endm
  fetch vData, 1 // as it was
again: fetch vData+1
.if vData == 0
  v_mov_b32 v1, v5
.endif
.rept 2
  ds_read_b32 v9, v0
.endr
last: v_mov_b32 v1, v[vData+5] // mine
; CHECK: .endm
; CHECK-NEXT: fetch vData, 1 // as it was
; CHECK-NEXT: again:
; CHECK-NEXT: ds_read_b32 v5, v0
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: v_mul_lo_u32 v5, v5, 2
; CHECK-NEXT: .rept 2
; CHECK: last:
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: v_mov_b32 v1, v[vData+5] // mine

; RUN: --target gfx942 --pass insert-waits
; A branch that counts words is counted again.
  ds_read_b32 v1, v0
  s_cbranch_scc1 1
  v_mov_b32 v2, v1
  s_endpgm
; CHECK: s_cbranch_scc1 2

; RUN: --target gfx942 --pass insert-waits
; A long branch, as TensileLite writes it, leads to its label.
  ds_read_b32 v1, v0
  ds_read_b32 v2, v0
  s_getpc_b64 s[4:5]
  s_add_i32 s6, far, 4
  s_add_u32 s4, s4, s6
  s_addc_u32 s5, s5, 0
  s_setpc_b64 s[4:5]
  s_endpgm
far:
  v_mov_b32 v3, v1
; CHECK-NOT: s_waitcnt
; CHECK: far:
; CHECK-NEXT: s_waitcnt lgkmcnt(1)

; RUN: --target gfx942 --pass insert-waits --allow-unknown
; Nothing is in flight across an unknown instruction, or a word that is given as data.
  ds_read_b32 v1, v0
  v_frobnicate v7
  v_mov_b32 v2, v7
  global_load_dword v3, v0, s[0:1]
  .long 0xd1ff0000
  .long 0x04060301
  s_endpgm
table:
  .long 0xbf820001
; CHECK: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: v_frobnicate v7
; CHECK-NEXT: s_waitcnt vmcnt(0) lgkmcnt(0)
; CHECK: s_waitcnt vmcnt(0)
; CHECK-NEXT: .long
; CHECK-NEXT: .long
; CHECK: table:
; CHECK-NEXT: .long

; RUN: --target gfx942 --pass insert-waits
; A branch that counts words counts data too, in any form.
  ds_read_b32 v1, v0
  s_branch 6
  .long 0x1234
  .fill 2, 4, 0
  .asciz "a;\377"
  .space 8
  v_mov_b32 v2, v1
  s_endpgm
; CHECK: s_branch 6
; CHECK: .space 8
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: v_mov_b32 v2, v1

; RUN: --target gfx942 --pass insert-waits
; A fill is code where control reaches it. This one is v_mov_b32 v2, v1.
  ds_read_b32 v1, v0
  s_cbranch_scc1 2
  .fill 2, 4, 0x7e040301
  s_endpgm
; CHECK: s_cbranch_scc1 3
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: .fill

; RUN: --target gfx942 --pass insert-waits
; An encoding in a comment, as in text that was pasted from llvm-mc and then edited, means nothing.
.macro copy
  ; encoding: [nothing]
  v_mov_b32 v1, v2 ; encoding: [0x03,0x03,0x02,0x7e]
  /* a comment of
     two lines */
.endm
  ds_read_b32 v2, v0
  copy
; CHECK: ds_read_b32 v2, v0
; CHECK-NEXT: s_waitcnt lgkmcnt(0)
; CHECK-NEXT: copy
