"""The parts of the stream-race check, against plain sets and graph searches."""

import random

import numpy as np

from wavetank.checks.streams.accesses import Access, Mode, Operation, Party
from wavetank.checks.streams.history import History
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
        assert first.overlaps(second) == bool(ours & theirs)
        assert members(first.without(second)) == ours - theirs
        assert first.union(second).runs() == Spans.where(flags[0] | flags[1]).runs()
        assert members(first.within(7, 23)) == ours & set(range(7, 23))
        assert first.covered_by(second).runs() == [each for each in first.runs() if set(range(*each)) <= theirs]


def test_a_history_has_the_latest_access_to_each_byte_however_old():
    for seed, size in enumerate((40, 400, 4000)):
        choose, order, history, stamps, latest = random.Random(seed), Order(), History(keeps_repeats=False), [], {}
        for _ in range(600):
            stamps.append(order.submit(stamps[-1:]))
            spans = Spans.merged([Spans.of(start, start + 3) for start in choose.sample(range(size), 2)])
            history.add(Party(Operation(stamps[-1], "", None), Access(None, Mode.WRITE, spans, None)))
            latest |= dict.fromkeys(members(spans), stamps[-1])
        for byte in choose.sample(range(size), 40):
            other = order.submit([awaited := choose.choice(stamps)])
            found = [each.operation.stamp for each in history.not_before(other, Spans.of(byte, byte + 1))]
            assert found[:1] == [latest[byte]] if byte in latest and latest[byte].time > awaited.time else not found
            assert all(each.time > awaited.time for each in found)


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
