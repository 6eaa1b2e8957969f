; Reverses each run of 256 floats through LDS, and gives twice their square roots. It has no waits and no nops.
.text
.globl reverse
.p2align 8
.type reverse,@function
reverse:
    s_load_dwordx4 s[4:7], s[0:1], 0        ; the two pointers
    v_lshlrev_b32 v1, 2, v0
    v_lshl_add_u32 v2, s2, 10, v1
    global_load_dword v3, v2, s[4:5]
    ds_write_b32 v1, v3
    s_barrier
    v_sub_u32 v1, 1020, v1
    ds_read_b32 v3, v1
    v_sqrt_f32 v3, v3
    v_add_f32 v3, v3, v3
    global_store_dword v2, v3, s[6:7]
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel reverse
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 16
    .amdhsa_group_segment_fixed_size 1024
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 4
.end_amdhsa_kernel
