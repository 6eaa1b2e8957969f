"""The checks that need a whole program: stream races, lost float atomics, unwritten results and leaks."""

import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from wavetank.binary import Symbol, plain_name
from wavetank.checks.findings import Finding, FindingLog, Findings, Site
from wavetank.checks.streams.accesses import READS, WRITES, Access, Memory, Mode, Operation
from wavetank.checks.streams.order import Stamp
from wavetank.checks.streams.races import Race
from wavetank.checks.streams.scopes import ScopeCheck
from wavetank.checks.streams.workspaces import ConcurrentAccesses, Workspaces
from wavetank.hip.aliases import PhysicalAccesses
from wavetank.hip.call_sites import HostCall, call_site
from wavetank.hip.client_process import ProgramMemory, Service
from wavetank.hip.device_heap import DeviceHeap
from wavetank.hip.granularity import Granularity
from wavetank.hip.graphs import NodeType, Work
from wavetank.hip.heap import Heap, HeapBlock, MemoryType
from wavetank.hip.host_accesses import HostWatch
from wavetank.hip.host_register import RegisteredMemory
from wavetank.hip.leaks import leaks
from wavetank.hip.page_watch import PageTable
from wavetank.hip.parts import Parts
from wavetank.hip.settings import ExecSettings
from wavetank.hip.unwritten_results import UnwrittenResults
from wavetank.runtime.memory import Allocation
from wavetank.target import Feature

if TYPE_CHECKING:
    from wavetank.checks.streams.fences import FenceRecorder
    from wavetank.checks.streams.recorder import AccessRecorder

# Verdicts wait for the device to be idle, unless it never is.
_USUAL_BACKLOG, _LONGEST_BACKLOG = 64, 4096
# A kernel may reach these through pointers in memory: the newest host allocations, up to a size.
_MOST_UNNAMED, _LARGEST_UNNAMED = 16, 16 << 20
# A kernel's first launches on such memory give the host time to come to its wait, so that one which reads a result
# too soon is not taken for one that polls it.
_HELD_LAUNCHES, _HOLD_SECONDS = 4, 0.1
_NOUNS = {NodeType.COPY: "a copy", NodeType.FILL: "a fill", NodeType.ALLOCATE: "an allocation", NodeType.FREE: "a free"}


class _Variable(NamedTuple):
    name: str
    address: int
    size: int


@dataclass
class Observed:
    """What watches one launch."""

    device: int | None
    recorder: "AccessRecorder | None"
    fences: "FenceRecorder | None"
    concurrent: ConcurrentAccesses
    accesses: list[Access] | None = None  # once it has ended without a fault

    @property
    def observers(self) -> list["AccessRecorder | FenceRecorder"]:
        return [each for each in (self.recorder, self.fences) if each]


class _Thread(threading.local):
    call = HostCall("", 0)
    id = 0  # as Linux knows it


