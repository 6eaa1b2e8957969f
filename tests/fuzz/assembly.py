"""Assembly text through random passes: the passes' own test cases and random instructions, with some damage."""

import re
import sys
import warnings
from functools import cache
from pathlib import Path

from asm.building import kernel_text
from fuzz.instructions import valid_instruction
from fuzz.mutating import mutated_text
from isa.samples import CONFIGURATIONS

import wavetank as wt
from wavetank.asm.passes import PASSES
from wavetank.isa import format_instruction, with_vgpr_banks
from wavetank.target import Feature, target_named

STRUCTURE = """\
a: | b: | 1: | "a b": | a: b: s_nop 0 | s_cbranch_scc1 a | s_branch b | s_cbranch_execz 1b | s_branch 1f
s_cbranch_vccz 1 | s_branch -2 | s_setpc_b64 s[0:1] | s_getpc_b64 s[0:1] | s_add_u32 s0, s0, a@rel32@lo+4
s_swappc_b64 s[30:31], s[0:1] | s_clause 3 | s_set_vgpr_msb 65 | v_mov_b32 v300, v[700] | v_mov_b32 v1, v[N+1]
.set N, 4 | N = 300 | .if 0 | .if N | .else | .endif | .rept 3 | .irp r, 1, 2 | .endr | .macro m r=1 | .endm | m 2
v_mov_b32 v\\r, 0 | x\\@: | .long 0xbf800000 | .long a-b | .byte 1 | .quad -1 | .fill 3, 4, 0 | .space 8 | .p2align 4
.ascii "a;b" | .text | .rodata | .end | .type a,@function | .amdgpu_metadata | .end_amdgpu_metadata | .loc 1 2
.text 1 | .subsection 2 | .previous | .pushsection .text.a,"ax" | .popsection | .ifdef N | .elseif 1 | .set c, a+4
s_branch c | .quad a | s_add_u32 s0, s0, s2 | s_add_u32 s0, s0, b-a | s_setvskip s0, 0 | .org 64 | .fill N*N
s_endpgm | .exitm | v_frob v1 | /* a | b */ | # a | ; tokens: 1 | ds_read_b32 v1, v0 ; tokens: 0,2"""


@cache
def examples(suffix):
    """The target and the text of each case of the passes' tests."""
    paths = sorted(Path(__file__).parents[1].glob(f"passes/filecheck/*{suffix}"))
    cases = [case for path in paths for case in re.split(r"(?m)^(?=[;#] RUN:)", path.read_text())[1:]]
    return [(re.search(r"gfx\w+", case)[0], re.sub(r"(?m)^[;#] (CHECK|RUN:).*\n", "", case)) for case in cases]


def random_lines(chance, target, wave_size):
    banks = chance.choice([0, 0, chance.getrandbits(8)]) if target.has(Feature.VGPR_BANKS) else 0
    instructions = (valid_instruction(chance, target, wave_size) for _ in range(chance.choice([2, 6, 12])))
    return [format_instruction(with_vgpr_banks(each, banks), target, wave_size) for each in instructions]


def optimized(chance, text, target, wave_size):
    """If the text is refused for some of its lines, it is tried again without them."""
    requests = [*PASSES, *(f"{name}={option}" for name, each in PASSES.items() for option in each.options)]
    passes = chance.choice([["O2"], ["O2"], ["O1"], chance.sample(requests, chance.randrange(4))])
    options = {"waves": chance.choice([None, 1, 4]), "wave_size": wave_size, "allow_unknown": chance.random() < 0.3}
    options["emit"] = chance.choice([None, None, "asm", "stir"])
    for tries_left in (2, 1, 0):
        print(
            target, passes, options, *(ascii(line[:200])[1:-1] for line in text.split("\n")), sep="\n", file=sys.stderr
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                return wt.optimize(text, target.name, passes, **options)
        except wt.Error as error:
            refused = set(map(int, re.findall(r"(?m)^<assembly>:(\d+):", str(error))))
            if not (refused and tries_left):
                raise
            text = "\n".join(line for number, line in enumerate(text.split("\n"), 1) if number not in refused)


def case(chance):
    if chance.random() < 0.5:
        name, text = chance.choice(examples(".s"))
        target = target_named(name)
        wave_size = target.wave_sizes[0]
    else:
        target, wave_size = chance.choice(CONFIGURATIONS)
        text = "\n".join(random_lines(chance, target, wave_size))
    if ".amdhsa_kernel" not in text and chance.random() < 0.2:
        text = kernel_text("k", text, target.name, wave_size)
    others = [re.split(r" \| |\n", STRUCTURE), random_lines(chance, target, wave_size)]
    others.append(chance.choice(examples(".s"))[1].split("\n"))
    for lines in chance.sample(others, chance.randint(1, 2)):
        text = mutated_text(chance, text, lines)
    optimized(chance, text, target, wave_size)
