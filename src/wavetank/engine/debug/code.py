"""A debugged launch's blocks. Each has a fast form, which is a plain launch's with gates, and a probed form.

Both have the same length and the same checkpoints, so the schedule is a plain launch's whichever runs.
"""

import ctypes
from collections.abc import Hashable, Sequence
from functools import cache, cached_property
from typing import NamedTuple, cast

from wavetank.engine.debug.access_probe import CONTROL_FIELD, AccessProbe
from wavetank.engine.debug.control import Control, Probe, Range, Segment
from wavetank.engine.debug.probes import gate, probe_before
from wavetank.engine.image import CodeCache
from wavetank.engine.lowering.forms import register_offset
from wavetank.engine.lowering.handlers import Handlers, fall_through, generalised
from wavetank.engine.lowering.pacing import issue_handler
from wavetank.engine.state import ACCUMULATOR_ROW, VECTOR_OFFSET, HandlerRecord, LinkedBlock, WaveState
from wavetank.engine.translator import HandlerCall, TranslatedBlock, Translator
from wavetank.isa import File, Instruction
from wavetank.isa.effects import effects
from wavetank.isa.properties import Direction, ExecutionUnit, MemorySpace, properties_of
from wavetank.isa.register_sets import (
    AGPRS,
    FIRST_ACCUMULATOR_ID,
    FIRST_VECTOR_ID,
    M0_MASK,
    SCALARS,
    SCC_MASK,
    VECTORS,
    VGPRS,
    runs,
    whole,
)
from wavetank.jit.linker import Routine
from wavetank.jit.request_cache import Tier, Tiered
from wavetank.semantics import SEMANTICS

Ranges = tuple[tuple[int, int], ...]  # of the bytes of a WaveState


class Marks(NamedTuple):
    """Instructions to listen for."""

    addresses: frozenset[int] = frozenset()
    registers: int = 0  # those that write any of these
    lds: bool = False  # those that may write to LDS


class Site:
    """An instruction, with the registers that it really names, and the mode that it runs in."""

    def __init__(self, instruction: Instruction, handlers: Handlers) -> None:
        self.instruction, self.setting, self.address = instruction, handlers.setting, instruction.address
        self.handlers, self.properties = handlers, properties_of(instruction)
        self.effects = effects(instruction, self.setting.target, self.setting.wave_size)
        self.is_indexed = self.effects.indexed or bool(self.setting.mode.indexed_slots)
        self.probe: Probe | None = None

    def writes(self, space: MemorySpace) -> bool:
        memory = self.properties.memory
        if memory and memory.is_copy:
            return memory.to_lds == (space is MemorySpace.LDS)
        return bool(memory and space in memory.spaces and memory.direction is not Direction.LOAD)

    def is_among(self, marks: Marks) -> bool:
        is_lds = marks.lds and self.writes(MemorySpace.LDS)
        return is_lds or self.address in marks.addresses or bool(self.effects.writes & marks.registers)

    @cached_property
    def inputs(self) -> Ranges:
        """What a trace records. A matrix instruction's operands are large, and steer nothing."""
        reads = self.effects.reads | (M0_MASK if self.is_indexed else 0)
        return ranges_of(
            reads & ~VECTORS if self.effects.unit is ExecutionUnit.MATRIX else reads, self.setting.wave_size
        )

    @cached_property
    def outputs(self) -> Ranges:
        return ranges_of(self.effects.writes, self.setting.wave_size)


