"""A code object in device memory, translated block by block as waves reach it."""

import ctypes
import struct
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine import abi
from wavetank.engine.lowering.handlers import Handlers, count_units, fall_through, handlers_for
from wavetank.engine.lowering.mma.reuse_plan import PLAN_FIELD, product_plans
from wavetank.engine.lowering.tracer import Setting
from wavetank.engine.memory.host_arrays import Buffer, buffer_of
from wavetank.engine.scheduler import SLICE, UNTRANSLATED_COST
from wavetank.engine.state import BLOCK_BUCKETS, RECORD_FIELDS, TAKEN_OFFSET, Block, Record, block_bucket
from wavetank.engine.swap_loops import SwapLoops
from wavetank.errors import KernelFault, UnsupportedError
from wavetank.isa import Instruction, branch_target, decode, format_instruction, with_vgpr_banks
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.jit.builder import Function
from wavetank.semantics import SEMANTICS
from wavetank.semantics.mode import Mode
from wavetank.semantics.scalar.state import unless_skipped
from wavetank.target import Feature

_LONGEST_BLOCK = 1024
_RECORD = struct.Struct(f"<QIi{RECORD_FIELDS}I")
_UNTRANSLATED = Record(count=UNTRANSLATED_COST)

# Fusing takes about a millisecond an instruction, and saves a few nanoseconds each time that it runs. Waiting for
# that to pay off would be best for long blocks; a short one is too cheap to notice, so it is fused much sooner.
_RUNS_BEFORE_FUSING = 4_000
_MORE_RUNS_PER_INSTRUCTION = 100


class Variant(NamedTuple):
    """What a translation depends on, besides the code."""

    wave_size: int
    exact_numerics: bool = False
    counts_units: bool = False
    tracks_definedness: bool = False


class Step(NamedTuple):
    instruction: Instruction
    handler: int
    fields: Sequence[int] = ()


@dataclass
class _Translation:
    block: Block
    # Each with the registers that it really names, and the handlers for the mode that it runs in.
    instructions: list[tuple[Instruction, Handlers]] = field(default_factory=list)
    last_mode: int = 0
    # Superseded records stay too: another thread may be running them.
    records: list[ctypes.Array[ctypes.c_char]] = field(default_factory=list)


class Image:
    """The device's copy of a code object. Its variables last from launch to launch."""

    def __init__(self, code_object: CodeObject, place: Buffer | None = None) -> None:
        """`place` is for a front end that hands out device addresses itself. Its owner is an array of bytes."""
        self.code_object = code_object
        self._place = place or buffer_of(np.zeros(code_object.image_size, np.uint8), "")
        self.memory = np.asarray(self._place.owner, np.uint8)[: code_object.image_size]
        self.address = self._place.address
        self.memory[:] = np.frombuffer(code_object.image(self.address), np.uint8)
        self.buffers = [self._segment_buffer(s.address, s.size, s.writable) for s in code_object.segments]
        self._programs: dict[tuple[Variant, type[Program]], Program] = {}
        self._templates: dict[Hashable, abi.WaveTemplates] = {}

    def program(self, variant: Variant, kind: "type[Program]") -> "Program":
        key = variant, kind
        return self._programs.get(key) or self._programs.setdefault(key, kind(self, variant))

    def wave_templates(self, kernel: KernelInfo, shape: abi.Shape) -> abi.WaveTemplates:
        key = kernel.name, shape.block, abi.partial_block(shape), shape.cluster
        if key not in self._templates:
            self._templates[key] = abi.wave_templates(kernel, self.code_object.target, shape)
        return self._templates[key]

    def _segment_buffer(self, start: int, size: int, writable: bool) -> Buffer:
        name = "the code object's variables" if writable else "the code object's constants"
        address = self.address + start
        return Buffer(name, address, address, address + size, self._place.to_host, writable, self.memory)


