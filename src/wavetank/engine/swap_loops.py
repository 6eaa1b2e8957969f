"""Find the loads that start compare-and-swap loops.

There are no atomics on 8 or 16 bits, so such a loop works on the dword round its element, and its first load may stick
out of the array. Any other load that does so is out of bounds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from wavetank.isa import Encoding, Instruction, branch_target, families
from wavetank.isa.effects import effects
from wavetank.isa.properties import Direction, Flow, properties_of
from wavetank.isa.register_sets import EXEC_MASK, REGISTER_IDS, operand_mask, span
from wavetank.semantics.memory.addressing import STARTS_SWAP_LOOP
from wavetank.target import Target

_SPACES = ("global", "flat", "buffer")
_DWORD_LOADS = {f"{space}_load_{size}" for space in ("s", *_SPACES) for size in ("dword", "b32")}
_DWORD_LOADS |= {"ds_read_b32", "ds_load_b32"}
_DWORD_SWAPS = {f"{space}_atomic_cmpswap{size}" for space in _SPACES for size in ("", "_b32")}
_DWORD_SWAPS |= {"ds_cmpst_rtn_b32", "ds_cmpstore_rtn_b32"}
_FARTHEST = 512  # instructions from the load
# Unoptimised code passes every value through the stack. Masks of registers get a bit for all that is reached through
# pointers, and above it one for each slot that is named by its offset.
_POINTED_AT = 1 << REGISTER_IDS
_SLOTS = 4096


class SwapLoops:
    def __init__(self, instruction_at: Callable[[int], Instruction | None], target: Target, wave_size: int) -> None:
        self._instruction_at, self._target, self._wave_size = instruction_at, target, wave_size
        self._followers, self._feeds_swap = cache(self._find_followers), cache(self._find_if_feeds_swap)

    def marked(self, instruction: Instruction) -> Instruction:
        """With STARTS_SWAP_LOOP, if it loads what a compare-and-swap then expects."""
        if not (instruction.mnemonic in _DWORD_LOADS and self._feeds_swap(instruction.address)):
            return instruction
        return replace(instruction, modifiers={**instruction.modifiers, STARTS_SWAP_LOOP: 1})

    def retries(self, swap: Instruction) -> bool:
        """Whether a compare-and-swap next expects what it has found, and so stands for some other atomic."""
        if not swap.destinations:
            return False
        return swap.address in self._swaps_fed_by(swap, self._code_after(swap), through_pointers=False)

    def may_swap_after(self, load: Instruction) -> bool:
        nearby = self._code_after(load).values()
        return len(nearby) >= _FARTHEST or any(_is_swap(each) or _goes_elsewhere(each) for each in nearby)

    def _find_if_feeds_swap(self, address: int) -> bool:
        load = self._instruction_at(address)
        assert load
        nearby = self._code_after(load)
        if not (narrow := {at for at, each in nearby.items() if each.mnemonic in _DWORD_SWAPS}):
            return False
        if self._swaps_fed_by(load, nearby, through_pointers=False) & narrow:
            return True
        # Pointers may lead anywhere. A swap that plainly feeds itself is in a compiler's loop, which uses none.
        swaps = self._swaps_fed_by(load, nearby, through_pointers=True) & narrow
        return any(at not in self._swaps_fed_by(nearby[at], nearby, through_pointers=False) for at in swaps)

    def _swaps_fed_by(self, source: Instruction, nearby: dict[int, Instruction], *, through_pointers: bool) -> set[int]:
        pending = [(each, operand_mask(source.operand("dst"))) for each in self._followers(source.address)]
        seen, swaps = dict.fromkeys(nearby, 0), set()
        while pending:
            instruction, derived = pending.pop()
            if instruction.address not in nearby or not derived & ~seen[instruction.address]:
                continue
            derived = seen[instruction.address] = seen[instruction.address] | derived
            if _is_swap(instruction) and derived & _expected_register(instruction):
                swaps.add(instruction.address)
            derived = self._derived_after(instruction, derived) & (-1 if through_pointers else ~_POINTED_AT)
            pending += [(each, derived) for each in self._followers(instruction.address)]
        return swaps

    def _derived_after(self, instruction: Instruction, derived: int) -> int:
        """The registers and stack slots whose values come from those in `derived`."""
        found, data = effects(instruction, self._target, self._wave_size), instruction.operand("data")
        kept = derived & ~(found.writes & ~found.keeps)
        memory = properties_of(instruction).memory
        if memory and memory.direction is Direction.STORE:
            return kept | _stack_slots(instruction) if derived & operand_mask(data) else kept
        sources = _stack_slots(instruction) if memory or instruction.encoding is Encoding.DS else found.reads
        return kept | found.writes & ~EXEC_MASK if derived & sources else kept

    def _code_after(self, load: Instruction) -> dict[int, Instruction]:
        nearby, queue = {}, [load]
        for instruction in queue:
            if len(queue) > _FARTHEST:
                break
            for each in self._followers(instruction.address):
                if each.address not in nearby:
                    nearby[each.address] = each
                    queue.append(each)
        return nearby

    def _find_followers(self, address: int) -> list[Instruction]:
        instruction = self._instruction_at(address)
        assert instruction
        stops = properties_of(instruction).flow in (Flow.JUMP, Flow.END) or instruction.mnemonic == "s_code_end"
        offsets = (None if stops else instruction.end, branch_target(instruction))
        return [each for offset in offsets if offset is not None and (each := self._instruction_at(offset))]


def _is_swap(instruction: Instruction) -> bool:
    memory = properties_of(instruction).memory
    return bool(memory and memory.is_compare_swap)


def _goes_elsewhere(instruction: Instruction) -> bool:
    flow = properties_of(instruction).flow
    return flow is Flow.CALL or (flow is Flow.JUMP and branch_target(instruction) is None)


def _stack_slots(access: Instruction) -> int:
    moved = access.operand("dst") or access.operand("data")
    memory = properties_of(access).memory
    if access.encoding not in (Encoding.SCRATCH, Encoding.FLAT, Encoding.MUBUF) or not memory or memory.is_atomic:
        return 0
    if access.operand("vaddr") or not moved:
        return _POINTED_AT
    return span(REGISTER_IDS + 1 + access.modifier("offset") // 4 % _SLOTS, moved.dwords)


def _expected_register(swap: Instruction) -> int:
    if swap.encoding is Encoding.DS:
        return operand_mask(swap.operand("data" if swap.mnemonic in families.EXPECTS_FIRST else "data1"))
    data = swap.operand("data")
    return operand_mask(data and replace(data, index=data.index + data.dwords // 2, dwords=1))
