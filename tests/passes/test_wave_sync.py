"""tdm-load-wave-sync against an oracle that walks every path."""

import random
import re

import pytest

import wavetank as wt

LOAD, WAIT, BARRIER = "tensor_load_to_lds s[0:3], s[4:11]", "s_wait_tensorcnt 0", "barrier"


def random_graph(chance):
    """Blocks, each with its (kind, tokens) items and its successors."""
    count = chance.randint(1, 5)

    def item():
        tokens = frozenset(chance.sample(range(4), chance.choice([0, 1, 1, 1, 1, 2, 2, 3])))
        return chance.choices([LOAD, WAIT, BARRIER], [6, 3, 1])[0], tokens

    def successors():
        return sorted({chance.randrange(count) for _ in range(chance.choice([0, 1, 1, 2, 2]))})

    return [([item() for _ in range(chance.randint(0, 4))], successors()) for _ in range(count)]


def text_of(graph, name):
    lines = []
    for number, (items, successors) in enumerate(graph):
        lines.append(f"{name}_{number}:")
        for place, (kind, tokens) in enumerate(items):
            comment = f" ; at {name} {number} {place}" + f" ; tokens: {','.join(map(str, tokens))}" * bool(tokens)
            lines += ["s_barrier_signal -1", "s_barrier_wait -1"] if kind == BARRIER else [kind + comment]
        lines += [f"s_cbranch_scc1 {name}_{each}" for each in successors[1:]]
        lines.append(f"s_branch {name}_{successors[0]}" if successors else "s_endpgm")
    return "\n".join(lines) + "\n"


def oracle(graph):
    """The barriers that each site gets. A path ends when it is somewhere again in a state that it has been there in."""
    requests = {}

    def walk(block, end, awaited, urgent, site, deferred, covered, been):
        for place in reversed(range(end)):
            kind, tokens = graph[block][0][place]
            if kind == WAIT and not (urgent := urgent - tokens):
                return
            if kind == BARRIER:
                covered = True
            elif kind == LOAD and tokens & urgent:
                if site and not covered:
                    requests[site] = requests.get(site, frozenset()) | tokens | deferred
                return
            elif kind == LOAD and not tokens & awaited:
                site, deferred, covered = (block, place), deferred | tokens, False
        for earlier, (items, successors) in enumerate(graph):
            state = earlier, urgent, site, deferred, covered
            if block in successors and state not in been:
                walk(earlier, len(items), awaited, *state[1:], been | {state})

    for block, (items, _) in enumerate(graph):
        for place, (kind, tokens) in enumerate(items):
            if kind == WAIT and tokens:
                walk(block, place, tokens, tokens, None, frozenset(), False, frozenset())
    return requests


def synced(text):
    return wt.optimize(text, "gfx1250", ["tdm-load-wave-sync"], waves=4)


@pytest.mark.parametrize("seed", range(2))
def test_matches_the_oracle_and_is_idempotent(seed):
    chance = random.Random(seed)
    graphs = {f"g{number}": random_graph(chance) for number in range(300)}
    output = synced("".join(text_of(graph, name) for name, graph in graphs.items()))
    found = re.findall(r"s_barrier_wait -1 ; TDM wave sync ; tokens: (.*)\n.* at (\w+) (\d+) (\d+)", output)
    inserted = {(name, int(block), int(at)): frozenset(map(int, each.split(","))) for each, name, block, at in found}
    expected = {(name, *site): tokens for name, graph in graphs.items() for site, tokens in oracle(graph).items()}
    assert len(expected) > 50 and output.count("TDM wave sync") == 2 * len(expected)
    assert inserted == expected
    assert synced(output) == output


def test_paths_are_not_enumerated():
    """Each of 2 to the 40 paths drains different tokens."""
    arms = (f"s_cbranch_scc1 join{n}\n{WAIT} ; tokens: {n}\njoin{n}:\n" for n in range(1, 41))
    every = ",".join(map(str, range(41)))
    text = f"{LOAD} ; tokens: 0\n{LOAD} ; tokens: 99\n{''.join(arms)}{WAIT} ; tokens: {every}\n"
    assert re.findall(r"s_barrier_wait.*tokens: (.*)", synced(text)) == ["0,99"]


def test_the_new_barrier_drains_nothing():
    text = f"{LOAD} ; tokens: 0\n{LOAD} ; tokens: 1\ns_barrier_signal -1 ; tokens: 0\ns_barrier_wait -1\ns_endpgm\n"
    once = wt.optimize(text, "gfx1250", waves=4)
    assert (once.count("s_wait_tensorcnt"), once.count("s_barrier_signal")) == (1, 2)
    assert wt.optimize(once, "gfx1250", waves=4) == once


def test_a_remark_is_a_warning():
    text = f"v_cmp_eq_u32 vcc_lo, 0, v0\ns_cbranch_vccz end\n{LOAD} ; tokens: 0\n{LOAD}\n{WAIT} ; tokens: 0\nend:\n"
    with pytest.warns(UserWarning, match="<assembly>:4: no barrier"):
        assert synced(text) == text