class Program:
    """The translated blocks of one image, in one variant."""

    def __init__(self, image: Image, variant: Variant) -> None:
        self.code_object, self.base, self.wave_size = image.code_object, image.address, variant.wave_size
        self._variant = variant
        self.buckets = (ctypes.c_uint64 * BLOCK_BUCKETS)()
        self._decode = cache(partial(_decode_at, image.code_object, image.memory.data, self.wave_size))
        self._swap_loops = SwapLoops(self._decode, self.code_object.target, self.wave_size)
        self._by_place: dict[tuple[int, int], Block] = {}
        self._by_host_address: dict[int, _Translation] = {}
        self._handlers: dict[int, Handlers] = {}
        self._lock = threading.RLock()

    def block(self, address: int, mode: int) -> int:
        """The host address of the Block for a device address, which need not be translated yet."""
        with self._lock:
            if (address, mode) not in self._by_place:
                bucket = block_bucket(address)
                block = Block(ctypes.addressof(_UNTRANSLATED), address, mode, self.buckets[bucket])
                self._by_host_address[ctypes.addressof(block)] = _Translation(block)
                self._by_place[address, mode] = block
                _publisher()(ctypes.addressof(self.buckets) + 8 * bucket, ctypes.addressof(block))
            return ctypes.addressof(self._by_place[address, mode])

    def translate(self, host_address: int) -> None:
        with self._lock:
            translation = self._by_host_address[host_address]
            block = translation.block
            if block.first != ctypes.addressof(_UNTRANSLATED):
                return
            steps, length = self._read_block(translation), len(translation.instructions)
            runs = _RUNS_BEFORE_FUSING + _MORE_RUNS_PER_INSTRUCTION * length
            block.samples_until_hot = max(runs * length // SLICE, 4)
            self._install(translation, steps)

    def fuse(self, host_address: int) -> None:
        """Translate a hot block again, with more care."""
        with self._lock:
            translation = self._by_host_address[host_address]
            if len(translation.records) == 1:
                self._install(translation, self._hot_steps(translation.instructions))

    def _hot_steps(self, block: Sequence[tuple[Instruction, Handlers]]) -> list[Step]:
        """Each run of arithmetic gets one handler, made for it."""
        block = [pair for pair in block if _has_effect(pair[0])]
        steps, plans, place = [], product_plans(block), 0
        while place < len(block):
            first, handlers = block[place]
            rest = [instruction for instruction, _ in block[place:]]
            length = max(handlers.fusable_length(rest), 1)
            if length > 1:
                steps.append(Step(first, handlers.fused(rest[:length])))
            else:
                steps += self._steps_for(first, handlers, plans.get(place, ()))
            place += length
        return steps

    def instruction_at(self, offset: int) -> Instruction | None:
        return self._decode(offset)

    def describe(self, offset: int) -> str:
        """An instruction and its source line, as errors show them."""
        instruction = self.instruction_at(offset)
        text = format_instruction(instruction, self.code_object.target, self.wave_size) if instruction else ""
        return "  ".join(str(part) for part in (self.code_object.source_line(offset), f"{offset:#x}", text) if part)

    def _in_mode(self, instruction: Instruction, mode: Mode) -> tuple[Instruction, Handlers]:
        target, semantics = self.code_object.target, SEMANTICS.get(instruction.mnemonic)
        instruction = unless_skipped(instruction, mode, target)
        if target.has(Feature.VGPR_BANKS):
            instruction = with_vgpr_banks(instruction, mode.vgpr_banks)
            # Renumbering is all that the banks do, so most handlers can serve whatever they are.
            if not (semantics and (semantics.exact or semantics.ends_block)):
                mode = mode.with_vgpr_banks(0)
        if mode.bits not in self._handlers:
            self._handlers[mode.bits] = handlers_for(
                Setting(target, self.wave_size, mode, self._variant.exact_numerics)
            )
        return instruction, self._handlers[mode.bits]

    def _steps_for(self, instruction: Instruction, handlers: Handlers, plan: Sequence[int] = ()) -> list[Step]:
        if not _has_effect(instruction):
            return []
        handler, fields = handlers.single(instruction)
        return [Step(instruction, handler, [*fields, *[0] * (PLAN_FIELD - len(fields)), *plan])]

    def _read_block(self, translation: _Translation) -> list[Step]:
        """What cannot run ends the block before it, and is an error only once a wave gets there."""
        block = translation.block
        offset, mode = block.address - self.base, Mode(block.mode)
        instructions: list[tuple[Instruction, Handlers]] = []
        steps = []
        while len(instructions) < _LONGEST_BLOCK and (decoded := self.instruction_at(offset)):
            instruction, handlers = self._in_mode(self._swap_loops.marked(decoded), mode)
            try:
                steps += self._steps_for(instruction, handlers)
            except UnsupportedError as error:
                if instructions:
                    break
                raise UnsupportedError(f"cannot run this instruction: {error}\n  {self.describe(offset)}") from None
            instructions.append((instruction, handlers))
            semantics = SEMANTICS[instruction.mnemonic]
            if semantics.ends_block:
                break
            offset, mode = instruction.end, semantics.next_mode(mode, instruction) if semantics.next_mode else mode
        if not instructions:
            raise KernelFault(f"a wave went to address {block.address:#x}, where there is no code")
        translation.instructions, translation.last_mode = instructions, mode.bits
        return steps

    def _install(self, translation: _Translation, steps: Sequence[Step]) -> None:
        block, last = translation.block, translation.instructions[-1][0]
        if not SEMANTICS[last.mnemonic].ends_block:
            steps = [*steps, Step(last, fall_through())]
        if self._variant.counts_units:
            counts = Counter(properties_of(instruction).unit for instruction, _ in translation.instructions)
            steps = [Step(last, count_units(), [counts[unit] for unit in ExecutionUnit]), *steps]
        records = ctypes.create_string_buffer(_RECORD.size * len(steps))
        for number, (instruction, handler, fields) in enumerate(steps):
            padding = [0] * (RECORD_FIELDS - len(fields))
            count = len(translation.instructions)
            _RECORD.pack_into(records, number * _RECORD.size, handler, instruction.address, count, *fields, *padding)
        label = branch_target(last)
        following = self.block(self.base + last.end, translation.last_mode)
        taken = following if label is None else self.block(self.base + label, translation.last_mode)
        struct.pack_into("<QQ", records, len(records) - _RECORD.size + TAKEN_OFFSET, taken, following)
        translation.records.append(records)
        _publisher()(ctypes.addressof(block), ctypes.addressof(records))


def _decode_at(code_object: CodeObject, memory: memoryview, wave_size: int, offset: int) -> Instruction | None:
    for segment in code_object.segments:
        if segment.executable and segment.holds(offset, 4) and offset % 4 == 0:
            return decode(memory[: segment.address + segment.size], offset, offset, code_object.target, wave_size)
    return None


def _has_effect(instruction: Instruction) -> bool:
    semantics = SEMANTICS.get(instruction.mnemonic)
    return semantics is None or semantics.behaviour is not None


@cache
def _publisher() -> Callable[[int, int], int]:
    """(place, pointer): store a pointer so that a thread which sees it also sees what it points to."""
    code = Function(2, for_python=True)
    code.fence("release")
    code.store(*code.parameters)
    code.leave()
    return ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(code.finish().address)
