"""Present the engine's events to users' plugins. A table is built only if some plugin asks for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.events.format import SCATTERED, Addresses, EventBatch, EventKind, Events, ObservedLaunch, Observer
from wavetank.isa import format_instruction, register_sets
from wavetank.isa.effects import effects
from wavetank.runtime.plugins import Batch, Dispatch, Site
from wavetank.semantics.wave import Space

_KINDS: dict[str, Mapping[EventKind, str]] = {
    "workgroups": {EventKind.WORKGROUP_START: "start", EventKind.WORKGROUP_END: "end"},
    "waves": {EventKind.WAVE_START: "start", EventKind.WAVE_END: "end"},
    "instructions": {EventKind.INSTRUCTION: ""},
    "registers": {EventKind.INSTRUCTION: ""},
    "memory": {EventKind.READ: "read", EventKind.WRITE: "write", EventKind.ATOMIC: "atomic"},
    "barriers": {EventKind.BARRIER_SIGNAL: "signal", EventKind.BARRIER_WAIT: "wait"},
}
_SPACES = {Space.GLOBAL.value: "global", Space.LDS.value: "lds", Space.PRIVATE.value: "scratch"}
# Each file's mask, its first id, and the ids in a register.
_FILES = {
    "s": (register_sets.SCALARS, 0, 1),
    "scc": (register_sets.SCC_MASK, register_sets.SCC_ID, 1),
    "v": (register_sets.VGPRS, register_sets.FIRST_VECTOR_ID, 2),
    "a": (register_sets.AGPRS, register_sets.FIRST_ACCUMULATOR_ID, 2),
}
_RANGE = np.dtype([("kind", "U5"), ("file", "U3"), ("first", np.int32), ("count", np.int32)])


class PluginAdapter:
    is_thread_safe = False

    def __init__(self, plugins: Sequence[Observer[Dispatch, Batch]]) -> None:
        self._plugins, self._time = plugins, 0
        self._sites: list[Site] = []
        self._ranges: list[tuple[str, str, int, int]] = []
        self._range_starts = [0]

    def begin(self, launch: ObservedLaunch) -> None:
        self._launch, shape = launch, launch.shape
        buffers, seen = {}, Counter[str]()
        for buffer in launch.buffers:
            seen[buffer.name] += 1  # a code object has several segments of constants
            name = buffer.name if seen[buffer.name] == 1 else f"{buffer.name}, part {seen[buffer.name]}"
            buffers[name] = range(buffer.start, buffer.end)
        names = launch.kernel.name, launch.code_object.target.name
        for plugin in self._plugins:
            plugin.begin(Dispatch(*names, shape.grid, shape.block, launch.wave_size, buffers, self._sites))

    def observe(self, batch: EventBatch) -> None:
        self._describe_new_sites()
        events, addresses, time = batch[0].copy(), batch[1].copy(), self._time
        tables = Batch(cache(lambda name: self._table(name, events, addresses, time)))
        self._time += len(events)
        for plugin in self._plugins:
            plugin.observe(tables)

    def end(self) -> None:
        for plugin in self._plugins:
            plugin.end()

    def _describe_new_sites(self) -> None:
        code, wave_size = self._launch.code_object, self._launch.wave_size
        for instruction in self._launch.sites[len(self._sites) :]:
            line, text = code.source_line(instruction.address), format_instruction(instruction, code.target, wave_size)
            self._sites.append(Site(instruction.address, instruction.mnemonic, text, str(line) if line else None))
            found = effects(instruction, code.target, wave_size)
            for kind, mask in (("read", found.reads), ("write", found.writes)):
                for file, (ids, base, step) in _FILES.items():
                    runs = register_sets.runs(register_sets.whole(mask) & ids)
                    self._ranges += [(kind, file, (first - base) // step, count // step) for first, count in runs]
            self._range_starts.append(len(self._ranges))

    def _table(self, name: str, everything: Events, addresses: Addresses, first_time: int) -> NDArray[Any]:
        chosen = np.flatnonzero(np.isin(everything["kind"], list(_KINDS[name])))
        columns: dict[str, NDArray[Any]] = {}
        if name == "registers":
            starts, sites = np.array(self._range_starts), everything["site"][chosen]
            counts = starts[sites + 1] - starts[sites]
            rows = np.repeat(starts[sites] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
            chosen, ranges = np.repeat(chosen, counts), np.array(self._ranges, _RANGE)[rows]
            columns = {field: ranges[field] for field in _RANGE.names or ()}
        events = everything.take(chosen)
        if len(_KINDS[name]) > 1:
            columns["kind"] = _named(events["kind"], _KINDS[name])
        if name == "barriers":
            columns |= {"barrier": events["barrier"], "phase": events["phase"]}
        if name == "memory":
            columns |= {"space": _named(events["space"], _SPACES), "size": events["size"]}
            columns["addresses"] = self._lane_addresses(events, addresses)
        shared = ("workgroup", "wave", "site", "lanes")[: {"workgroups": 1, "waves": 2, "barriers": 3}.get(name, 4)]
        columns = {"time": chosen + first_time, **{field: events[field] for field in shared}, **columns}
        if "lanes" in columns:
            columns["lanes"] = columns["lanes"].view(np.uint64)
        table = np.empty(len(events), [(field, each.dtype, each.shape[1:]) for field, each in columns.items()])
        for field, column in columns.items():
            table[field] = column
        return table

    def _lane_addresses(self, events: Events, addresses: Addresses) -> NDArray[np.uint64]:
        lanes, is_listed = np.arange(self._launch.wave_size), events["stride"] == SCATTERED
        found = events["address"][:, None] + np.where(is_listed, 1, events["stride"])[:, None] * lanes
        found[is_listed] = addresses[found[is_listed]]
        return np.where(events["lanes"][:, None] >> lanes & 1, found, 0).astype(np.uint64)


def _named(numbers: NDArray[Any], names: Mapping[Any, str]) -> NDArray[np.str_]:
    return np.array([names.get(number, "") for number in range(max(names) + 1)]).take(numbers)