def ranges_of(registers: int, wave_size: int) -> Ranges:
    ranges = [(4 * first, 4 * (first + count)) for first, count in runs(registers & SCALARS)]
    ranges += [(WaveState.scc.offset, WaveState.scc.offset + 4)] * bool(registers & SCC_MASK)
    for file, mask, base in ((File.VECTOR, VGPRS, FIRST_VECTOR_ID), (File.ACCUMULATOR, AGPRS, FIRST_ACCUMULATOR_ID)):
        for first, count in runs(whole(registers) & mask):
            start = register_offset(file, (first - base) // 2, wave_size)
            ranges.append((start, start + 2 * wave_size * count))
    return tuple(ranges)


def offsets_of(registers: int, wave_size: int) -> frozenset[int]:
    """Of each register."""
    ranges = ranges_of(registers, wave_size)
    return frozenset(
        at for start, end in ranges for at in range(start, end, 4 * wave_size if start >= VECTOR_OFFSET else 4)
    )


def range_list(ranges: Sequence[tuple[int, int]]) -> ctypes.Array[Range]:
    """As native code takes it, with an empty one at the end."""
    return (Range * (len(ranges) + 1))(*(Range(*each) for each in ranges))


class _Block(NamedTuple):
    host_address: int
    sites: list[Site]
    segments: dict[int, Segment]  # by the address of the first instruction


class DebugCode(CodeCache):
    """It serves one launch at a time, and is kept for the next."""

    fuses_across_blocks = False

    def __init__(self, translator: Translator, base: int) -> None:
        super().__init__(translator, base)
        self.control = Control()
        self.sites: list[Site] = []  # those that have probes
        self.rows = [0, 0]  # how many VGPRs and AGPRs the code so far may write
        self._by_host_address: dict[int, _Block] = {}
        self._segments: dict[int, tuple[Segment, list[Site], _Block]] = {}  # by their host addresses
        self._marks = Marks()
        self._kept: list[object] = []

    def mark(self, marks: Marks) -> None:
        if marks != self._marks:
            self._marks = marks
            for segment, sites, _ in self._segments.values():
                self._apply_marks(segment, sites)

    def _apply_marks(self, segment: Segment, sites: list[Site]) -> None:
        marked = [site.is_among(self._marks) for site in sites]
        segment.is_marked = any(marked)
        for site, is_marked in zip(sites, marked, strict=True):
            if site.probe:
                site.probe.is_marked = is_marked

    def _link(self, host_address: int, translated: TranslatedBlock) -> None:
        block = self._by_host_address.get(host_address) or self._new_block(host_address, translated)
        self._link_form(host_address, block, translated, "fast")
        if len(self._records[host_address]) == 2:  # it has turned out to be warm, so its probed form is made again too
            for segment in block.segments.values():
                segment.probed = 0

    def _new_block(self, host_address: int, translated: TranslatedBlock) -> _Block:
        linked = LinkedBlock.from_address(host_address)
        sites = [Site(*each) for each in self.translator.instructions_of(linked.address - self._base, linked.mode)]
        block = self._by_host_address[host_address] = _Block(host_address, sites, {})
        starts = {sites[0].address, *(call.offset for call in translated.calls if call.may_pause)}
        for site in sites:
            if site.address in starts:
                segment, members = Segment(ctypes.addressof(self.control)), list[Site]()
                block.segments[site.address] = segment
                self._segments[ctypes.addressof(segment)] = segment, members, block
            members.append(site)
            segment.length, segment.stores = len(members), segment.stores or site.writes(MemorySpace.GLOBAL)
            segment.is_marked |= site.is_among(self._marks)
            self._count_rows(site)
        return block

    def _count_rows(self, site: Site) -> None:
        """A kernel may use more than it declares."""
        writes = site.effects.writes
        vgprs = self.translator.code_object.target.vgprs_per_wave if site.is_indexed else 0
        self.rows[0] = max(self.rows[0], vgprs, ((writes & VGPRS).bit_length() - FIRST_VECTOR_ID + 1) // 2)
        self.rows[1] = max(self.rows[1], ((writes & AGPRS).bit_length() - FIRST_ACCUMULATOR_ID + 1) // 2)

    def register_ranges(self, vector_bytes: int, accumulator_bytes: int) -> Ranges:
        """All of a wave's state that may be in use, given what its kernel declares."""
        row = 4 * self.translator.wave_size
        accumulators = VECTOR_OFFSET + ACCUMULATOR_ROW * row
        vectors = 0, VECTOR_OFFSET + max(vector_bytes, self.rows[0] * row)
        return vectors, (accumulators, accumulators + max(accumulator_bytes, self.rows[1] * row))

    def _link_form(self, host_address: int, block: _Block, translated: TranslatedBlock, form: str) -> None:
        """A gate follows the checkpoints that begin its segment."""
        calls, gates = list(translated.calls), list[int]()
        positions = dict.fromkeys(block.segments, 0) | {c.offset: n + 1 for n, c in enumerate(calls) if c.may_pause}
        for address, position in positions.items():
            gates.append(position + len(gates))
            calls.insert(gates[-1], HandlerCall(address, gate(), _pointer(block.segments[address])))
        super()._link(host_address, translated._replace(calls=calls))
        first = LinkedBlock.from_address(host_address).first
        for segment, position in zip(block.segments.values(), gates, strict=True):
            setattr(segment, form, first + (position + 1) * ctypes.sizeof(HandlerRecord))

    def link_probed(self, segment_address: int) -> None:
        """Make the probed form of the segment's block."""
        block = self._segments[segment_address][2]
        linked, unused = LinkedBlock.from_address(block.host_address), LinkedBlock()
        quick = len(self._records[block.host_address]) == 1
        translated = self.translator.translate(linked.address - self._base, linked.mode, quick=quick)
        own: dict[int, list[HandlerCall]] = {site.address: [] for site in block.sites}
        falls_through = translated.calls[-1].handler == fall_through()
        for call in translated.calls[: -1 if falls_through else None]:
            own[call.offset].append(call)
        calls: list[HandlerCall] = []
        for site in block.sites:
            calls += self._with_probes(site, own[site.address], quick=quick)
        calls += translated.calls[-1:] * falls_through
        self._kept.append(unused)
        self._link_form(ctypes.addressof(unused), block, translated._replace(calls=calls), "probed")

    def _with_probes(self, site: Site, own: list[HandlerCall], *, quick: bool) -> list[HandlerCall]:
        control, address = ctypes.addressof(self.control), site.address
        if site.probe is None:
            lists = range_list(site.inputs), range_list(site.outputs)
            site.probe = Probe(control, len(self.sites), site.is_among(self._marks), *map(ctypes.addressof, lists))
            self.sites.append(site)
            self._kept.append(lists)
        pauses = max((number + 1 for number, call in enumerate(own) if call.may_pause), default=0)
        calls = [*own[:pauses], HandlerCall(address, probe_before(), _pointer(site.probe)), *own[pauses:]]
        semantics = SEMANTICS[site.instruction.mnemonic]
        if site.properties.memory and semantics.behaviour:
            form, fields = site.handlers.form(site.instruction)
            assert len(fields) <= CONTROL_FIELD
            fields = [*fields, *[0] * (CONTROL_FIELD - len(fields)), *_pointer(self.control)]
            # After what counts a copy as issued, and so gives it its time of landing.
            position = next(n for n in range(pauses + 1, len(calls)) if calls[n].handler != issue_handler())
            name = _access_probe(site, form).name(
                Tier.COMPLETE if quick and not site.writes(MemorySpace.GLOBAL) else Tier.OPTIMISED
            )
            calls.insert(position, HandlerCall(address, name, fields))
        return calls


def _pointer(structure: ctypes.Structure) -> list[int]:
    address = ctypes.addressof(structure)
    return [address & 0xFFFFFFFF, address >> 32]


@cache
def _access_probes(handlers: Handlers) -> dict[Hashable, Tiered]:
    return {}


def _access_probe(site: Site, form: Hashable) -> Tiered:
    instruction, setting = site.instruction, site.setting

    def build(_: Tier) -> Routine:
        tracer = AccessProbe(setting)
        tracer.trace(generalised(instruction))
        tracer.is_needed = True
        return cast(Routine, tracer.handler())

    known = _access_probes(site.handlers)
    if form not in known:
        known[form] = Tiered(f"debug access {site.handlers.name} {form}", build)
    return known[form]
