; RUN: --target gfx1250 --waves 2 --pass tdm-load-wave-sync

; Each case checks every line of its output, so a barrier anywhere else fails it.

; 1. Flat
case1_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case1_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 2. Barrier already in the gap
case2_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_barrier_signal -1
  s_barrier_wait -1
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case2_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wait-group barrier [0]{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 3. Across a block edge
case3_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
case3_l:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case3_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case3_l:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 4. Across the back edge
case4_e:
case4_l:
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_branch case4_l
; CHECK-LABEL: case4_e:
; CHECK-NEXT: case4_l:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch

; 5. Preheader and back edge
case5_p:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case5_h:
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_branch case5_h
; CHECK-LABEL: case5_p:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case5_h:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch

; 6. Barrier above the urgent load
case6_e:
  s_barrier_signal -1
  s_barrier_wait -1
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case6_e:
; CHECK-NEXT: s_barrier_signal -1{{$}}
; CHECK-NEXT: s_barrier_wait -1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 7. Two waits, one site
case7_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_cbranch_scc1 case7_b
case7_a:
  s_wait_tensorcnt 0 ; tokens: 0
  s_branch case7_j
case7_b:
  s_wait_tensorcnt 0 ; tokens: 0
case7_j:
  s_endpgm
; CHECK-LABEL: case7_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case7_a:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_branch
; CHECK-NEXT: case7_b:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: case7_j:
; CHECK-NEXT: s_endpgm

; 8. Two splits in one block
case8_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  s_wait_tensorcnt 0 ; tokens: 1
  s_endpgm
; CHECK-LABEL: case8_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 9. Overlapping token sets
case9_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1,2
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2,3
  s_wait_tensorcnt 0 ; tokens: 1,2
  s_endpgm
; CHECK-LABEL: case9_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 10. One group only
case10_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case10_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 11. Diamond, one arm urgent
case11_e:
  s_cbranch_scc1 case11_b
case11_a:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_branch case11_j
case11_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case11_j:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case11_e:
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case11_a:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch
; CHECK-NEXT: case11_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case11_j:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 12. Diamond, tokens united
case12_e:
  s_cbranch_scc1 case12_b
case12_a:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_branch case12_j
case12_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case12_j:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  s_wait_tensorcnt 0 ; tokens: 0,1
  s_endpgm
; CHECK-LABEL: case12_e:
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case12_a:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch
; CHECK-NEXT: case12_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case12_j:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 13. Untagged wait
case13_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_cbranch_scc1 case13_b
case13_a:
  s_branch case13_j
case13_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case13_j:
  s_wait_tensorcnt 0
  s_endpgm
; CHECK-LABEL: case13_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case13_a:
; CHECK-NEXT: s_branch
; CHECK-NEXT: case13_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case13_j:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 14. Barrier inside the deferrable run
case14_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_barrier_signal -1
  s_barrier_wait -1
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case14_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1{{$}}
; CHECK-NEXT: s_barrier_wait -1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 15. Several deferrable groups
case15_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 3
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case15_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1,2,3{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1,2,3{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 16. Arms of unequal depth
case16_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_cbranch_scc1 case16_b
case16_a:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  s_branch case16_j
case16_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
case16_j:
  s_wait_tensorcnt 0 ; tokens: 0,1
  s_endpgm
; CHECK-LABEL: case16_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case16_a:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch
; CHECK-NEXT: case16_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case16_j:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 17. Urgent only in the prologue
case17_p:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
case17_l:
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_branch case17_l
; CHECK-LABEL: case17_p:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case17_l:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch

; 18. Prologue plus true in-loop split
case18_p:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
case18_l:
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_branch case18_l
; CHECK-LABEL: case18_p:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case18_l:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch

; 19. Intervening drain
case19_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_wait_tensorcnt 0 ; tokens: 0
  s_endpgm
; CHECK-LABEL: case19_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 20. Diamond inside a loop
case20_p:
case20_h:
  s_wait_tensorcnt 0 ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_cbranch_scc1 case20_b
case20_a:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
  s_branch case20_t
case20_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
case20_t:
  s_cbranch_scc1 case20_h
case20_x:
  s_endpgm
; CHECK-LABEL: case20_p:
; CHECK-NEXT: case20_h:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case20_a:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,1{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_branch
; CHECK-NEXT: case20_b:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case20_t:
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case20_x:
; CHECK-NEXT: s_endpgm

; 21. Partial drain on one arm
case21_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  s_cbranch_scc1 case21_b
case21_a:
  s_wait_tensorcnt 0 ; tokens: 0
  s_branch case21_j
case21_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case21_j:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  s_wait_tensorcnt 0 ; tokens: 0,1
  s_endpgm
; CHECK-LABEL: case21_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case21_a:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_branch
; CHECK-NEXT: case21_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case21_j:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 1,2{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm

; 22. Partial drain with a survivor
case22_e:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 0
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 3
  s_cbranch_scc1 case22_b
case22_a:
  s_wait_tensorcnt 0 ; tokens: 0
  s_branch case22_j
case22_b:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 1
case22_j:
  tensor_load_to_lds s[0:3], s[4:11] ; tokens: 2
  s_wait_tensorcnt 0 ; tokens: 0,1,3
  s_endpgm
; CHECK-LABEL: case22_e:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 0,3{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 0,3{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_cbranch
; CHECK-NEXT: case22_a:
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_branch
; CHECK-NEXT: case22_b:
; CHECK-NEXT: tensor_load
; CHECK-NEXT: case22_j:
; CHECK-NEXT: s_barrier_signal -1 ; TDM wave sync ; tokens: 1,2,3{{$}}
; CHECK-NEXT: s_barrier_wait -1 ; TDM wave sync ; tokens: 1,2,3{{$}}
; CHECK-NEXT: tensor_load
; CHECK-NEXT: s_wait_tensorcnt
; CHECK-NEXT: s_endpgm
