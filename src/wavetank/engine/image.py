"""A code object in device memory, and its translated blocks, linked into records that native code runs."""

import ctypes
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from wavetank.binary import CodeObject
from wavetank.engine.fused_code import FusedBlocks, FusedRuns, with_own_handlers
from wavetank.engine.grouping import Outline, group_around, reachable_blocks
from wavetank.engine.lowering.fallback import Fallbacks
from wavetank.engine.memory.host_arrays import Buffer, buffer_of
from wavetank.engine.packed_blocks import PackedBlocks, pack, pack_alone
from wavetank.engine.saved_code import FUSED, Place, SavedBlocks, SavedCode
from wavetank.engine.scheduler import SAMPLE_INTERVAL, UNTRANSLATED_COST
from wavetank.engine.state import BLOCK_BUCKETS, HandlerRecord, LinkedBlock, block_bucket
from wavetank.engine.translator import HandlerCall, TranslatedBlock, Translator, Variant
from wavetank.engine.warming import Warmth
from wavetank.engine.workgroup_layout import Layouts
from wavetank.errors import KernelFault
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.request_cache import Tier
from wavetank.support.collector import collector_paused
from wavetank.support.forks import fork_safe_lock

if TYPE_CHECKING:
    from wavetank.engine.shortcuts import Shortcuts

_SHORT_LAUNCH = 64 * SAMPLE_INTERVAL  # in instructions
_UNTRANSLATED = HandlerRecord(count=UNTRANSLATED_COST)


class Image:
    """The device's copy of a code object. Its variables last from launch to launch."""

    saves_code = True

    def __init__(self, code_object: CodeObject, storage: Buffer | None = None) -> None:
        """`storage` is for a front end that hands out device addresses itself. Its owner is an array of bytes."""
        self.code_object = code_object
        self._storage = storage or buffer_of(np.zeros(code_object.image_size, np.uint8), "")
        self.memory = np.asarray(self._storage.owner, np.uint8)[: code_object.image_size]
        self.address = self._storage.address
        self.memory[:] = np.frombuffer(code_object.image(self.address), np.uint8)
        self.buffers = [self._segment_buffer(s.address, s.size, s.writable) for s in code_object.segments]
        self._code: dict[Variant, CodeCache] = {}
        self.layouts = Layouts(code_object.target)

    def code(self, variant: Variant) -> "CodeCache":
        if variant not in self._code:
            translator = Translator(self.code_object, self.memory.data, variant)
            is_saved = self.saves_code and variant.instrumentation is None
            saved = SavedCode(translator, self.memory.data, variant) if is_saved else None
            self._code.setdefault(variant, CodeCache(translator, self.address, saved))  # another thread may be here too
        return self._code[variant]

    def _segment_buffer(self, start: int, size: int, writable: bool) -> Buffer:
        name = "the code object's variables" if writable else "the code object's constants"
        address = self.address + start
        return Buffer(name, address, address, address + size, self._storage.to_host, writable, self.memory)


