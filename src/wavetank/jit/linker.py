"""Compile functions, or fetch them from the cache, and load them into this process."""

import hashlib
import marshal
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property, partial

import llvmlite.binding as llvm

from wavetank.jit.compilation import Compilation, Effort, compile_object, new_machine
from wavetank.jit.host import Host, host
from wavetank.jit.object_merging import CannotMerge, MergedObject
from wavetank.jit.quick_source import for_quick_compiling
from wavetank.support import disk_cache as disk
from wavetank.support.forks import fork_safe_lock

OWN_NAME = "@OWN_NAME"
# Part of every cache key, with the source and the CPU. Change it when `compilation` or `quick_source` changes.
_RECIPE = f"5 {llvm.llvm_version_info}"

_BATCH_MARKS = {Effort.QUICK: "q", Effort.USUAL: "u"}  # which start the names of routines in batches
_ROUTINE_NAME = re.compile("[wqu][0-9a-f]{40}")
_BATCH_BYTES = 18_000  # of source: enough to dwarf what a batch costs to set up

_lock = fork_safe_lock()
_loaded: dict[str, int] = {}
_objects_linked = 0
_waiting: set[str] = set()  # those in the batches
_linking: set[bytes] = set()  # two processes may each have left a batch that needs the other's, which is a miss
_batches: list["_Batch"] = []  # in order; none calls a routine of a later one
_unwritten: dict[str, bytes] = {}  # entries of the cache, to write while waiting for the batches


def exclusively() -> AbstractContextManager[object]:
    """For work that two threads must not do at once, and that a fork must not cut short."""
    return _lock


def toolchain() -> str:
    return _toolchain(host())


@cache
def _toolchain(cpu: Host) -> str:
    return f"{_RECIPE} {cpu}"


class Routine:
    """A function whose source defines it as OWN_NAME. Once loaded, it stays for the life of the process."""

    def __init__(self, source: str, callees: Sequence["Routine"], effort: Effort = Effort.USUAL) -> None:
        self.name = "w" + hashlib.sha256(f"{toolchain()} {effort} {source}".encode()).hexdigest()[:40]
        self.source = source.replace(OWN_NAME, "@" + self.name)
        self.callees, self.effort = callees, effort
        self._compilation: Compilation | None = None

    @property
    def address(self) -> int:
        """Asking for this is what compiles and loads it."""
        with _lock:
            return self._load()

    def address_once_compiled(self) -> int:
        """As `address`, but zero while another thread compiles it. The routine must call no other.

        If an earlier process began that and ended first, as a HIP program's runtime is apt to, this one waits.
        """
        with _lock:
            if self._compilation is None and not _find(self.name):
                if disk.read(begun := f"{self.name}-begun") is not None:
                    return self._load()
                disk.write(begun, b"")
                self._compilation = Compilation(self.source, host(), self.effort)
                self._compilation.start(partial(disk.write, self.name))
            if self._compilation and self._compilation.is_done and self.name not in _loaded:
                _link(self.name, self._compilation.code())
            return _loaded.get(self.name, 0)

    @cached_property
    def quick(self) -> "BatchedRoutine":
        return BatchedRoutine(self, Effort.QUICK)

    def _load(self) -> int:
        if self.name not in _loaded:
            for callee in self.callees:
                callee._load()
            code = disk.read(self.name)
            if code is None:
                code = compile_object(self.source, host(), self.effort)
                disk.write(self.name, code)
            _link(self.name, code)
        return _loaded[self.name]

    def load(self) -> str:
        """Compile and load it. The result lists the routines that it needs, and last itself, for `load_cached`."""
        with _lock:
            self._load()
        return " ".join(self._load_order())

    def _load_order(self) -> list[str]:
        return [*dict.fromkeys(name for callee in self.callees for name in callee._load_order()), self.name]


class BatchedRoutine(Routine):
    """A routine that shares an object file with others that are due, which is quicker to compile and to load.

    `load` does not wait for that. Batches are compiled on other threads, the last once an address is needed.
    """

    def __init__(self, routine: Routine, effort: Effort) -> None:
        """With the least effort, all that it calls gets the least too."""
        self.name, self.effort = _BATCH_MARKS[effort] + routine.name[1:], effort
        self.source, self.callees = routine.source.replace(routine.name, self.name), routine.callees
        if effort is Effort.QUICK:
            self.source = for_quick_compiling(self.source)
            self.callees = [each.quick for each in dict.fromkeys(routine.callees)]
            for each in dict.fromkeys(routine.callees):
                self.source = self.source.replace(each.name, each.quick.name)

    @property
    def address(self) -> int:
        return load_cached(self.load())

    def _load(self) -> int:
        if self.name not in _waiting and not _find(self.name):
            for callee in self.callees:
                callee._load()
            _add_to_batch(self)
        return 0


def is_cached(load_order: str) -> bool:
    """Whether `load_cached` will find it. Unlike that, this compiles nothing as a rule."""
    with _lock:
        return all(name in _waiting or _find(name) for name in load_order.split())


def load_cached(load_order: str) -> int:
    """The address of the last of some routines, or zero unless each is loaded, waiting in a batch, or in the cache."""
    name = load_order.rpartition(" ")[2]
    if address := _loaded.get(name):
        return address
    with _lock:
        if not is_cached(load_order):
            return 0
        if name in _waiting:
            _finish_batches()
        return _loaded[name]


