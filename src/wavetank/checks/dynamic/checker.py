"""The observer that runs the checks over one launch, and owns their tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from wavetank.asm.waitcnt.counters import queues
from wavetank.checks.dynamic import bounds, uninitialized
from wavetank.checks.dynamic.event_loop import Pause, Tables, read_events
from wavetank.checks.dynamic.messages import PROBLEMS, Wording
from wavetank.checks.dynamic.missing_wait import LOAD
from wavetank.checks.dynamic.race import conflicts, happens_before
from wavetank.checks.dynamic.race.access_history import LONGEST_LIST, make_room, new_history
from wavetank.checks.dynamic.race.shadow_update import MOST_HEADS
from wavetank.checks.dynamic.sites import Sites
from wavetank.checks.dynamic.state import FAULT, LAUNCH, LDS, WAVE
from wavetank.checks.findings import Finding
from wavetank.engine.events.format import (
    ORIGIN_SHIFT,
    PAST_THE_END_SOURCE,
    EventBatch,
    ObservedLaunch,
)
from wavetank.engine.faults import Deadlock
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.isa.register_sets import REGISTER_IDS
from wavetank.observers.numba_support import grown
from wavetank.support.sparse_array import lazy_zeros


class Runaway(Exception):
    """A wave has made so many stray accesses that the launch is given up."""


class Checker:
    is_thread_safe = False

    def __init__(self, kinds: frozenset[str], freed: Iterable[Buffer]) -> None:
        self._kinds, self._freed, self._known_sites = kinds, freed, 0

    def begin(self, launch: ObservedLaunch) -> None:
        self._launch, target, descriptor = launch, launch.code_object.target, launch.kernel.descriptor
        self._sites: Sites = launch.site_tables.setdefault(Sites, Sites())
        readable, writable, global_cells = bounds.range_tables(launch.buffers)
        waves, workgroups = launch.waves_per_group, launch.waves_per_group // launch.waves_per_workgroup
        facts = np.zeros(1, LAUNCH)
        facts["waves_per_group"], facts["waves_per_workgroup"] = waves, launch.waves_per_workgroup
        facts["lds_size"], facts["lds_cells"] = launch.lds_size, -(-launch.lds_size // 4)
        facts["scratch_size"] = launch.scratch_size if launch.kernel.uses_dynamic_stack else descriptor.scratch_size
        facts["lds_races"] = bool(self._kinds & {"lds-race", "missing-wait"})
        facts["global_races"] = "global-race" in self._kinds
        facts["shares_one_cache"] = not (descriptor.wgp_mode or descriptor.split_workgroups)
        facts["queues"] = len(queues(target))
        for queue in queues(target):
            facts["is_ordered"][0, queue.number] = queue.ordered
            facts["largest"][0, queue.number] = queue.counter.largest

        meetings, columns = happens_before.meetings_per_group(workgroups), happens_before.HEARD + 1
        self._tables = Tables(
            facts,
            self._sites.table,
            self._sites.words,
            faults=np.zeros((0, len(PROBLEMS)), FAULT),
            waves=np.zeros(0, WAVE),
            loads=np.zeros((0, REGISTER_IDS), LOAD),
            clocks=np.zeros((0, waves, columns), np.int64),
            meeting_clocks=np.zeros((0, meetings, waves, columns), np.int64),
            meeting_nodes=np.zeros((0, meetings), np.int64),
            readable=readable,
            writable=writable,
            spots=np.zeros(launch.wave_size, np.int64),
            lds_history=new_history(int(facts["lds_cells"][0]) * workgroups * launch.resident_groups),
            global_history=new_history(global_cells if "global-race" in self._kinds else 0),
            scratch=conflicts.Scratch(
                heads=np.zeros(MOST_HEADS, np.int32),
                kept=np.zeros((LONGEST_LIST, 2), np.int64),
                nodes=lazy_zeros(happens_before.NODES, happens_before.NODE),
                stack=np.empty(happens_before.SEARCH_STACK, np.int64),
            ),
        )

    def observe(self, batch: EventBatch) -> None:
        events, addresses = batch
        if self._known_sites < len(self._launch.sites):
            self._add_sites()
        start = 0
        while start < len(events):
            pause, start = read_events(events, start, addresses, self._tables)
            if pause == Pause.RUNAWAY:
                raise Runaway
            if pause == Pause.NEEDS_ROOM:
                make_room(self._tables.lds_history if events["space"][start] == LDS else self._tables.global_history)
            if pause == Pause.NEEDS_SLOTS:
                self._add_slots()

    def end(self) -> None:
        pass

    def findings(self, deadlock: Deadlock | None = None) -> Iterator[Finding]:
        wording, faults = Wording(self._launch, self._freed), self._tables.faults
        places = sorted(np.argwhere(faults["count"]).tolist(), key=lambda place: faults[*place]["first_time"])
        found: dict[tuple[int, ...], Finding] = {}
        for site, problem in places:
            read_at, source = divmod(int(faults[site, problem]["address"]), 1 << ORIGIN_SHIFT)
            is_past_the_end = problem == uninitialized.UNDEFINED_USE and source == PAST_THE_END_SOURCE
            if is_past_the_end and faults[read_at - 1, bounds.STRAY_ACCESS]["count"]:
                continue  # the load missed its buffer altogether, and has a finding of its own
            finding = wording.finding(problem, site, faults[site, problem])
            # Two instructions that race do so in both orders, and that is one fault.
            other = int(faults[site, problem]["other_site"])
            mirror = (problem, other, site)
            if problem in (conflicts.LDS_RACE, conflicts.GLOBAL_RACE) and mirror in found:
                found[mirror] = replace(found[mirror], count=(found[mirror].count or 0) + (finding.count or 0))
            else:
                found[problem, site, other] = finding
        yield from found.values()
        if deadlock:
            yield wording.deadlock(deadlock)

    def _add_sites(self) -> None:
        self._known_sites = len(self._launch.sites)
        self._sites.catch_up(self._launch)
        faults = grown(self._tables.faults, self._known_sites)
        self._tables = self._tables._replace(sites=self._sites.table, words=self._sites.words, faults=faults)

    def _add_slots(self) -> None:
        tables, groups = self._tables, 2 * len(self._tables.meeting_nodes) or 1
        slots = groups * self._launch.waves_per_group
        self._tables = tables._replace(
            waves=grown(tables.waves, slots),
            loads=grown(tables.loads, slots),
            clocks=grown(tables.clocks, slots),
            meeting_clocks=grown(tables.meeting_clocks, groups),
            meeting_nodes=grown(tables.meeting_nodes, groups),
        )