class CodeCache:
    """The linked blocks of one image, in one variant. Each is translated when a wave first reaches it."""

    fuses_across_blocks = True  # otherwise each record can still be run by itself

    def __init__(self, translator: Translator, base: int, saved: SavedCode | None = None) -> None:
        self.translator, self._base, self._saved = translator, base, saved
        self.buckets = (ctypes.c_uint64 * (BLOCK_BUCKETS + 1))()
        self._fallbacks = Fallbacks(self.buckets)
        self._blocks: dict[tuple[int, int], LinkedBlock] = {}
        # By a block's host address. Superseded records stay too: another thread may be running them.
        self._records: dict[int, list[bytearray]] = {}
        self._warmths: dict[int, Warmth] = {}  # of those that are not fused yet
        self._outlines: dict[int, Outline] = {}
        self._unsampled = Counter[int]()  # instructions of short launches, by their first blocks
        self._lock = fork_safe_lock()

    def block(self, address: int, mode: int) -> int:
        """The host address of the block for a device address, which need not be translated yet."""
        if block := self._blocks.get((address, mode)):
            return ctypes.addressof(block)
        with self._lock:
            if (address, mode) not in self._blocks:
                bucket = block_bucket(address)
                block = LinkedBlock(ctypes.addressof(_UNTRANSLATED), address, mode, self.buckets[bucket])
                self._blocks[address, mode] = block
                _publisher()(ctypes.addressof(self.buckets) + 8 * bucket, ctypes.addressof(block))
            return ctypes.addressof(self._blocks[address, mode])

    def translate(self, host_address: int) -> None:
        block = LinkedBlock.from_address(host_address)
        with self._lock, collector_paused():
            if host_address in self._records or self._restore(self._place(host_address)):
                return
            if not self.translator.instruction_at(block.address - self._base):
                raise KernelFault(f"a wave went to address {block.address:#x}, where there is no code")
            translated = self.translator.translate(block.address - self._base, block.mode, quick=True)
            warmth = self._warmths[host_address] = Warmth(translated, self.translator.instruction_at)
            block.samples_until_hot = warmth.samples_until_look
            self._outlines[host_address] = Outline(block.address, translated.length, self._successors(translated))
            self._note(host_address, translated)
            self._link(host_address, translated)

    def save(self) -> None:
        """Between launches."""
        if self._saved and self._saved.is_due:
            with self._lock:
                self._saved.save()

    def _place(self, host_address: int) -> Place:
        block = LinkedBlock.from_address(host_address)
        return block.address - self._base, block.mode

    def _note(self, host_address: int, translated: TranslatedBlock) -> None:
        """For later processes: a block that is linked by itself."""
        if self._saved:
            warmth, packed = self._warmths[host_address], pack_alone(translated)
            saved = SavedBlocks([self._place(host_address)], packed, warmth.hot_at, warmth.first_look * warmth.is_quick)
            self._saved.add(saved, is_warm=host_address in self._records)

    def _restore(self, place: Place) -> bool:
        """Link a block as an earlier process left it, unless the cache has lost some of its handlers."""
        if not (saved := self._saved and self._saved.find(place)):
            return False
        if not (records := saved.packed.linked(self._successors)):
            return False
        group = [self.block(self._base + offset, mode) for offset, mode in saved.places]
        for each, (offset, _), block in zip(group, saved.places, saved.packed.blocks, strict=True):
            self._outlines[each] = Outline(self._base + offset, block.length, self._successors(block))
            self._warmths.pop(each, None)
        if saved.hot_at == FUSED:
            self._publish_fused(group, saved.packed, records)
            return True
        warmth = self._warmths[group[0]] = Warmth(saved.packed.blocks[0], self.translator.instruction_at)
        warmth.restore(saved.hot_at, saved.first_look)
        LinkedBlock.from_address(group[0]).samples_until_hot = warmth.samples_until_look
        translate = partial(self.translator.translate, *place, quick=True)
        self._publish(group, saved.packed, records, lambda index: _completion(translate().calls[index]))
        return True

    def warm(self, host_address: int) -> None:
        """For a block that has had its samples: translate it again with more care, if that pays by now."""
        block = LinkedBlock.from_address(host_address)
        with self._lock:
            if not (warmth := self._warmths.get(host_address)):
                return
            if warmth.is_restored and warmth.samples_until_look < warmth.hot_at:
                warmth.block = self.translator.translate(*self._place(host_address), quick=True)
            first_look = warmth.first_look
            if warmth.look():
                if warmth.is_hot:
                    return self.fuse(host_address, may_wait=not warmth.group)
                self._link(host_address, translated := self._translated(host_address))
                self._note(host_address, translated)
            elif warmth.first_look > 2 * first_look:
                self._note(host_address, warmth.block)
            block.samples_until_hot = warmth.samples_until_look

    def note_launch(self, entry: int, instructions: int) -> None:
        """Each launch of a kernel is sampled at the same points, which in a short one miss much of it, or all.

        So what those execute is also shared out among the kernel's blocks, as if they all ran equally often.
        """
        if instructions >= _SHORT_LAUNCH:
            return
        self._unsampled[entry] += instructions
        if self._unsampled[entry] < _SHORT_LAUNCH:
            return
        with self._lock:
            samples, reached = self._unsampled.pop(entry, 0) / SAMPLE_INTERVAL, reachable_blocks(entry, self._outlines)
            total = sum(reached.values())
            for each, length in reached.items():
                if warmth := self._warmths.get(each):
                    block = LinkedBlock.from_address(each)
                    whole = warmth.credit(samples * length / total)
                    block.samples_until_hot = max(block.samples_until_hot - whole, 0)
                    if not block.samples_until_hot:
                        self.warm(each)

    def fuse(self, host_address: int, *, may_wait: bool = False) -> None:
        """Fuse a block with those around it. With `may_wait`, that is done now only if nothing has to be compiled."""
        with self._lock:
            if host_address not in self._warmths:
                return
            is_whole = self.fuses_across_blocks and not self.translator.is_observed
            group = self._group_of(host_address) if is_whole else [host_address]
            blocks = [self._translated(each, is_hot=True) for each in group]
            fused = (
                FusedBlocks(group, blocks, self._successors, self.translator.wave_size)
                if is_whole
                else self._fused_alone(*blocks)
            )
            if may_wait and not fused.is_built:
                return self._wait_to_fuse(group, blocks)
            if not isinstance(fused, FusedBlocks):
                self._link(host_address, fused.block())
            else:
                packed = pack(fused.blocks())
                self._publish_fused(group, packed, self._linked(packed))
                if self._saved:
                    self._saved.add(SavedBlocks([*map(self._place, group)], packed, FUSED))
            for each in group:
                del self._warmths[each]

    def _fused_alone(self, block: TranslatedBlock) -> "FusedRuns | Shortcuts":
        if not self.translator.has_shortcuts:
            return FusedRuns(block)
        from wavetank.engine.shortcuts import Shortcuts

        return Shortcuts(block)

    def _translated(self, host_address: int, *, is_hot: bool = False) -> TranslatedBlock:
        return self.translator.translate(*self._place(host_address), is_hot=is_hot)

    def _successors(self, translated: TranslatedBlock) -> list[int]:
        return [self.block(self._base + offset, translated.mode) for offset in translated.successors]

    def _group_of(self, host_address: int) -> list[int]:
        """Once chosen it stays, so that a later process finds its code in the cache at the first look."""
        if (group := self._warmths[host_address].group) and all(each in self._warmths for each in group):
            return group
        samples = {
            each: warmth.samples(0 if warmth.is_hot else LinkedBlock.from_address(each).samples_until_hot)
            for each, warmth in self._warmths.items()
        }
        return group_around(host_address, self._outlines, samples)

    def _wait_to_fuse(self, group: list[int], blocks: Sequence[TranslatedBlock]) -> None:
        for each, block in zip(group, blocks, strict=True):
            linked, warmth = LinkedBlock.from_address(each), self._warmths[each]
            left = 0 if warmth.is_hot else linked.samples_until_hot
            warmth.wait_to_fuse(group, sum(block.length for block in blocks), left)
            linked.samples_until_hot = warmth.samples_until_look
            self._link(each, waiting := with_own_handlers(block))
            self._note(each, waiting)

    def _link(self, host_address: int, translated: TranslatedBlock) -> None:
        calls = translated.calls
        complete = (lambda index: _completion(calls[index])) if any(call.fallback for call in calls) else None
        packed = pack_alone(translated)
        self._publish([host_address], packed, self._linked(packed), complete)

    def _linked(self, packed: PackedBlocks) -> bytearray:
        records = packed.linked(self._successors)
        assert records, "translating a block loads its handlers"
        return records

    def _publish_fused(self, group: Sequence[int], packed: PackedBlocks, records: bytearray) -> None:
        self._publish(group, packed, records, None)
        for each in group:
            _publisher()(each + LinkedBlock.tracks_writes.offset, 1)

    def _publish(
        self, group: Sequence[int], packed: PackedBlocks, records: bytearray, complete: Callable[[int], str] | None
    ) -> None:
        """Have the blocks run their linked records from now on. `complete` is for brief handlers."""
        first = ctypes.addressof(ctypes.c_char.from_buffer(records))
        if complete:
            self._fallbacks.add(first, complete)
        for host_address, start in zip(group, packed.starts, strict=True):
            self._records.setdefault(host_address, []).append(records)
            _publisher()(host_address, first + start)


def _completion(call: HandlerCall) -> str:
    return call.fallback.name(Tier.COMPLETE) if call.fallback else call.handler


@cache
def _publisher() -> Callable[[int, int], int]:
    """(address, pointer): store a pointer so that a thread which sees it also sees what it points to."""
    code = FunctionBuilder(2, for_python=True)
    code.fence("release")
    code.store(*code.parameters)
    code.leave()
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(code.finish().address)
