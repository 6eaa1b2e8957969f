"""Translation of a block of machine code into plain data: calls of handlers by name, and its successors' offsets."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from wavetank.binary import CodeObject
from wavetank.engine.checkpoints import Checkpoint, Pacing, is_copy_to_lds
from wavetank.engine.lane_reads import marked_if_shuffle
from wavetank.engine.lowering.fusion import CheckpointStep, FallThrough, InstructionStep, Step
from wavetank.engine.lowering.handlers import Handlers, count_units, fall_through, handlers_for
from wavetank.engine.lowering.mma.fast import PLAN_FIELD
from wavetank.engine.lowering.mma.reuse_plan import mma_plans
from wavetank.engine.lowering.pacing import checkpoint_handler, issue_handler, landing_handler
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.engine.swap_loops import SwapLoops
from wavetank.engine.undeclared_registers import Declared, bytes_named, reset_handler
from wavetank.errors import UnsupportedError
from wavetank.isa import Instruction, branch_target, decode, format_instruction, with_vgpr_banks
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.jit.linker import start_next_batch
from wavetank.jit.request_cache import Tier, Tiered
from wavetank.semantics import SEMANTICS
from wavetank.semantics.mode import HAS_COPIED, UNPACED, Mode
from wavetank.semantics.scalar.state import unless_skipped
from wavetank.target import Feature

if TYPE_CHECKING:
    from wavetank.engine.instrumentation import Instrumentation

_LONGEST_BLOCK = 1024
_INSTRUCTIONS_BETWEEN_BATCHES = 32
# Each instruction with the registers that it really names, and the handlers for the mode that it runs in.
_Instructions = list[tuple[Instruction, Handlers]]


class Variant(NamedTuple):
    """What a translation depends on, besides the code."""

    wave_size: int
    exact_numerics: bool = False
    counts_units: bool = False
    instrumentation: "Instrumentation | None" = None
    is_timeless: bool = False


class Observed(NamedTuple):
    """An instruction of a hot block in an observed launch."""

    step: InstructionStep
    site: int
    calls: int  # how many it has


class HandlerCall(NamedTuple):
    offset: int  # of the instruction, within the code object
    handler: str  # its name for jit.linker.load_cached
    fields: Sequence[int] = ()
    may_pause: bool = False  # it is a checkpoint
    step: Step = None  # in a hot block: what fused code can do in its place
    fallback: Tiered | None = None  # for a handler that is not optimised: its better builds
    observed: Observed | None = None  # in the first of its calls


class TranslatedBlock(NamedTuple):
    calls: list[HandlerCall]
    length: int  # in instructions
    successors: tuple[int, int]  # the offsets for a branch that is taken, and for one that is not
    mode: int  # in which they start


class Translator:
    def __init__(self, code_object: CodeObject, memory: memoryview, variant: Variant) -> None:
        self.code_object, self.wave_size, self._variant = code_object, variant.wave_size, variant
        self.is_observed = variant.instrumentation is not None
        self.has_shortcuts = bool(variant.instrumentation and variant.instrumentation.has_shortcuts)
        self.sites: list[Instruction] = []  # the instructions that events refer to
        self.site_tables: dict[object, Any] = {}
        self._site_numbers: dict[Hashable, int] = {}
        self.declared: dict[int, Declared] = {}  # by a block's offset: of the kernel whose launch first reached it
        self.decoded_offsets: list[int] = []  # since `saved_code` last took them
        # Not a method, so that what keeps it in `site_tables` makes no reference cycle.
        self.instruction_at = cache(partial(_decode_at, code_object, memory, self.wave_size, self.decoded_offsets))
        self._swap_loops = SwapLoops(self.instruction_at, code_object.target, self.wave_size)
        self._handlers: dict[int, Handlers] = {}

    def describe(self, offset: int) -> str:
        """An instruction and its source line, as errors show them."""
        instruction = self.instruction_at(offset)
        text = format_instruction(instruction, self.code_object.target, self.wave_size) if instruction else ""
        return "  ".join(str(part) for part in (self.code_object.source_line(offset), f"{offset:#x}", text) if part)

    def translate(self, offset: int, mode: int, *, is_hot: bool = False, quick: bool = False) -> TranslatedBlock:
        """The block that starts with the instruction at `offset`. With `quick`, no handler is optimised for it."""
        instructions, cold_calls, last_mode = self._read_block(offset, Mode(mode), quick=quick or is_hot)
        last = instructions[-1][0]
        if not self._variant.is_timeless and (not mode & UNPACED or last_mode.bits & HAS_COPIED):
            cold = None if is_hot else cold_calls
            calls = self._paced_calls(instructions, cold, has_copied=bool(mode & HAS_COPIED), quick=quick)
        else:
            calls = self._hot_calls(instructions, {}) if is_hot else [call for each in cold_calls for call in each]
        if properties_of(last).awaits_barrier:
            last_mode = Mode(last_mode.bits & ~UNPACED)
        if not SEMANTICS[last.mnemonic].ends_block:
            calls.append(HandlerCall(last.address, fall_through(), step=FallThrough()))
        if offset in self.declared and (named := bytes_named(instructions, self.declared[offset])):
            calls.insert(0, HandlerCall(offset, reset_handler(self.wave_size), named))
        if self._variant.counts_units:
            counts = Counter(properties_of(instruction).unit for instruction, _ in instructions)
            calls.insert(0, HandlerCall(last.address, count_units(), [counts[unit] for unit in ExecutionUnit]))
        label = branch_target(last)
        successors = last.end if label is None else label, last.end
        return TranslatedBlock(calls, len(instructions), successors, last_mode.bits)

    def instructions_of(self, offset: int, mode: int) -> _Instructions:
        return self._read_block(offset, Mode(mode), quick=True)[0]

    def _read_block(
        self, offset: int, mode: Mode, *, quick: bool
    ) -> tuple[_Instructions, list[list[HandlerCall]], Mode]:
        """What cannot run ends the block before it, and is an error only once a wave gets there."""
        instructions: _Instructions = []
        calls = []
        while len(instructions) < _LONGEST_BLOCK and (decoded := self.instruction_at(offset)):
            if self._variant.instrumentation and decoded.mnemonic == "v_readlane_b32":
                decoded = marked_if_shuffle(decoded, instructions, self.code_object.target, self.wave_size)
            instruction, handlers = self._in_mode(self._swap_loops.marked(decoded), mode)
            try:
                calls.append(self._calls_for(instruction, handlers, quick=quick))
            except UnsupportedError as error:
                if instructions:
                    break
                raise UnsupportedError(f"cannot run this instruction: {error}\n  {self.describe(offset)}") from None
            instructions.append((instruction, handlers))
            if len(instructions) % _INSTRUCTIONS_BETWEEN_BATCHES == 0:
                start_next_batch()
            semantics = SEMANTICS[instruction.mnemonic]
            if semantics.ends_block:
                break
            offset, mode = instruction.end, semantics.next_mode(mode, instruction) if semantics.next_mode else mode
            if is_copy_to_lds(instruction):
                mode = Mode(mode.bits | HAS_COPIED)
        return instructions, calls, mode

    def _paced_calls(
        self, block: _Instructions, cold_calls: list[list[HandlerCall]] | None, *, has_copied: bool, quick: bool
    ) -> list[HandlerCall]:
        """Other waves may run at a checkpoint, so what lies between two is fused and planned by itself."""
        instructions = [instruction for instruction, _ in block]
        copies = (index for index, each in enumerate(instructions) if has_copied or is_copy_to_lds(each))
        pacing = Pacing(instructions, next(copies, len(block)), self.code_object.target, self.wave_size)
        added: dict[int, list[HandlerCall]] = {}
        cuts = {0, len(block)}
        for index, steps in pacing.before.items():
            address = instructions[index].address
            for step in steps:
                fields = step.fields(pacing.end)
                if isinstance(step, Checkpoint):
                    tiered = checkpoint_handler(*step.form)
                    name = tiered.name(Tier.COMPLETE if quick else Tier.OPTIMISED)
                    fallback = None if tiered.is_optimised else tiered
                    call = HandlerCall(address, name, fields, True, CheckpointStep(step.form, fields), fallback)
                    cuts.add(index)
                else:
                    call = HandlerCall(address, issue_handler(), fields)
                added.setdefault(address, []).append(call)
        calls: list[HandlerCall] = []
        for start, stop in pairwise(sorted(cuts)):
            if cold_calls is None:
                calls += self._hot_calls(block[start:stop], added)
                continue
            for index in range(start, stop):
                calls += added.get(instructions[index].address, []) + cold_calls[index]
        return calls

    def _hot_calls(self, block: _Instructions, added: dict[int, list[HandlerCall]]) -> list[HandlerCall]:
        """With plans for the MMAs. Unless observers must see each instruction, most will be fused."""
        fuses = self._variant.instrumentation is None
        # A plan defers products, which the trackers of labels look at.
        has_labels = bool(self._variant.instrumentation and self._variant.instrumentation.trackers)
        calls: list[HandlerCall] = []
        plans = {} if has_labels else mma_plans(block)
        for index, (instruction, handlers) in enumerate(block):
            own = self._calls_for(instruction, handlers, plans.get(index, ()), quick=fuses)
            if fuses and own:
                own[0] = own[0]._replace(step=InstructionStep(instruction, handlers))
            elif own:
                observed = Observed(InstructionStep(instruction, handlers), self._site(instruction, handlers), len(own))
                own[0] = own[0]._replace(observed=observed)
            calls += [*added.get(instruction.address, ()), *own]
        return calls

    def _calls_for(
        self, instruction: Instruction, handlers: Handlers, plan: Sequence[int] = (), *, quick: bool = False
    ) -> list[HandlerCall]:
        calls, has_effect = [], _has_effect(instruction)
        if has_effect:
            form, fields = handlers.form(instruction)
            tiered = handlers.tiered(instruction, form)
            name = tiered.name(Tier.BRIEF if quick else Tier.OPTIMISED)
            fields = [*fields, *[0] * (PLAN_FIELD - len(fields)), *plan] if plan else fields
            calls.append(
                HandlerCall(instruction.address, name, fields, fallback=None if tiered.is_optimised else tiered)
            )
            if self._variant.is_timeless and is_copy_to_lds(instruction):
                calls.append(HandlerCall(instruction.address, landing_handler()))
        if instrumentation := self._variant.instrumentation:
            site = self._site(instruction, handlers)
            before = instrumentation.handlers_before(
                instruction, site, handlers, self.instruction_at, has_effect=has_effect, quick=quick
            )
            calls[:0] = [HandlerCall(instruction.address, *each[:2], fallback=each[2]) for each in before]
        return calls

    def _site(self, instruction: Instruction, handlers: Handlers) -> int:
        site = self._site_numbers.setdefault((instruction.address, *handlers.form(instruction)[1]), len(self.sites))
        if site == len(self.sites):
            self.sites.append(instruction)
        return site

    def _in_mode(self, instruction: Instruction, mode: Mode) -> tuple[Instruction, Handlers]:
        target, semantics = self.code_object.target, SEMANTICS.get(instruction.mnemonic)
        instruction = unless_skipped(instruction, mode, target)
        if not (semantics and semantics.ends_block):
            mode = Mode(mode.bits & ~(HAS_COPIED | UNPACED))  # only a jump has to pass these on
        if target.has(Feature.VGPR_BANKS):
            instruction = with_vgpr_banks(instruction, mode.vgpr_banks)
            # Renumbering is all that the banks do, so most handlers can serve whatever they are.
            if not (semantics and (semantics.exact or semantics.ends_block)):
                mode = mode.with_vgpr_banks(0)
        if mode.bits not in self._handlers:
            self._handlers[mode.bits] = handlers_for(
                HandlerSetting(target, self.wave_size, mode, self._variant.exact_numerics)
            )
        return instruction, self._handlers[mode.bits]


def _decode_at(
    code_object: CodeObject, memory: memoryview, wave_size: int, log: list[int], offset: int
) -> Instruction | None:
    log.append(offset)
    for segment in code_object.segments:
        if segment.executable and segment.holds(offset, 4) and offset % 4 == 0:
            return decode(memory[: segment.address + segment.size], offset, offset, code_object.target, wave_size)
    return None


def _has_effect(instruction: Instruction) -> bool:
    semantics = SEMANTICS.get(instruction.mnemonic)
    return semantics is None or semantics.behaviour is not None
