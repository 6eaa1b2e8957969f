"""The graph of a listing, the solver, and operations in flight against a walk of every path."""

import random
from dataclasses import replace
from operator import or_

import pytest
from asm.building import instructions

from wavetank.asm.cfg.graph import build_graph
from wavetank.asm.dataflow import solve
from wavetank.checks.static.waits import missing_waits
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import VECTORS, register_names
from wavetank.target import target_named

GFX942 = target_named("gfx942")


def test_live_registers_flow_backward_round_a_loop():
    lines = ["v_mov_b32 v1, v0", "v_add_u32 v2, v1, v3", "v_mov_b32 v3, v4", "s_cbranch_scc1 0", "v_mov_b32 v5, v2"]
    listing = instructions(lines, "gfx942")
    graph = build_graph(listing, {3: [1]}, GFX942, 64)
    assert [len(block.instructions) for block in graph.blocks] == [1, 3, 1, 0]
    assert list(graph.instructions()) == listing

    def transfer(block, live):
        for instruction in reversed(block.instructions):
            found = effects(instruction, GFX942, 64)
            live = live & ~found.writes | found.reads & VECTORS
        return live

    at_bottom = solve(graph, dict.fromkeys(graph.blocks, 0), transfer, or_, backward=True)
    assert [register_names(at_bottom[block]) for block in graph.blocks] == ["v1, v[3:4]", "v[1:4]", "", ""]


# What each does in the walk: join a queue with a destination, wait on a counter, or use a register.
MOVES = {
    **{f"global_load_dword v{n}, v0, s[0:1]": ("vector", f"v{n}") for n in (1, 2)},
    **{f"ds_read_b32 v{n}, v0": ("lds", f"v{n}") for n in (2, 3)},
    "global_store_dword v0, v0, s[0:1]": ("vector", None),
    "s_load_dword s4, s[0:1], 0": ("scalar", "s4"),
    **{f"s_waitcnt {name}({n})": (name, n) for name in ("vmcnt", "lgkmcnt") for n in (0, 1, 2)},
    **{f"v_mov_b32 v9, {name}": ("use", name) for name in ("v1", "v2", "v3", "s4")},
    "s_cbranch_scc1 0": ("branch", None),
}


def some_path_is_wrong(moves, destinations):
    """Operations finish as late as the waits allow. A queue is cut at four, more than any wait here can leave."""
    seen, todo = set(), [(0, (), (), ())]
    while todo:
        place, *_ = state = todo.pop()
        if place == len(moves) or state in seen:
            continue
        seen.add(state)
        queues = dict(zip(("vector", "lds", "scalar"), state[1:], strict=True))
        action, what = moves[place]
        if action == "vmcnt":
            queues["vector"] = queues["vector"][::-1][:what][::-1]
        elif action == "lgkmcnt":
            queues |= {"lds": queues["lds"][::-1][:what][::-1], "scalar": queues["scalar"] if what else ()}
        elif what and any(what in queue for name, queue in queues.items() if name != action or name == "scalar"):
            return True
        if action in queues:
            queue = (*queues[action], what)
            queues[action] = (*sorted(set(queue[:-4]) - {None}), *queue[-4:])
        todo += [(following, *queues.values()) for following in (place + 1, *destinations.get(place, ()))]
    return False


@pytest.mark.parametrize("seed", range(2))
def test_missing_waits_agree_with_a_walk_of_every_path(seed):
    chance, pool = random.Random(seed), dict(zip(MOVES, instructions(MOVES, "gfx942"), strict=True))
    outcomes = []
    for _ in range(600):
        lines = chance.choices([*MOVES, "s_cbranch_scc1 0", "s_waitcnt vmcnt(1)"], k=chance.randrange(2, 12))
        destinations = {n: [chance.randrange(len(lines) + 1)] for n, line in enumerate(lines) if "branch" in line}
        listing = [replace(pool[line], address=4 * n) for n, line in enumerate(lines)]
        outcomes.append(any(missing_waits(build_graph(listing, destinations, GFX942, 64))))
        assert outcomes[-1] == some_path_is_wrong([MOVES[line] for line in lines], destinations), (lines, destinations)
    assert 100 < sum(outcomes) < 500


# s10 is 0, 1 or 2. Each of these gives the values that s10 and SCC may have next.
SCALAR_MOVES = {
    "s_cmp_eq_u32 s10, 0": lambda value, scc: [(value, value == 0)],
    "s_cmp_lg_u32 s10, 0": lambda value, scc: [(value, value != 0)],
    "s_cmp_gt_u32 s10, 1": lambda value, scc: [(value, value > 1)],
    "s_cmp_le_u32 s10, 1": lambda value, scc: [(value, value <= 1)],
    "s_cmpk_eq_u32 s10, 1": lambda value, scc: [(value, value == 1)],
    "s_getreg_b32 s10, hwreg(HW_REG_HW_ID)": lambda value, scc: [(any_value, scc) for any_value in range(3)],
    "s_and_b32 s12, s12, s13": lambda value, scc: [(value, False), (value, True)],
}
LOAD, WAIT, USE = "global_load_dword v1, v0, s[0:1]", "s_waitcnt vmcnt(0)", "v_mov_b32 v9, v1"
BRANCHES = ("s_cbranch_scc0 0", "s_cbranch_scc1 0")


def some_run_is_wrong(lines, destinations):
    seen, todo = set(), [(0, value, scc, False) for value in range(3) for scc in (False, True)]
    while todo:
        place, value, scc, loading = state = todo.pop()
        if place == len(lines) or state in seen:
            continue
        seen.add(state)
        line = lines[place]
        if line == USE and loading:
            return True
        following = destinations[place][0] if line == BRANCHES[scc] else place + 1
        afterward = SCALAR_MOVES[line](value, scc) if line in SCALAR_MOVES else [(value, scc)]
        todo += [(following, *each, line == LOAD or (loading and line != WAIT)) for each in afterward]
    return False


def test_a_path_is_left_out_only_if_no_run_takes_it():
    chance, texts = random.Random(0), [*SCALAR_MOVES, LOAD, WAIT, USE, *BRANCHES]
    pool, wrong, excused = dict(zip(texts, instructions(texts, "gfx942"), strict=True)), 0, 0
    for _ in range(600):
        lines, destinations = [], {}
        for guarded in (LOAD, *chance.choices([LOAD, WAIT, *SCALAR_MOVES], k=chance.randrange(2)), USE):
            lines += [*chance.choices(list(SCALAR_MOVES), k=chance.choice([1, 1, 2])), chance.choice(BRANCHES), guarded]
            destinations[len(lines) - 2] = [chance.choice([len(lines)] * 5 + [0])]
        listing = [replace(pool[line], address=4 * n) for n, line in enumerate(lines)]
        is_found = any(missing_waits(build_graph(listing, destinations, GFX942, 64)))
        is_wrong = some_run_is_wrong(lines, destinations)
        assert is_found or not is_wrong, (lines, destinations)
        wrong, excused = wrong + is_wrong, excused + (not is_found)
    assert wrong > 300 and excused > 20
