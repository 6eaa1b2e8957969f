"""A code object in device memory, and its translated blocks, linked into records that native code runs."""

import ctypes
import struct
import threading
from collections.abc import Callable
from functools import cache

import numpy as np

from wavetank.binary import CodeObject
from wavetank.engine.memory.host_arrays import Buffer, buffer_of
from wavetank.engine.scheduler import SAMPLE_INTERVAL, UNTRANSLATED_COST
from wavetank.engine.state import BLOCK_BUCKETS, RECORD_FIELDS, TAKEN_OFFSET, HandlerRecord, LinkedBlock, block_bucket
from wavetank.engine.translator import TranslatedBlock, Translator, Variant
from wavetank.engine.workgroup_layout import Layouts
from wavetank.errors import KernelFault
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import load_cached

_RECORD = struct.Struct(f"<QIi{RECORD_FIELDS}I")
_UNTRANSLATED = HandlerRecord(count=UNTRANSLATED_COST)

# Fusing takes about a millisecond an instruction, and saves a few nanoseconds each time that it runs. Waiting for
# that to pay off would be best for long blocks; a short one is too cheap to notice, so it is fused much sooner.
_RUNS_BEFORE_FUSING = 4_000
_MORE_RUNS_PER_INSTRUCTION = 100


class Image:
    """The device's copy of a code object. Its variables last from launch to launch."""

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
            self._code.setdefault(variant, CodeCache(translator, self.address))  # another thread may be here too
        return self._code[variant]

    def _segment_buffer(self, start: int, size: int, writable: bool) -> Buffer:
        name = "the code object's variables" if writable else "the code object's constants"
        address = self.address + start
        return Buffer(name, address, address, address + size, self._storage.to_host, writable, self.memory)


class CodeCache:
    """The linked blocks of one image, in one variant. Each is translated when a wave first reaches it."""

    def __init__(self, translator: Translator, base: int) -> None:
        self.translator, self._base = translator, base
        self.buckets = (ctypes.c_uint64 * BLOCK_BUCKETS)()
        self._blocks: dict[tuple[int, int], LinkedBlock] = {}
        # By a block's host address. Superseded records stay too: another thread may be running them.
        self._records: dict[int, list[ctypes.Array[ctypes.c_char]]] = {}
        self._lock = threading.RLock()

    def block(self, address: int, mode: int) -> int:
        """The host address of the block for a device address, which need not be translated yet."""
        with self._lock:
            if (address, mode) not in self._blocks:
                bucket = block_bucket(address)
                block = LinkedBlock(ctypes.addressof(_UNTRANSLATED), address, mode, self.buckets[bucket])
                self._blocks[address, mode] = block
                _publisher()(ctypes.addressof(self.buckets) + 8 * bucket, ctypes.addressof(block))
            return ctypes.addressof(self._blocks[address, mode])

    def translate(self, host_address: int) -> None:
        block = LinkedBlock.from_address(host_address)
        with self._lock:
            if host_address in self._records:
                return
            if not self.translator.instruction_at(block.address - self._base):
                raise KernelFault(f"a wave went to address {block.address:#x}, where there is no code")
            translated = self.translator.translate(block.address - self._base, block.mode)
            runs = _RUNS_BEFORE_FUSING + _MORE_RUNS_PER_INSTRUCTION * translated.length
            block.samples_until_hot = max(runs * translated.length // SAMPLE_INTERVAL, 4)
            self._link(host_address, translated)

    def fuse(self, host_address: int) -> None:
        """Translate a hot block again, with more care."""
        block = LinkedBlock.from_address(host_address)
        with self._lock:
            if len(self._records[host_address]) == 1:
                self._link(host_address, self.translator.translate(block.address - self._base, block.mode, is_hot=True))

    def _link(self, host_address: int, translated: TranslatedBlock) -> None:
        """Turn the names of handlers, and the offsets of successors, into host addresses."""
        records = ctypes.create_string_buffer(_RECORD.size * len(translated.calls))
        for number, (offset, name, fields) in enumerate(translated.calls):
            handler, padding = load_cached(name), [0] * (RECORD_FIELDS - len(fields))
            assert handler, "translating a block loads its handlers"
            _RECORD.pack_into(records, number * _RECORD.size, handler, offset, translated.length, *fields, *padding)
        successors = (self.block(self._base + offset, translated.mode) for offset in translated.successors)
        struct.pack_into("<QQ", records, len(records) - _RECORD.size + TAKEN_OFFSET, *successors)
        self._records.setdefault(host_address, []).append(records)
        _publisher()(host_address, ctypes.addressof(records))


@cache
def _publisher() -> Callable[[int, int], int]:
    """(address, pointer): store a pointer so that a thread which sees it also sees what it points to."""
    code = FunctionBuilder(2, for_python=True)
    code.fence("release")
    code.store(*code.parameters)
    code.leave()
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(code.finish().address)
