"""Rewrite docs/instructions.md, which lists what cannot run. Run `python -m tools.instruction_page`."""

import re
from collections import defaultdict
from pathlib import Path

from wavetank.isa import mnemonics
from wavetank.semantics import SEMANTICS
from wavetank.target import ISA_TARGETS, target_named

PAGE = Path(__file__).parents[1] / "docs" / "instructions.md"

_OUT_OF_SCOPE = {
    "Graphics": r"v_screen_partition|ds_(add|sub)_gs_reg|ds_ordered_count|global_atomic_ordered_add",
    "Ray tracing": r"ds_bvh_",
}
_LEFT = {
    "Only for a trap handler, and none is run": r"s_rfe_|tensor_(save|stop)",
    "Needs a wave that was launched with dynamic VGPRs": r"s_alloc_vgpr",
    "Global wave sync": r"ds_gws_",
    "Both operands in LDS, which no compiler emits": r"ds_\w+_src2_",
    "A store straight from LDS": r"buffer_store_lds",
    "Runs only as the first half of a scaled matrix instruction": r"v_(mfma|wmma)_ld_scale",
}

_TEMPLATE = """\
# Instructions

`kernel.unsupported` and `wavetank info` say before a launch whether a kernel holds anything that cannot run. Such an
instruction is an error only once a wave reaches it. `python -m tools.instruction_page` writes this page.

{counts}

The test suite fails if an instruction that counts as running was not executed by one of its tests of semantics.

## Left

{left}

## Out of scope

Image, export and interpolation instructions are not decoded, and appear as unknown words. These others are decoded:

{out_of_scope}

## Forms that are refused

- `s_getreg_b32` of a register other than the mode, the clocks, the memory bases, the wave's place and RDNA2's flat
  scratch address.
- `s_setreg_b32` of a register other than the mode, the scheduling mode and RDNA2's flat scratch address.
- Messages that only graphics shaders or trap handlers send, and accesses to the GDS.
- Named barriers, except on gfx1250, and `ds_gws_barrier` with an offset.
- Buffer formats whose channels are not of 8, 16 or 32 bits, and formatted stores that must narrow a value. The format
  is known only as the kernel runs, so `kernel.unsupported` does not list these.
- `scale_sel` above 8 on gfx1250's `v_cvt_scale_pk8` from 8-bit floats, where AMD's manual and compilers differ.

## Clocks

`s_memtime`, `s_memrealtime` and the cycle registers read one counter, which all launches of a process share. No reading
is less than one before it, in any workgroup or launch. A tick is an instruction of a wave that reads the counter, so
timeouts end, and other waves' work does not use them up. It is no measure of a GPU's time: a wave that waits on another
host thread ticks for as long as that takes. The 20-bit cycle register of RDNA2 and RDNA3 is each wave's own.

## Choices on gfx1250

- A BF16 operand sees an inline constant as an F32, as the manual says, so `op_sel` must pick its upper half. Clang 22
  picks the lower half in packed instructions, which gives zero. `wt.compile` therefore turns those instructions off;
  `flags=["-Xclang", "-target-feature", "-Xclang", "+bf16-pk-insts"]` turns them on. Triton 3.9 picks the lower half
  too where `tl.atomic_add` adds such a constant, as 1.0, to one bfloat16. It then adds zero, here as by the manual.
- `s_setreg_imm32_b32` on any field of MODE also sets the VGPR banks, from bits 12 to 19 of its literal. The manual
  does not say so, but LLVM 22's code relies on it. gfx1251 follows the manual.
- `ds_load_addtid_b32` and its kin take 20 bits of M0, as the manual's formulas do. Its table of operands says 16.
- The BF16 transcendentals keep denormals. The manual does not say.
- `v_cvt_sr_pk_f16_f32` adds the top 13 of each 16 random bits, so that the result is one of the two nearest halves.
- A conversion to E5M3 drops the sign. The manual does not say what a negative number becomes.
"""


def _table(heading: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _missing(target: str) -> list[str]:
    return sorted(mnemonics(target_named(target)).keys() - SEMANTICS.keys())


def _reason(mnemonic: str) -> str:
    for reason, pattern in (_OUT_OF_SCOPE | _LEFT).items():
        if re.match(pattern, mnemonic):
            return reason
    raise ValueError(f"{mnemonic} has no semantics, and no reason is given for that")


def _listed(reasons: dict[str, str]) -> str:
    targets_of = defaultdict(list)
    for target in ISA_TARGETS:
        for mnemonic in _missing(target):
            targets_of[mnemonic].append(target)
    rows = []
    for reason in reasons:
        groups = defaultdict(list)
        for mnemonic, targets in targets_of.items():
            if _reason(mnemonic) == reason:
                groups[", ".join(targets)].append(f"`{mnemonic}`")
        rows += [[reason, targets, ", ".join(names)] for targets, names in groups.items()]
    return _table(["Kind", "Targets", "Instructions"], rows)


def _counts(target: str) -> list[str]:
    missing = _missing(target)
    out_of_scope = sum(_reason(mnemonic) in _OUT_OF_SCOPE for mnemonic in missing)
    running = len(mnemonics(target_named(target))) - len(missing)
    return [target, f"{running:,}", str(len(missing) - out_of_scope), str(out_of_scope)]


def page() -> str:
    counts = _table(["Target", "Run", "Left", "Decoded, but out of scope"], [_counts(each) for each in ISA_TARGETS])
    return _TEMPLATE.format(counts=counts, left=_listed(_LEFT), out_of_scope=_listed(_OUT_OF_SCOPE))


if __name__ == "__main__":
    PAGE.write_text(page())
