"""Translated blocks on disk, each as warm as it got, so that a later process has only to link them.

That is for plain launches. An observed block refers to sites, which are numbered as one process meets them.
"""

import hashlib
import marshal
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from wavetank.engine.packed_blocks import PackedBlocks
from wavetank.engine.translator import TranslatedBlock, Translator, Variant
from wavetank.jit import linker
from wavetank.jit.request_cache import keep, kept
from wavetank.support.source_digest import source_digest

_CHUNK_BYTES = 1 << 16  # of code, for each entry of the cache
_LONGEST_INSTRUCTION = 32  # bytes, with room to spare
_FEWEST_WORTH_SAVING = 100  # instructions
_FEWEST_WORTH_BUNDLING = 8  # objects

Place = tuple[int, int]  # a block's offset in the code object, and its mode
FUSED = -1


class SavedBlocks(NamedTuple):
    """Blocks that are linked together: one, or several that are fused."""

    places: Sequence[Place]
    packed: PackedBlocks
    hot_at: int  # after how many samples the one block is hot, or FUSED
    first_look: int = 0  # after how many its quick handlers may be worth optimising, if it has any


class SavedCode:
    """One code object's, in one variant."""

    def __init__(self, translator: Translator, memory: memoryview, variant: Variant) -> None:
        code_object, self._memory, self._decoded = translator.code_object, memory, translator.decoded_offsets
        self._code = [(each.address, each.address + each.size) for each in code_object.segments if each.executable]
        features = sorted(feature.name for feature in code_object.target.features)
        pacing = source_digest("asm")  # whose rules for waits place the checkpoints
        self._request = pacing and f"blocks of {self._code} {code_object.target} {features} {variant} {pacing}"
        self._declared = translator.declared
        self._chunks: dict[int, dict[Place, bytes]] = {}
        self._digests: dict[int, bytes] = {}
        self._needed: set[int] = set()  # the chunks that the blocks so far may depend on
        self._unsaved: list[SavedBlocks] = []
        self._unsaved_length = 0
        # Since the last launch: the handlers of restored blocks, and how many objects they took besides a bundle.
        self._bundle_request, self._restored, self._unbundled = "", set[str](), 0

    def find(self, place: Place) -> SavedBlocks | None:
        if (entry := self._chunk(place).get(place)) is None:
            return None
        places, records, handlers, blocks, starts, exits, hot_at, first_look, declared = marshal.loads(entry)
        if declared[places.index(place)] != self._declared_at(place):  # a descriptor can change without its code
            return None
        self._load(place, set(handlers))
        packed = PackedBlocks(records, handlers, [TranslatedBlock(*each) for each in blocks], starts, exits)
        return SavedBlocks(places, packed, hot_at, first_look)

    def _declared_at(self, place: Place) -> tuple[int, ...]:
        return tuple(self._declared.get(place[0], ()))

    def _load(self, place: Place, handlers: set[str]) -> None:
        """What a launch restores is bundled, under the first place whose handlers were not all loaded."""
        if missing := [each for each in handlers if not linker.is_loaded(each)]:
            if not self._bundle_request:
                self._bundle_request = f"bundle at {place} of {self._request_for(place[0] // _CHUNK_BYTES)}"
                if entry := kept(self._bundle_request):
                    linker.link_bundle(entry)
            before = linker.objects_linked()
            self._restored.update(filter(linker.is_cached, missing))
            self._unbundled += linker.objects_linked() - before
        self._restored.update(handlers.difference(missing))

    def add(self, blocks: SavedBlocks, *, is_warm: bool = True) -> None:
        self._unsaved.append(blocks)
        self._unsaved_length += _FEWEST_WORTH_SAVING if is_warm else blocks.packed.blocks[0].length

    @property
    def is_due(self) -> bool:
        return self._unsaved_length >= _FEWEST_WORTH_SAVING or bool(self._restored)

    def save(self) -> None:
        if self._unbundled >= _FEWEST_WORTH_BUNDLING and (entry := linker.bundle(self._restored)):
            keep(self._bundle_request, entry)
        self._bundle_request, self._restored, self._unbundled = "", set(), 0
        if self._unsaved_length >= _FEWEST_WORTH_SAVING:
            self._save_blocks()

    def _save_blocks(self) -> None:
        unsaved, self._unsaved, self._unsaved_length = self._unsaved, [], 0
        for each in unsaved:
            records, handlers, blocks, starts, exits = each.packed
            parts: Any = records, [*map(sys.intern, handlers)], [*map(tuple, blocks)], starts, exits
            declared = [*map(self._declared_at, each.places)]
            entry = marshal.dumps(([*each.places], *parts, each.hot_at, each.first_look, declared))
            for place in each.places:
                self._chunk(place)[place] = entry
        while self._decoded:
            offset = self._decoded.pop()
            self._needed |= {offset // _CHUNK_BYTES, (offset + _LONGEST_INSTRUCTION) // _CHUNK_BYTES}
        digests = {number: self._digest(number) for number in sorted(self._needed)}
        for number in {offset // _CHUNK_BYTES for each in unsaved for offset, _ in each.places if self._request}:
            keep(self._request_for(number), marshal.dumps((digests, self._chunks[number])))

    def _chunk(self, place: Place) -> dict[Place, bytes]:
        """Translation looks far ahead, so an entry also has the digests of the other chunks that it depends on."""
        number = place[0] // _CHUNK_BYTES
        if number not in self._chunks:
            entry = self._request and kept(self._request_for(number))
            digests, blocks = marshal.loads(entry) if entry else ({}, {})
            is_valid = all(self._digest(other) == digest for other, digest in digests.items())
            self._chunks[number] = blocks if is_valid else {}
            self._needed.update(digests if is_valid else ())
        return self._chunks[number]

    def _request_for(self, number: int) -> str:
        return f"{self._request} {number} {self._digest(number).hex()}"

    def _digest(self, number: int) -> bytes:
        """A library has tens of megabytes of code, of which a process uses little."""
        if number not in self._digests:
            start, stop = number * _CHUNK_BYTES, (number + 1) * _CHUNK_BYTES
            parts = (self._memory[max(start, low) : max(min(stop, high), 0)] for low, high in self._code)
            self._digests[number] = hashlib.sha256(b"".join(parts)).digest()
        return self._digests[number]