class ProgramChecks:
    """Callers hold the runtime's lock."""

    def __init__(
        self,
        settings: ExecSettings,
        process: int,
        program: ProgramMemory,
        heap: Heap,
        device_heaps: Sequence[DeviceHeap],
        registered: RegisteredMemory,
        pager: Service,
        parts: Parts,
    ) -> None:
        self._options, self._reporter = settings.options, parts.reporter(settings.mailbox, None)
        self._process, self._heap, self._device_heaps, self._registered = process, heap, device_heaps, registered
        self._lock, self.thread = parts.lock, _Thread()
        self._order, self._races, self._unfinished = parts.order, parts.races, 0
        self.host = HostWatch(process, PageTable(process, pager), registered, self._order, self._races)
        self.granularity = Granularity(settings.target, registered)
        self.unwritten = UnwrittenResults(process, program, heap, self._options.check, self._reporter.unchecked)
        self._workspaces = Workspaces(
            lambda memory: heap.shadow(memory.address), self._is_private, self._takes_messages, self._reporter
        )
        self._finds_narrow_scopes = "stale-read" in self._options.check and heap.peers.are_several
        self._finds_races = "stream-race" in self._options.check or self._finds_narrow_scopes
        self._scopes = ScopeCheck(settings.target, self.granularity.scope_needed)
        if self._finds_narrow_scopes:
            self._races.on_shared = self._scopes.note_shared
            self._races.on_judged = lambda handoffs: self.report(self._scopes.judge(handoffs))
        self._finds_lost_atomics = "type-mismatch" in self._options.check
        self._finds_lost_atomics &= settings.target.has(Feature.FLOAT_ATOMICS_NEED_L2)
        self._allocated_by: dict[HeapBlock, HostCall] = {}
        self._host_blocks: dict[HeapBlock, None] = {}  # oldest first
        self._variables: dict[int, Mapping[str, Symbol]] = {}  # of each code object, by its address
        self._launches, self._waiting_threads = Counter[str](), 0
        heap.on_allocate, heap.on_free = self._note_allocated, self._note_freed
        registered.on_remove = self.host.forget

    def begin_call(self, call: HostCall, thread: int) -> None:
        self.thread.call, self.thread.id = call, thread
        self.report(self.unwritten.settle())

    # Streams

    def submit(self, work: Work, stream: str, after: Iterable[Stamp], *, is_in_graph: bool) -> tuple[Stamp, Work]:
        """Give the work its place in the order. It is to be run in the form that comes back."""
        call = work.origin or self.thread.call
        accesses = list(self._accesses_of(work, call))
        shared = self._host_memory_for(work, accesses) if self._finds_races else {}
        if self._races.backlog > (_LONGEST_BACKLOG if self._unfinished else _USUAL_BACKLOG):
            self.judge()
        self.host.prepare(shared, self.thread.call)
        stamp = self._order.submit(after)
        self.host.expect(shared, stamp, self.thread.id)
        kernel = work.launch.kernel.name if work.launch else ""
        name = plain_name(kernel) if kernel else _NOUNS.get(work.type, call.name) if is_in_graph else call.name
        where = f"in a graph on {stream}" if is_in_graph else f"on {stream}"
        operation = Operation(stamp, f"{name} {where}", kernel or call, kernel, is_in_graph)
        if self._finds_races and (accesses or kernel):
            self._races.add(operation)
        self._unfinished += 1
        if work.launch:
            self._variables[work.launch.image.address] = work.launch.image.code_object.variables
            self._launches[kernel] += bool(shared)
        is_held = bool(kernel and shared) and self._launches[kernel] <= _HELD_LAUNCHES
        not_before = time.monotonic() + _HOLD_SECONDS if is_held else 0
        run = partial(self._perform, operation, work, accesses, shared, call, self.thread.id, not_before)
        return stamp, Work(work.type, run, work.may_block)

    def observe(self, device: int | None) -> Observed:
        """For a launch. `device` is None if there is only one."""
        from wavetank.checks.streams.fences import FenceRecorder
        from wavetank.checks.streams.recorder import AccessRecorder  # which is slow to import

        is_needed = self._finds_races or self._finds_lost_atomics or "uninitialized" in self._options.check
        fences = FenceRecorder() if self._finds_narrow_scopes else None
        recorder = AccessRecorder(notes_messages=device is not None) if is_needed else None
        with self._lock:
            return Observed(device, recorder, fences, self._workspaces.before_launch(device))

    def after_launch(self, observed: Observed, findings: Findings) -> None:
        """Report on a launch that did not fault."""
        observed.accesses = self._close(observed, [replace(each, device=observed.device) for each in findings.every()])

    def _close(self, observed: Observed, findings: Sequence[Finding] = ()) -> list[Access]:
        """Even a launch that faulted may have used another's garbage. Returns what it touched."""
        recorder = observed.recorder
        recorded = recorder.accesses(self._memory_at) if recorder else ()
        accesses = [each for each in recorded if not any(heap.owns(each.memory) for heap in self._device_heaps)]
        stored, is_global = (recorder.garbage(), recorder.has_global_source) if recorder else ([], False)
        received = [each for each in recorder.received if self._takes_messages(each.memory)] if recorder else []
        self._workspaces.after_launch(
            observed.concurrent, findings, accesses, stored, received, has_global_source=is_global
        )
        return accesses

    def _is_private(self, memory: Memory) -> bool:
        """Ordinary device memory, which has no second address and which neither the host nor another process reads."""
        return isinstance(memory, HeapBlock) and not (
            memory.is_internal or memory.flags or memory in self._heap.exports
        )

    def _takes_messages(self, memory: Memory) -> bool:
        """Fine-grained device memory, which one device may write while another polls it."""
        is_fine = isinstance(memory, HeapBlock) and memory.kind is MemoryType.DEVICE and bool(memory.flags)
        return is_fine and self._heap.peers.are_several and "unwritten-copy" not in self._options.check

    @contextmanager
    def waiting_for(self, stamps: Sequence[Stamp]) -> Iterator[None]:
        self.host.cut(waits_for=stamps)
        self._waiting_threads += 1
        self._lock.notify_all()
        try:
            yield
        finally:
            self._waiting_threads -= 1

    def note_awaited(self, stamps: Sequence[Stamp]) -> None:
        if not all(each.is_awaited for each in stamps):
            self.host.note_awaited(stamps, self.thread.call)
            if not self._unfinished:
                self._judge()

    def _perform(
        self,
        operation: Operation,
        work: Work,
        accesses: list[Access],
        watched: Container[Memory],
        call: HostCall,
        thread: int,
        not_before: float,
    ) -> None:
        with self._lock:
            self._lock.wait_for(lambda: self._waiting_threads, not_before - time.monotonic())
            self.host.begin(operation, [each.memory for each in accesses], is_callback=work.type is NodeType.HOST)
            self._workspaces.before_transfer(accesses)
        result = work.run()
        with self._lock:
            if work.launch and result:
                observed = cast(Observed, result)
                accesses = self._close(observed) if observed.accesses is None else observed.accesses
                if observed.fences and observed.accesses and observed.device is not None:
                    self._scopes.add(operation, observed.device, observed.fences.reaches())
                atomics = [each for each in accesses if each.mode is Mode.FLOAT_ATOMIC and self._finds_lost_atomics]
                self.report(filter(None, (self.granularity.lost_atomic(each, operation.kernel) for each in atomics)))
                self._note_unwatched(operation, [each.memory for each in accesses if each.memory not in watched])
            operation.accesses = self._with_aliases(operation, accesses) if self._heap.reservations else accesses
            self.host.end(operation)
            self._unfinished -= 1
            if work.type is NodeType.COPY and work.regions:
                source, to = work.regions
                self.report(self.unwritten.note_written(to.address, to.address + to.reach))
                self.report(self.unwritten.note_copy(source, to, call, thread))
                return
            for access in accesses:
                if access.mode in WRITES:
                    self.report(self.unwritten.note_written(access.spans.starts[0], access.spans.ends[-1]))

    def _with_aliases(self, operation: Operation, accesses: list[Access]) -> list[Access]:
        physical = PhysicalAccesses(self._heap, accesses)
        if operation.kernel and "global-race" in self._options.check and physical.conflict():
            name = plain_name(operation.kernel)
            self._reporter.unchecked(f"races within {name}, in the bytes that it reaches through two mappings")
        return [*accesses, *physical]

    def _note_unwatched(self, operation: Operation, memories: Sequence[Memory]) -> None:
        if self._finds_races and any(self._is_on_host(each) for each in memories):
            self._reporter.unchecked(
                f"races between the host and {plain_name(operation.kernel)}, in host memory that its arguments do not "
                f"point to and that is over {_LARGEST_UNNAMED >> 20} MiB or not among the {_MOST_UNNAMED} newest"
            )

    def _is_on_host(self, memory: Memory) -> bool:
        return isinstance(memory, Allocation) and (memory in self._host_blocks or not isinstance(memory, HeapBlock))

    def _accesses_of(self, work: Work, call: HostCall) -> Iterator[Access]:
        def site_at(address: int) -> Site:
            return call_site(self._process, call)

        for region in work.regions:
            if memory := self._memory_at(region.address):
                spans = region.spans().within(memory.address, memory.address + memory.size)
                yield Access(memory, region.mode, spans, site_at)

    def _memory_at(self, address: int) -> Allocation | None:
        return self._heap.last_block_at(address) or self._registered.memory_at(address)

    def _host_memory_for(self, work: Work, accesses: Sequence[Access]) -> dict[Allocation, int | None]:
        """What the work may touch of the memory that the host can reach too, and where it may begin to write."""
        found = {each.memory: None if each.mode in READS else int(each.spans.starts[0]) for each in accesses}
        if work.launch and (self._host_blocks or self._registered.allocations()):
            arguments = work.launch.arguments
            for word in reversed(np.frombuffer(arguments, "i8", len(arguments) // 8).tolist()):  # outputs come last
                if word and (memory := self._memory_at(word)):
                    found.setdefault(memory, word)
            for newest_first in reversed(self._host_blocks), self._registered.newest_first():
                for memory in islice(newest_first, _MOST_UNNAMED):
                    if memory.size <= _LARGEST_UNNAMED:
                        found.setdefault(memory, None)
        return {cast(Allocation, memory): address for memory, address in found.items() if self._is_on_host(memory)}

    def judge(self) -> None:
        self.host.cut()
        self._judge()

    def _judge(self) -> None:
        self.report(race.finding(_fix(race), self._best_named(race)) for race in self._races.judge())

    def _best_named(self, race: Race) -> Memory:
        memory = race.later.access.memory
        for name, symbol in self._variables.get(memory.address, {}).items():
            if 0 <= race.spans.starts[0] - memory.address - symbol.address < symbol.size:
                return _Variable(f"the variable {plain_name(name)}", memory.address + symbol.address, symbol.size)
        return memory

    # Memory

    def _note_allocated(self, block: HeapBlock) -> None:
        if block.kind is not MemoryType.DEVICE and block.address:
            self._host_blocks[block] = None
        if "leak" in self._options.check and not block.is_internal:
            self._allocated_by[block] = self.thread.call

    def note_exporting(self, block: HeapBlock) -> None:
        self._workspaces.note_shared(block)

    def note_imported(self) -> None:
        if self._finds_races:
            self._reporter.unchecked("races between processes, in the memory that they share")

    def _note_freed(self, block: HeapBlock) -> None:
        self.host.forget(block)
        self.granularity.forget(block)
        self._workspaces.note_freed(block)
        self.report(self.unwritten.note_written(block.address, block.address + min(block.size, block.pages.size)))
        self._host_blocks.pop(block, None)
        self._variables.pop(block.address, None)
        self._allocated_by.pop(block, None)

    def note_end(self) -> None:
        """The program's destructors have run."""
        self.judge()
        left = {block: call for block, call in self._allocated_by.items() if block not in self._heap.pending_free}
        self.report(leaks(self._process, left))

    def note_gone(self) -> None:
        """The program has ended, in whatever way."""
        if self._races.backlog or self.host.is_watching:
            self.judge()

    def report(self, findings: Iterable[Finding]) -> None:
        if found := list(findings):
            log = FindingLog(self._options.check, self._options.suppressions)
            for finding in found:
                log.add(finding)
            self._reporter.findings(log.findings())


def _fix(race: Race) -> str:
    earlier, later = race.earlier.operation, race.later.operation
    if race.later.is_host:
        if race.earlier.access.mode in READS:
            return (
                "wait with hipStreamSynchronize or hipEventSynchronize before the host writes there, or use two buffers"
            )
        return "wait with hipStreamSynchronize or hipEventSynchronize before the host uses those bytes"
    if earlier.is_in_graph and later.is_in_graph:
        return "make one node depend on the other; in a capture, with hipEventRecord and hipStreamWaitEvent"
    fix = f"call hipEventRecord after {earlier.name}, and hipStreamWaitEvent before {later.name}"
    if isinstance(later.origin, HostCall) and race.later.access.mode is Mode.FREE and "Async" not in later.origin.name:
        awaited = "the null stream" if later.origin.name == "hipMemUnmap" else "the allocation's own device"
        return f"wait for {earlier.name} first; {later.origin.name} waits only for {awaited}"
    if race.earlier.access.mode is Mode.FREE:
        return f"free it only after {later.name}, with hipEventRecord there and hipStreamWaitEvent before the free"
    if isinstance(earlier.origin, HostCall) and not (earlier.is_in_graph or "Async" in earlier.origin.name):
        return f"{fix}; {earlier.origin.name} can return before it has finished"
    return fix
