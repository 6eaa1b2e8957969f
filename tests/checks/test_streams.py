"""The parts of the stream-race check, against plain sets and graph searches."""

import random

import numpy as np

from wavetank.checks.streams.order import Order, happens_before
from wavetank.checks.streams.spans import Spans


def members(spans):
    return {each for start, end in spans.runs() for each in range(start, end)}


def test_spans_behave_as_sets():
    generator = np.random.default_rng(0)
    for density in np.linspace(0, 1, 60):
        flags = generator.random(40) < density, generator.random(40) < generator.random()
        (first, second), (ours, theirs) = map(Spans.where, flags), (set(np.flatnonzero(each)) for each in flags)
        assert members(first) == ours and first.size == len(ours)
        assert members(first.intersection(second)) == ours & theirs
        assert members(first.without(second)) == ours - theirs
        assert first.union(second).runs() == Spans.where(flags[0] | flags[1]).runs()
        assert members(first.within(7, 23)) == ours & set(range(7, 23))
        assert first.covered_by(second).runs() == [each for each in first.runs() if set(range(*each)) <= theirs]


def test_clocks_agree_with_reachability():
    for seed in range(20):
        choose, order, stamps, ancestors, awaited = random.Random(seed), Order(), [], [], set()
        for number in range(40):
            parents = choose.sample(range(number), min(number, choose.randrange(3)))
            stamps.append(order.submit(stamps[each] for each in parents))
            ancestors.append({number}.union(awaited, *(ancestors[each] for each in parents)))
            if choose.random() < 0.1:
                chosen = choose.randrange(number + 1)
                order.note_awaited([stamps[chosen]])
                awaited |= ancestors[chosen]
        for later, expected in zip(stamps, ancestors, strict=True):
            assert {number for number, each in enumerate(stamps) if happens_before(each, later)} == expected
