"""Happens-before among queued operations and the host, by vector clocks.

The host counts as one thread: what one of its threads has waited for, all have. They may order themselves in ways that
no runtime sees, so anything finer would find races in correct programs.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

NEVER = 1 << 62


@dataclass(eq=False)
class Timeline:
    """Operations of which each comes after the last: a stream's, or those of a branch of a graph."""

    time: int = 0
    unawaited: "deque[Stamp]" = field(default_factory=deque)


@dataclass(eq=False, slots=True)
class Stamp:
    """An operation's place in the order. One with no timeline is a stretch of the host's own work."""

    submitted: int  # it comes after whatever the host had waited for by this tick
    awaited: int = NEVER  # the tick at which the host learnt that it was over
    timeline: Timeline | None = None
    time: int = 0
    clock: dict[Timeline, int] = field(default_factory=dict)

    @property
    def is_awaited(self) -> bool:
        return self.awaited != NEVER


def happens_before(earlier: Stamp, later: Stamp) -> bool:
    """An operation counts as coming before itself."""
    if earlier.awaited < later.submitted:
        return True
    return earlier.timeline is not None and earlier.time <= later.clock.get(earlier.timeline, 0)


class Order:
    def __init__(self) -> None:
        self.tick = count(1).__next__

    def submit(self, after: Iterable[Stamp]) -> Stamp:
        """An operation that waits for these, and for all that the host has waited for."""
        clock: dict[Timeline, int] = {}
        for earlier in after:
            for timeline, time in earlier.clock.items():
                # Leaving out what the host has waited for keeps clocks as small as the work in flight is wide.
                if time > clock.get(timeline, timeline.time - len(timeline.unawaited)):
                    clock[timeline] = time
        timeline = next((each for each, time in clock.items() if time == each.time), None) or Timeline()
        timeline.time += 1
        clock.pop(timeline, None)
        stamp = Stamp(self.tick(), NEVER, timeline, timeline.time, {timeline: timeline.time} | clock)
        timeline.unawaited.append(stamp)
        return stamp

    def note_awaited(self, stamps: Iterable[Stamp], tick: int | None = None) -> None:
        """The host knows that these are over, and so is all that they waited for."""
        tick = tick or self.tick()
        for stamp in stamps:
            for timeline, time in stamp.clock.items():
                while timeline.unawaited and timeline.unawaited[0].time <= time:
                    timeline.unawaited.popleft().awaited = tick
