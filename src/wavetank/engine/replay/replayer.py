"""Run a finished launch again. On one thread the schedule depends on the launch alone, so it does just the same."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import NDArray

from wavetank.engine.events.format import ORIGIN_SHIFT, EventBatch, EventKind, ObservedLaunch
from wavetank.engine.execution import Execution, Options
from wavetank.engine.hostcall import DeviceHeap
from wavetank.engine.instrumentation import Instrumentation
from wavetank.engine.replay.journal import Journal
from wavetank.engine.replay.marks import Hashing, MarkTable
from wavetank.errors import KernelFault, UnsupportedError

Start = Callable[[Options, Instrumentation], Execution]


class _Answered(Exception):
    pass


class _Watcher:
    """Ends a replay with the first batch in which marked bytes are used, or which goes past a time."""

    is_thread_safe = False

    def __init__(self, until: float = math.inf) -> None:
        self.origins: set[int] = set()
        self._time_left = until

    def begin(self, launch: ObservedLaunch) -> None:
        self.sites = launch.sites

    def observe(self, batch: EventBatch) -> None:
        events, _ = batch
        origins = events["origin"][events["kind"] == EventKind.UNDEFINED_USE]
        self._time_left -= int((events["kind"] == EventKind.INSTRUCTION).sum())
        self.origins = set((origins >> ORIGIN_SHIFT).tolist())
        if self.origins or self._time_left <= 0:
            raise _Answered

    def end(self) -> None:
        pass


def _ask_and_note(heap: DeviceHeap, answers: list[int], address: int, size: int) -> int:
    answers.append(heap(address, size))
    return answers[-1]


class Replayer:
    """Starts a launch, and keeps what it takes to replay it. Observers, printf and malloc see only the launch."""

    def __init__(self, start: Start, options: Options, instrumentation: Instrumentation) -> None:
        self._start, self._options, self._instrumentation = start, options, instrumentation
        self._journal, self._heap_answers = Journal(), list[int]()
        self.instructions = 0  # that replays have executed
        if options.device_heap:
            options = replace(options, device_heap=partial(_ask_and_note, options.device_heap, self._heap_answers))
        self.execution = start(options, replace(instrumentation, journal=self._journal))

    def used_causes(self, marks: NDArray[Any]) -> set[int] | None:
        """Make the marked accesses undefined. The result has the causes of the first uses, if there are any.

        It is None if the launch went another way, as it can when the host or another stream changes its memory.
        """
        return self._first_uses(_Watcher(), MarkTable(marks))

    def used_reads(self, marks: NDArray[Any]) -> set[int] | None:
        """The same, but with the addresses of the instructions that made the reads."""
        watcher = _Watcher()
        sites = self._first_uses(watcher, MarkTable(marks, names_sites=True))
        return sites and {watcher.sites[site].address for site in sites}

    def _first_uses(self, watcher: _Watcher, marks: MarkTable) -> set[int] | None:
        instructions = self._replay(watcher, marks, tracks_provenance=False)
        return watcher.origins if watcher.origins or instructions == self.execution.instructions else None

    def trace_writes(self, marks: NDArray[Any], hashing: Hashing) -> None:
        """Fill in the provenance of the marked writes."""
        self._replay(_Watcher(int(marks["until"].max())), MarkTable(marks, hashing=hashing), tracks_provenance=True)

    def close(self) -> None:
        self._journal.close()

    def _replay(self, watcher: _Watcher, marks: MarkTable, *, tracks_provenance: bool) -> int:
        first, answers = self._instrumentation, iter(self._heap_answers)
        instrumentation = Instrumentation(
            [watcher],
            tolerant=first.tolerant,
            tracks_definedness=True,
            selection=first.selection,
            journal=self._journal,
            marks=marks,
            tracks_provenance=tracks_provenance,
        )
        options = replace(
            self._options,
            threads=1,
            max_instructions=self.execution.instructions,
            device_heap=lambda address, size: next(answers, 0),
            prints=False,
        )
        execution = self._start(options, instrumentation)
        with suppress(_Answered, KernelFault, UnsupportedError):
            execution.finish()
        self.instructions += execution.instructions
        return execution.instructions
