; RUN: --target gfx1100 --pass form-clauses
; The address register is reused, so one of its values needs another.
  v_lshlrev_b32 v1, 2, v0
  global_load_b32 v2, v1, s[0:1]
  global_load_b32 v3, v1, s[2:3]
  v_lshlrev_b32 v1, 3, v0
  global_load_b32 v4, v1, s[0:1]
  global_load_b32 v5, v1, s[2:3]
  global_store_b128 v0, v[2:5], s[4:5]
  s_endpgm
; CHECK: v_lshlrev_b32 v1, 2, v0
; CHECK-NEXT: v_lshlrev_b32_e32 [[SECOND:v[0-9]+]], 3, v0
; CHECK-NEXT: s_clause 0x1
; CHECK-NEXT: global_load_b32 v2, v1, s[0:1]
; CHECK-NEXT: global_load_b32 v4, [[SECOND]], s[0:1]
; CHECK-NEXT: s_clause 0x1
; CHECK-NEXT: global_load_b32 v3, v1, s[2:3]
; CHECK-NEXT: global_load_b32 v5, [[SECOND]], s[2:3]

; RUN: --target gfx1100 --pass form-clauses
; Neither a store nor a load's own address can be passed.
  global_load_b32 v1, v0, s[0:1]
  global_store_b32 v0, v9, s[2:3]
  global_load_b32 v2, v0, s[0:1]
  v_lshlrev_b32 v3, 2, v2
  global_load_b32 v4, v3, s[0:1]
; CHECK-NOT: s_clause
; CHECK: v1
; CHECK-NEXT: global_store
; CHECK-NEXT: v2
; CHECK-NEXT: v_lshlrev
