"""What the memory model promises between workgroups holds between host threads.

A fault shows only while both threads are running, so a busy machine may hide one, but cannot make one up.
"""

import numpy as np
import pytest
from engine.fusing import fuse_everything
from engine.optimising import forget_optimised, optimise_everything
from runtime.building import HERE, zeros

import wavetank as wt


@pytest.fixture(params=[forget_optimised, optimise_everything, fuse_everything])
def compiled(request, monkeypatch):
    request.param(monkeypatch)
    return lambda target: wt.compile(HERE / "memory_order.hip", target)


@pytest.mark.parametrize("size", [2, 8, 16])
def test_a_lanes_load_sees_all_of_a_store_or_none(compiled, size):
    kernel, arrays, lane = compiled("gfx942")[f"tear{size}"], [zeros(4096), zeros(4096)], np.arange(64)
    first, second = map(wt.address, arrays)
    patterns = {
        "one lane": first + lane[:1],
        "some lanes": first + lane[:5] * size,
        "adjacent": first + lane * size,
        "strided": first + lane * 48,
        "repeated": first + lane % 16 * 48,
        "in rows": first + lane % 16 * 128 + lane // 16 * size,
        "in two arrays": np.where(lane[:2], first, second),
    }
    torn = {name: zeros(1) for name in patterns}
    for name, addresses in patterns.items():
        kernel.launch(addresses, torn[name], 100_000, grid=2, block=len(addresses), threads=2, buffers=arrays)
    assert {name: count[0] for name, count in torn.items()} == dict.fromkeys(patterns, 0)
    part, last = (np.uint8, (100_000 - 1) % 256) if size == 2 else (np.uint32, 100_000 - 1)
    assert arrays[0].view(part)[0] == arrays[1].view(part)[0] == last


def test_a_scalar_load_sees_all_of_a_store_or_none(compiled):
    cell, torn, rounds = np.zeros(1, np.uint64), zeros(1), 1_000_000
    compiled("gfx942")["tear_scalar"].launch(cell, torn, rounds, grid=2, block=1, threads=2)
    assert (torn[0], cell[0]) == (0, (rounds - 1) * 0x100000001)


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1030", "gfx1201"])
def test_sequentially_consistent_loads_do_not_pass_stores(compiled, target):
    rounds = 200_000
    seen = zeros(2, rounds)
    compiled(target)["store_then_load"].launch(zeros(128), seen, rounds, grid=2, block=1, threads=2)
    # If a load missed one of the other's stores, the load that follows that store must see this round's.
    missing = np.flatnonzero(seen[0] < rounds)
    assert (seen[1, seen[0, missing]] > missing).all()
