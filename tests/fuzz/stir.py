"""Damaged .stir text through random passes: the passes' own test cases, and their assembly cases converted."""

import re
from contextlib import suppress
from functools import cache

from fuzz.assembly import examples, optimized
from fuzz.instructions import valid_instruction
from fuzz.mutating import mutated_text

import wavetank as wt
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.asm.text.stir_instructions import to_stir
from wavetank.isa import format_instruction
from wavetank.target import target_named

STRUCTURE = """\
st.func @g() { | } | ^a: | ^b: | ^entry: | Successors: | Successors: ^a | Successors: ^a, ^b
Successors: ^entry, ^entry
"st.s_branch"("a") | "st.s_cbranch_scc1"("entry", SCC0) | "st.s_branch"(1) | "st.s_endpgm"() | # a | // tokens: 1
"st.asm_directive"(".set", "N", 3) | "st.asm_directive"(".if", 0, 0) | "st.asm_directive"() | "st.s_set_vgpr_msb"(65)
v300 = "st.v_mov_b32"(v[700]) | "st.s_clause"(2) | "st.v_frob"(v1) | "st..long"(0) | "st..rept"(2) | "st..endr"()"""


@cache
def _converted(name, text):
    with suppress(wt.Error):
        return wt.optimize(text, name, [], emit="stir")
    return "st.func @f() {\n}"


def _random_line(chance, target, wave_size):
    instruction = valid_instruction(chance, target, wave_size)
    spelling = format_instruction(instruction, target, wave_size)
    return to_stir(Statement(LineKind.INSTRUCTION, spelling, 1, instruction, spelling), False, target, wave_size)


def case(chance):
    is_native = chance.random() < 0.6
    name, text = chance.choice(examples(".stir" if is_native else ".s"))
    text, target = text if is_native else _converted(name, text), target_named(name)
    wave_size = target.wave_sizes[0]
    others = [re.split(r" \| |\n", STRUCTURE), [_random_line(chance, target, wave_size) for _ in range(4)]]
    others.append(chance.choice(examples(".stir"))[1].split("\n"))
    for lines in chance.sample(others, chance.randint(1, 2)):
        text = mutated_text(chance, text, lines)
    optimized(chance, text, target, wave_size)
