"""Faults from public bug reports, restated as small kernels, each with the one change that corrects it."""

from dataclasses import dataclass, field

from asm.building import kernels

import wavetank as wt

FIX = "@fix"  # where the correction goes


@dataclass(frozen=True)
class Case:
    """The faulty kernel gives one finding, of this kind, at this mnemonic, with this fix; the twin gives none."""

    target: str
    kind: str
    body: str
    at: str
    fix: str
    faulty_settings: dict = field(default_factory=dict)
    in_place_of_fix: str = ""

    def faulty(self) -> wt.Kernel:
        return kernels([self.body.replace(FIX, self.in_place_of_fix)], self.target, **self.faulty_settings)[0]

    def corrected(self) -> wt.Kernel:
        settings = dict(self.faulty_settings)
        if self.kind == "descriptor":
            name, value = self.fix.removeprefix(".amdhsa_").split()
            settings[name] = int(value)
        return kernels([self.body.replace(FIX, self.fix.replace(" and ", "\n"))], self.target, **settings)[0]


CASES = {
    "LDS is read after a tensor load": Case(
        "gfx1250",
        "missing-wait",
        f"""s_load_b128 s[4:7], s[0:1], 0 | s_load_b256 s[8:15], s[0:1], 16 | s_load_b64 s[2:3], s[0:1], 48
        v_lshlrev_b32 v0, 2, v0 | s_wait_kmcnt 0
        tensor_load_to_lds s[4:7], s[8:15]
        {FIX}
        ds_load_b32 v1, v0 | s_wait_dscnt 0 | global_store_b32 v0, v1, s[2:3]""",
        at="ds_load_b32",
        fix="s_wait_tensorcnt 0x0",
    ),
    "two branches issue different numbers of LDS reads": Case(
        "gfx90a",
        "missing-wait",
        f"""s_load_dwordx2 s[4:5], s[0:1], 0 | v_lshlrev_b32 v0, 2, v0 | s_waitcnt lgkmcnt(0)
        ds_read_b32 v1, v0 | ds_read_b32 v2, v0 offset:256
        s_cmp_eq_u32 s2, 0 | s_cbranch_scc1 1f
        ds_read_b32 v3, v0 offset:512
        1:
        {FIX}
        global_store_dword v0, v1, s[4:5] | s_waitcnt lgkmcnt(0)""",
        at="global_store_dword",
        fix="s_waitcnt lgkmcnt(1)",
        in_place_of_fix="s_waitcnt lgkmcnt(2)",
    ),
    "an MFMA's result is read too soon": Case(
        "gfx950",
        "hazard",
        f"""v_mfma_f32_16x16x32_f16 v[0:3], v[4:7], v[8:11], 0 | s_nop 3
        {FIX}
        v_add_f32 v12, v0, v1""",
        at="v_add_f32",
        fix="s_nop 3",
    ),
    "the descriptor declares 8 VGPRs": Case(
        "gfx1100",
        "descriptor",
        "v_mov_b32 v7, 1 | v_add_nc_u32 v13, v7, v0",
        at="v_add_nc_u32",
        fix=".amdhsa_next_free_vgpr 14",
        faulty_settings={"next_free_vgpr": 8},
    ),
}

# Correct kernels on which other checkers raised an alarm.
FALSE_ALARMS = {
    "lgkmcnt saturates": ("gfx942", "ds_read_b32 v1, v0 | .rept 15 | ds_write_b32 v0, v2 | .endr | v_mov_b32 v3, v1"),
    "vmcnt saturates": (
        "gfx950",
        "global_load_dword v1, v0, s[0:1] | .rept 63 | global_store_dword v0, v2, s[0:1] | .endr | v_mov_b32 v3, v1",
    ),
    "a register that was never written is spilled": ("gfx942", "v_writelane_b32 v1, s40, 0 | s_mov_b32 s4, s41"),
    "a load is in flight to the other half": (
        "gfx1201",
        "global_load_d16_hi_b16 v1, v0, s[0:1] | global_load_d16_b16 v1, v0, s[0:1] | s_wait_loadcnt 0",
    ),
}
