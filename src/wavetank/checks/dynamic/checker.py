"""The observer that runs the checks over one launch, and owns their tables."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from wavetank.checks.dynamic.check import Context
from wavetank.checks.dynamic.event_loop import CHECKS, read_events
from wavetank.checks.dynamic.executed_code import findings_on
from wavetank.checks.dynamic.footprint import new_shadow_map
from wavetank.checks.dynamic.messages import Wording
from wavetank.checks.dynamic.padding import no_padding, padding_of
from wavetank.checks.dynamic.paths import PathRecorder
from wavetank.checks.dynamic.race.happens_before import new_order, with_clusters
from wavetank.checks.dynamic.sites import sites_of
from wavetank.checks.dynamic.state import Fault, Wave, new_launch
from wavetank.checks.dynamic.suspects import Cause, new_suspects
from wavetank.checks.dynamic.values import Ledgers, value_findings
from wavetank.checks.dynamic.verdicts import judge, shared_stores, with_suspects
from wavetank.checks.findings import Finding
from wavetank.checks.kinds import PATH_KINDS, Problem
from wavetank.engine.events.format import Event, EventBatch, ObservedLaunch
from wavetank.engine.faults import Deadlock
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.engine.replay.replayer import Replayer
from wavetank.observers.compiled import grown
from wavetank.support.records import as_numpy, zeros

_DEVICE_ALLOCATOR = "__ockl_dm_"
# One of these at a store already says that it loses updates.
_SHARING = (Problem.LDS_RACE, Problem.GLOBAL_RACE, Problem.LANE_CONFLICT, Problem.SLIGHT_CONFLICT)
_EXPLANATIONS = {problem: explain for check in CHECKS for problem, explain in check.explanations.items()}


class Checker:
    is_thread_safe, reads_terse_events = False, True

    def __init__(self, kinds: frozenset[str], freed: Iterable[Buffer], arguments: bytes) -> None:
        self._kinds, self._freed, self._arguments, self._known_sites = kinds, freed, arguments, 0
        self.ledgers: Ledgers = {}  # which the engine fills in

    def begin(self, launch: ObservedLaunch) -> None:
        self._launch = launch
        self._paths = None if self._kinds.isdisjoint(PATH_KINDS) else PathRecorder(launch)
        self._sites = sites_of(launch)
        self._context = Context(
            new_launch(launch, self._kinds),
            self._sites.table,
            self._sites.words,
            waves=zeros(Wave, 0),
            faults=zeros(Fault, 0, len(Problem)),
            shadow_map=new_shadow_map(launch.buffers, launch.wave_size),
            order=new_order(launch),
            suspects=new_suspects(),
            padding=no_padding(),
            instruction=zeros(Event, 1),
        )
        self._states = tuple(check.new_state(launch, self._kinds, self._context) for check in CHECKS)

    def observe(self, batch: EventBatch) -> None:
        if self._known_sites < len(self._launch.sites):
            self._add_sites()
        events, addresses = batch
        if self._paths:
            self._paths.observe(events)
        number, record = 0, self._context.launch[0]
        while (number := read_events(events, number, addresses, self._context, self._states)) < len(events):
            if record.is_paused:
                record.is_paused = False
                for check, state in zip(CHECKS, self._states, strict=True):
                    check.resume(state, events[number])
            elif events[number].slot >= len(self._context.waves):
                self._add_slots()
            else:
                self._context = self._context._replace(padding=padding_of(self._launch, self._arguments))
                record.knows_padding = True

    def end(self) -> None:
        pass

    def judge_suspects(self, replayer: Replayer) -> None:
        """After a launch that ran to its end. Any other keeps all its suspects."""
        wording = Wording(self._launch, self._freed, self._context.faults, frozenset())

        def is_wanted(cause: Cause) -> bool:
            words = _EXPLANATIONS[Problem(cause.problem)](wording, cause.site, cause.fault)
            return words is not None and words.kind in self._kinds

        judge(self._context.suspects, replayer, self._launch, is_wanted)

    def findings(self, deadlock: Deadlock | None = None) -> Iterator[Finding]:
        faults = with_suspects(self._context.faults, self._context.suspects)
        wording = Wording(self._launch, self._freed, faults, shared_stores(self._context.suspects))
        counted = np.argwhere(as_numpy(faults)["count"]).tolist()
        found: dict[tuple[int, int, int], Finding] = {}
        for site, problem in sorted(counted, key=lambda each: faults[each[0], each[1]].first_time):
            fault = faults[site, problem]
            if words := _EXPLANATIONS[Problem(problem)](wording, site, fault):
                finding, mirror = wording.finding(words, site, fault), (problem, fault.other_site, site)
                if words.is_symmetric and mirror in found:
                    found[mirror] = replace(found[mirror], count=(found[mirror].count or 0) + fault.count)
                else:
                    found[problem, site, fault.other_site] = finding
        sharing = (each for key, each in found.items() if key[0] in _SHARING and each.kind in self._kinds)
        shared = {place for each in sharing for place in _places(each)}
        kept = [
            each
            for (problem, _, _), each in found.items()
            if not (self._is_allocators_own(each) or (problem == Problem.LOST_UPDATE and _places(each) <= shared))
        ]
        yield from _without_duplicates(kept) if "global-race" in self._kinds else kept
        yield from value_findings(wording, self.ledgers)
        if self._paths:
            yield from findings_on(self._paths.paths(), self._launch, self._kinds.intersection(PATH_KINDS))
        if deadlock:
            yield wording.deadlock(deadlock)

    def _is_allocators_own(self, finding: Finding) -> bool:
        """ROCm's malloc passes its slabs from wave to wave by a protocol of its own, which no user can mend."""
        writer = self._launch.code_object.function_at(finding.sites[0].address)
        return finding.kind == "stale-read" and writer is not None and writer.name.startswith(_DEVICE_ALLOCATOR)

    def _add_sites(self) -> None:
        self._known_sites = len(self._launch.sites)
        self._sites.catch_up(self._launch.sites)
        faults = grown(self._context.faults, self._known_sites)
        self._context = self._context._replace(sites=self._sites.table, words=self._sites.words, faults=faults)

    def _add_slots(self) -> None:
        context, waves = self._context, self._context.launch[0].waves_per_cluster
        slots = 2 * len(context.waves) or waves
        order = with_clusters(context.order, slots // waves, waves)
        self._context = context._replace(waves=grown(context.waves, slots), order=order)
        self._states = tuple(check.with_slots(state, slots) for check, state in zip(CHECKS, self._states, strict=True))


def _places(finding: Finding) -> frozenset[object]:
    return frozenset(site.line or site.address for site in finding.sites)


def _without_duplicates(findings: Collection[Finding]) -> list[Finding]:
    """Lines that race in one wave are often a stale read in another, as when a release is missing. That is one bug."""
    racing = {_places(each) for each in findings if each.kind == "global-race"}
    return [each for each in findings if each.kind != "stale-read" or _places(each) not in racing]
