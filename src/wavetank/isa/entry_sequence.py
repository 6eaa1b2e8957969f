"""How a kernel starts on a target whose first vector memory instruction must not be in a clause."""

# Hardware never initialises these SGPRs. The prefetch needs an address, since a null one faults.
ENTRY_SEQUENCE = ("s_mov_b64 s[64:65], 0", "v_nop", "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE")
# A page fault then replays several groups of accesses, which is what s_wait_xcnt is placed for.
SET_REPLAY_MODE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"
REPLAY_MODE = 1 << 25
OPENING_ACCESSES = ("global_prefetch_b8", "global_wb")  # LLVM 23 has the second
