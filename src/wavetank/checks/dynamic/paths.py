"""Record the paths that waves take: every three blocks that one of them runs in a row."""

from wavetank.asm.cfg.from_paths import WAVE_START, Path
from wavetank.engine.events.format import Event, EventKind, ObservedLaunch
from wavetank.isa import Instruction
from wavetank.isa.properties import Flow, properties_of
from wavetank.observers.numba_support import cached_jit, grown, inline_jit, unsigned, with_fixed_types
from wavetank.observers.site_table import SiteTable
from wavetank.support.records import I32, Array, Record, as_numpy, zeros

_FIRST_SIZE = 128


class _Site(Record):
    ends_block: bool


class _Sites(SiteTable[_Site]):
    def _describe(self, site: _Site, instruction: Instruction) -> None:
        site.ends_block = properties_of(instruction).flow is not Flow.NEXT


class _Trail(Record):
    """The first sites of a wave's latest blocks. Sites count from 1 here, and 0 is none."""

    oldest: I32
    middle: I32
    newest: I32  # none, once that block has ended
    site: I32  # the latest to run


@inline_jit
def _insert(table: Array[_Trail], trail: _Trail) -> bool:
    """Whether it is new to the hash table."""
    index = (trail.oldest * 0x9E3779B1 + trail.middle * 0x85EBCA77 + trail.newest * 0xC2B2AE3D) >> 16
    while True:
        entry = table[unsigned(index & len(table) - 1)]
        if not entry.newest:
            entry.oldest, entry.middle, entry.newest = trail.oldest, trail.middle, trail.newest
            return True
        if entry.newest == trail.newest and entry.middle == trail.middle and entry.oldest == trail.oldest:
            return False
        index += 1


@with_fixed_types
@cached_jit
def _follow(
    events: Array[Event], start: int, sites: Array[_Site], trails: Array[_Trail], table: Array[_Trail], room: int
) -> tuple[int, int]:
    """Read until the end, a wave with no trail yet or a full table. Returns the next event and the room left."""
    for number in range(start, len(events)):
        event = events[unsigned(number)]
        if event.kind == EventKind.INSTRUCTION.value:
            trail = trails[event.slot]
            trail.site = event.site + 1
            if not trail.newest:
                trail.newest = trail.site
            if sites[event.site].ends_block:
                room -= _insert(table, trail)
                trail.oldest, trail.middle, trail.newest = trail.middle, trail.newest, 0
                if not room:
                    return number + 1, room
        elif event.kind == EventKind.WAVE_START.value:
            if event.slot >= len(trails):
                return number, room
            trail = trails[event.slot]
            trail.oldest = trail.middle = trail.newest = 0
    return len(events), room


class PathRecorder:
    def __init__(self, launch: ObservedLaunch) -> None:
        self._instructions = launch.sites
        self._sites: _Sites = launch.site_tables.get(_Sites) or launch.site_tables.setdefault(_Sites, _Sites(_Site))
        self._trails = zeros(_Trail, launch.waves_per_group)
        self._tables, self._room = [zeros(_Trail, _FIRST_SIZE)], _FIRST_SIZE // 2

    def observe(self, events: Array[Event]) -> None:
        self._sites.catch_up(self._instructions)
        number = 0
        while number < len(events):
            number, self._room = _follow(events, number, self._sites.table, self._trails, self._tables[-1], self._room)
            if not self._room:  # a path that comes again is entered again, which spares moving any
                self._room = 2 * len(self._tables[-1])
                self._tables.append(zeros(_Trail, 2 * self._room))
            elif number < len(events):
                self._trails = grown(self._trails, 2 * len(self._trails))

    def paths(self) -> frozenset[Path]:
        def address(site: int) -> int:
            return self._instructions[site - 1].address if site else WAVE_START

        tables = map(as_numpy, (*self._tables, self._trails))  # a trail that is within a block was cut short there
        rows = (row for table in tables for row in table[table["newest"] != 0].tolist())
        return frozenset(Path(tuple(map(address, sites)), address(stop) if stop else None) for *sites, stop in rows)