def is_loaded(load_order: str) -> bool:
    return load_order.rpartition(" ")[2] in _loaded


def objects_linked() -> int:
    """So far, by this process."""
    return _objects_linked


def bundle(load_orders: Iterable[str]) -> bytes | None:
    """One entry for `link_bundle`, of cached routines and all that they call. None if they cannot be merged."""
    merged, wanted = MergedObject(), sorted({name for each in load_orders for name in each.split()})
    try:
        while wanted:
            for name in wanted:
                if name not in merged.functions:
                    merged.add(_object_of(name))
            if not merged.functions.keys() >= set(wanted):
                return None
            wanted = [*filter(_ROUTINE_NAME.fullmatch, merged.undefined)]
    except CannotMerge:
        return None
    start = "t" + os.urandom(8).hex()
    return marshal.dumps((start, merged.functions, merged.code(start)))


def link_bundle(entry: bytes) -> None:
    start, offsets, code = marshal.loads(entry)
    with _lock:
        _link(start, code)
        text = _loaded.pop(start)
        _loaded.update({name: text + offset for name, offset in offsets.items() if name not in _waiting})


def _object_of(name: str) -> bytes:
    """Empty if the cache has none."""
    entry = disk.read(name) or b""
    if entry and name[0] in _BATCH_MARKS.values():
        return (disk.read(entry.decode()) or b"").split(b"\n", 2)[-1]
    return entry


def read_entry(key: str) -> bytes | None:
    return _unwritten.get(key) or disk.read(key)


def write_entry_soon(key: str, content: bytes) -> None:
    """If batches are due, then while they are compiled."""
    with _lock:
        (_unwritten.__setitem__ if _batches else disk.write)(key, content)


def _find(name: str) -> bool:
    """Load a routine if it is in the cache. A batched one's entry names its batch."""
    if name not in _loaded and (entry := disk.read(name)) is not None:
        if name[0] not in _BATCH_MARKS.values():
            _link(name, entry)
        elif entry not in _linking and (batch := disk.read(entry.decode())):
            _linking.add(entry)
            try:
                _link_batch(batch)
            finally:
                _linking.remove(entry)
    return name in _loaded


class _Batch:
    """Its entry in the cache is a line of the routines that it needs, a line of those that it holds, and its object."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.routines: dict[str, Routine] = {}
        self.size = 0
        self.compilation: Compilation | None = None

    def start(self) -> Compilation:
        """It takes no more routines from then on."""
        if self.compilation is None:
            try:
                self.compilation = Compilation(self._source(), host(), self.effort)
            except RuntimeError:  # LLVM refuses it, which must not stop all later code too
                _batches.clear()
                _waiting.clear()
                raise
            _unwritten.update(dict.fromkeys(self.routines, self.key.encode()))
            self.compilation.start()
        return self.compilation

    def _source(self) -> str:
        shared: dict[str, None] = {}
        bodies = []
        for routine in self.routines.values():
            head, keyword, body = routine.source.partition("define ")
            shared |= dict.fromkeys(head.splitlines())
            bodies.append(keyword + body)
        lines = [line for line in shared if line.partition("@")[2].partition("(")[0] not in self.routines]
        return "\n".join([*lines, *bodies])

    def entry(self) -> bytes:
        callees = (name for each in self.routines.values() for name in each._load_order())
        needs = dict.fromkeys(name for name in callees if name not in self.routines)
        return f"{' '.join(needs)}\n{' '.join(self.routines)}\n".encode() + self.start().code()

    @property
    def key(self) -> str:
        return "b" + hashlib.sha256(" ".join(self.routines).encode()).hexdigest()[:40]


def _add_to_batch(routine: Routine) -> None:
    if _batches and _batches[-1].effort is not routine.effort:
        _batches[-1].start()
    if not _batches or _batches[-1].compilation:
        _batches.append(_Batch(routine.effort))
    _batches[-1].routines[routine.name] = routine
    _batches[-1].size += len(routine.source)
    _waiting.add(routine.name)
    start_next_batch(_BATCH_BYTES)


def start_next_batch(least_size: int = _BATCH_BYTES // 3) -> None:
    """What a batch holds never depends on how soon others end, so a repeat makes the same ones."""
    with _lock:
        if _batches and _batches[-1].size >= least_size:
            _batches[-1].start()


def _finish_batches() -> None:
    start_next_batch(0)
    while _batches:
        batch = _batches[0]
        while _unwritten and not batch.start().is_done:
            disk.write(*_unwritten.popitem())
        _link_batch(entry := batch.entry())
        _unwritten[batch.key] = entry
        del _batches[0]
    while _unwritten:
        disk.write(*_unwritten.popitem())


def _link_batch(batch: bytes) -> None:
    needs, names, code = batch.split(b"\n", 2)
    if all(load_cached(name) for name in needs.decode().split()):
        _link(names.decode(), code)


def _link(names: str, code: bytes) -> None:
    global _objects_linked
    _objects_linked += 1
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    for name in names.split():
        _loaded[name] = _engine().get_function_address(name)
        _waiting.discard(name)


@cache
def _engine() -> llvm.ExecutionEngine:
    # llvmlite's memory manager keeps an object's sections together, which the small code model relies on.
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine(host()), use_lmm=True)
