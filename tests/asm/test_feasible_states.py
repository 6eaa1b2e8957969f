"""Paths that the values of scalar registers rule out give no missing wait, and all others still do."""

import operator
import random
from dataclasses import replace
from itertools import product

import pytest
from asm.building import instructions, kernels

from wavetank.asm.cfg.graph import build_graph
from wavetank.checks.static.waits import missing_waits
from wavetank.target import target_named

LOAD, USE, WAIT = "global_load_dword v{}, v0, s[0:1]".format, "v_mov_b32 v9, v{}".format, "s_waitcnt vmcnt(0)"
# Each half of a loop starts a load for the other. After the loop, the count says which is no longer in flight.
COUNTED_DOWN = f"""s_lshr_b32 s5, s2, 4 | s_mov_b32 s6, s5 | s_cmp_eq_u32 s5, 0 | s_cbranch_scc1 3f
    1: | {WAIT} | {LOAD(1)} | s_sub_u32 s5, s5, 1 | s_cmp_eq_i32 s5, 0 | s_cbranch_scc1 2f
    {WAIT} | {LOAD(2)} | s_sub_u32 s5, s5, 1 | s_cmp_eq_i32 s5, 0 | s_cbranch_scc0 1b
    2: | s_bitcmp@ s6, 0 | s_cbranch_scc1 3f | {USE(1)} | 3:"""
COUNTED_UP = f"""s_mov_b32 s5, 0 | s_cmp_lt_i32 s5, s2 | s_cbranch_scc0 3f
    1: | {WAIT} | {LOAD(1)} | s_addk_i32 s5, 32 | s_cmp_lt_i32 s5, s2 | s_cbranch_scc0 2f
    {WAIT} | {LOAD(2)} | s_addk_i32 s5, 32 | s_cmp_lt_i32 s5, s2 | s_cbranch_scc1 1b
    2: | s_add_u32 s6, s2, @ | s_lshr_b32 s6, s6, 5 | s_and_b32 s6, 1, s6 | s_cbranch_scc1 3f | {USE(1)} | 3:"""
FLAG = f"""s_mov_b32 s4, 0 | s_cmp_lt_u32 s2, s3 | s_cbranch_scc1 1f | {LOAD(1)} | s_mov_b32 s4, 1
    1: | s_cmp_eq_u32 s4, @ | s_cbranch_scc1 2f | {USE(1)} | 2:"""
BOUNDS = f"""s_cmp_ge_u32 s2, 4 | s_cbranch_scc1 1f | {LOAD(1)} | 1: | s_cmp_lt_i32 s2, @ | s_cbranch_scc1 2f
    {USE(1)} | 2:"""


@pytest.mark.parametrize(
    ("body", "right", "wrong"),
    [(COUNTED_DOWN, "1_b32", "0_b32"), (COUNTED_UP, "31", "30"), (FLAG, "1", "0"), (BOUNDS, "4", "3")],
    ids=["counted down", "counted up", "flag", "bounds"],
)
def test_correlated_branches(body, right, wrong):
    twin, faulty = kernels([body.replace("@", each) for each in (right, wrong)], "gfx942")
    assert (twin.check().totals, faulty.check().totals) == ({}, {"missing-wait": 1})


def signed(value):
    return (value + (1 << 31)) % (1 << 32) - (1 << 31)


def unsigned(value):
    return value % (1 << 32)


def scalar_moves():
    """Each gives s10, s11 and SCC from those before."""
    moves = {
        "s_mov_b32 s10, s11": lambda a, b, scc: (b, b, scc),
        "s_mov_b32 s11, s10": lambda a, b, scc: (a, a, scc),
        "s_movk_i32 s10, 0xffff": lambda a, b, scc: (-1, b, scc),
        "s_mov_b32 s11, 2": lambda a, b, scc: (a, 2, scc),
        "s_addk_i32 s10, 2": lambda a, b, scc: (a + 2, b, False),
        "s_sub_i32 s10, s10, 1": lambda a, b, scc: (a - 1, b, False),
        "s_sub_i32 s10, 1, s10": lambda a, b, scc: (1 - a, b, False),
        "s_add_i32 s11, 3, s10": lambda a, b, scc: (a, a + 3, False),
        "s_lshr_b32 s11, s11, 2": lambda a, b, scc: (a, unsigned(b) >> 2, unsigned(b) > 3),
        "s_and_b32 s11, s10, 3": lambda a, b, scc: (a, a & 3, a & 3 != 0),
        "s_xor_b32 s10, s10, 1": lambda a, b, scc: (a ^ 1, b, a != 1),
        "s_bitcmp1_b32 s11, 0": lambda a, b, scc: (a, b, b & 1 == 1),
        "s_bitcmp0_b32 s10, 1": lambda a, b, scc: (a, b, a & 2 == 0),
    }
    for name, (kind, view), other in product(
        ("eq", "lg", "lt", "le", "gt", "ge"), (("i32", signed), ("u32", unsigned)), ("s11", 2, -1)
    ):

        def compare(a, b, scc, test=getattr(operator, name, operator.ne), view=view, other=other):  # noqa: B008
            return a, b, test(view(a), view(b if other == "s11" else other))

        moves[f"s_cmp_{name}_{kind} s10, {other}"] = compare
    return moves


MOVES, BRANCHES = scalar_moves(), ("s_cbranch_scc0 0", "s_cbranch_scc1 0")


def some_run_is_wrong(lines, destinations):
    for a, b, scc in product(range(-3, 7), range(-3, 7), (False, True)):
        place, is_loading = 0, False
        for _ in range(60):
            if place == len(lines):
                break
            line = lines[place]
            if line == USE(1) and is_loading:
                return True
            is_loading = line == LOAD(1) or (is_loading and line != WAIT)
            place = destinations[place][0] if line == BRANCHES[scc] else place + 1
            a, b, scc = MOVES[line](a, b, scc) if line in MOVES else (a, b, scc)
    return False


def test_a_path_is_left_out_only_if_no_run_takes_it():
    chance, texts = random.Random(0), [*MOVES, LOAD(1), WAIT, USE(1), *BRANCHES]
    pool, wrong, excused = dict(zip(texts, instructions(texts, "gfx942"), strict=True)), 0, 0
    changes, tests = [each for each in MOVES if "s_cmp" not in each], [each for each in MOVES if "cmp" in each]
    for _ in range(400):
        lines, destinations = [], {}
        for guarded in (*chance.choices(changes), LOAD(1), *chance.choices([WAIT, *changes]), USE(1)):
            lines += [*chance.choices(changes, k=chance.randrange(3)), chance.choice(tests)]
            lines += [*chance.choices(changes, k=chance.random() < 0.2), chance.choice(BRANCHES), guarded]
            destinations[len(lines) - 2] = [chance.choice([len(lines)] * 3 + [chance.randrange(len(lines))])]
        listing = [replace(pool[line], address=4 * n) for n, line in enumerate(lines)]
        is_found = any(missing_waits(build_graph(listing, destinations, target_named("gfx942"), 64)))
        is_wrong = some_run_is_wrong(lines, destinations)
        assert is_found or not is_wrong, (lines, destinations)
        wrong, excused = wrong + is_wrong, excused + (not is_found)
    assert wrong > 60 and excused > 60
