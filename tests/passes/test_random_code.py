"""Random code that reuses a few registers under changing EXEC masks computes the same after it is rewritten."""

import os
import random

import numpy as np
import pytest
from asm.building import kernel_text
from passes.compiled import Sample

import wavetank as wt

KERNELS = int(os.environ.get("WAVETANK_SEEDS", "8").split(":")[-1])
VALUES = range(2, 14)  # VGPRs; v1 is each lane's place in the output, and v20 its place in LDS


class Writer:
    """It writes wave64 code, with no waits or nops."""

    def __init__(self, name, is_cdna):
        self.name, self.chance, self.loops = name, random.Random(name), 0
        self.high_half = "short_d16_hi" if is_cdna else "d16_hi_b16"

    def kernel(self):
        lines = ["s_load_dwordx4 s[4:7], s[0:1], 0", "s_load_dwordx2 s[8:9], s[0:1], 16"]
        lines += ["v_lshlrev_b32 v1, 7, v0", "v_lshlrev_b32 v20, 3, v0", "ds_write_b32 v20, v0"]
        lines += [f"v_mul_u32_u24 v{n}, {7 * n + 1}, v0" for n in VALUES] + [f"s_mov_b32 s{n}, {n}" for n in (10, 11)]
        lines += self.run(70, 0)
        lines += [f"global_store_dword v1, v{n}, s[8:9] offset:{4 * n}" for n in self.chance.sample(VALUES, 7)]
        return "\n".join([*lines, "s_endpgm"])

    def run(self, count, depth):
        return [line for _ in range(count) for line in self.step(depth)]

    def step(self, depth):
        pick = self.chance.choice
        a, b, c = (f"v{pick(VALUES)}" for _ in range(3))
        pair, other_pair = (f"v[{first}:{first + 1}]" for first in (pick(VALUES[::2]), pick(VALUES[::2])))
        scalar, base, kind = pick(["s10", "s11"]), pick(["s[4:5]", "s[6:7]"]), self.chance.randrange(40)
        if kind < 12:
            load = pick([f"dword {c}", f"dwordx2 {pair}", f"{self.high_half} {c}"])
            return [f"v_and_b32 {a}, 0x3f8, {b}", f"global_load_{load}, {a}, {base}"]
        if kind == 12 and depth < 2:
            saved = f"s[{20 + 2 * depth}:{21 + 2 * depth}]"
            opening = [f"v_cmp_lt_u32 vcc, {a}, {b}", f"s_and_saveexec_b64 {saved}, vcc"]
            return [*opening, *self.run(10, depth + 1), f"s_or_b64 exec, exec, {saved}"]
        if kind == 13 and depth < 2:
            self.loops += 1
            label, count = f"{self.name}_{self.loops}", f"s{30 + depth}"
            closing = [f"s_sub_u32 {count}, {count}, 1", f"s_cbranch_scc0 {label}"]
            return [f"s_mov_b32 {count}, 2", f"{label}:", *self.run(10, depth + 1), *closing]
        choices = [
            *[f"v_xor_b32 {a}, {pick([b, scalar])}, {c}"] * 4,
            *[f"v_mov_b32 {a}, {pick([b, b, scalar, 3])}"] * 3,
            f"s_mov_b32 {scalar}, {pick(['s10', 's11'])}",
            f"s_add_u32 {scalar}, {scalar}, 5",
            f"v_lshlrev_b64 {pair}, 1, {other_pair}",
            f"v_mov_b32 {a}, {b} row_shr:1",
            f"v_readlane_b32 {scalar}, {a}, 3",
            f"v_writelane_b32 {a}, {scalar}, 5",
            f"ds_write_b32 v20, {a}",
            f"ds_read_b32 {a}, v20",
            f"global_store_dword v1, {a}, s[8:9] offset:64",
            f"global_load_dword {a}, v1, s[8:9] offset:64",
        ]
        return [pick(choices)]


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_results_are_the_same(target):
    names = [f"k{number}" for number in range(KERNELS)]
    bodies = (Writer(name, target == "gfx942").kernel() for name in names)
    text = "".join(
        kernel_text(name, body, target, 64, kernarg_size=24) for name, body in zip(names, bodies, strict=True)
    )
    arguments = (*np.random.default_rng(0).integers(0, 2**31, (2, 512), np.int32), np.zeros(64 * 32, np.int32))
    sample = Sample(text, target, [(name, arguments, {"grid": 1, "block": 64}) for name in names])
    grouped = wt.optimize(text, target, ["form-clauses", "O0"])
    assert "_e32" in grouped  # as LLVM spells the instructions whose registers were renamed
    sample.assert_same(grouped, wt.optimize(text, target))
