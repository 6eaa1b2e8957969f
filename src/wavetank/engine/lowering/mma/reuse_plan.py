"""Share work between the matrix instructions of a hot block.

A factor that several use is converted once, into a slot of the host thread's store. Products that add to the same sums
form a chain: all but its last link only convert their factors, and the last multiplies them all, in order, with the
sums in host registers. A block runs with no other wave in between, so nothing can see the difference.
"""

import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from wavetank.engine.state import RECORD_FIELDS
from wavetank.isa import Instruction
from wavetank.isa.effects import effects
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.isa.register_sets import VECTORS, operand_mask, whole

if TYPE_CHECKING:
    from wavetank.engine.lowering.handlers import Handlers

SLOT_BYTES = 33 * 1024  # not a power of two, so that slots fall in different sets of the host's cache
_SLOTS = 64  # for A, and as many for B
STORE_BYTES = 2 * _SLOTS * SLOT_BYTES

# A plan is the last 16 bytes of a record: flags, the number of earlier links, and then the slots of A and B for the
# instruction itself and for each earlier link, latest first. With zeros there, an instruction stands alone.
PLAN_FIELD = RECORD_FIELDS - 4
IS_CONVERTED = (1, 2)  # for A, and for B
IS_PUT_OFF = 4
_MOST_EARLIER_LINKS = 6


_Block = Sequence[tuple[Instruction, "Handlers"]]


@dataclass
class _Product:
    place: int  # in the block
    multiplied_at: int
    factors: list[Hashable]  # equal for those that are sure to come out alike
    earlier: list["_Product"] = field(default_factory=list)


def mma_plans(block: _Block) -> dict[int, tuple[int, ...]]:
    """The plans of the matrix instructions, by their places in the block."""
    if all(properties_of(instruction).unit is not ExecutionUnit.MATRIX for instruction, _ in block):
        return {}
    products = _find_products(block)
    needed_until: dict[Hashable, int] = {}
    for product in products:
        for factor in product.factors:
            needed_until[factor] = max(needed_until.get(factor, 0), product.multiplied_at)
    busy_until, slots, plans = [[-1] * _SLOTS, [-1] * _SLOTS], {}, {}
    for product in products:
        flags = IS_PUT_OFF if product.multiplied_at != product.place else 0
        for side, factor in enumerate(product.factors):
            if factor in slots:
                flags |= IS_CONVERTED[side]
            elif free := [slot for slot, last in enumerate(busy_until[side]) if last < product.place]:
                slots[factor] = free[0]  # the lowest is the likeliest to be in the host's cache
                busy_until[side][free[0]] = needed_until[factor]
            else:
                return {}
        chain = (slots[factor] for link in (product, *product.earlier) for factor in link.factors)
        plans[product.place] = struct.unpack("<4I", bytes([flags, len(product.earlier), *chain]).ljust(16, b"\0"))
    return plans


def _find_products(block: _Block) -> list[_Product]:
    products: list[_Product] = []
    unchanged_since: dict[int, int] = {}  # by the registers that a factor is made from
    chains: dict[int, tuple[int, _Product]] = {}  # by the registers of the sums: the handler, and the last link
    for place, (instruction, handlers) in enumerate(block):
        setting = handlers.setting
        found = effects(instruction, setting.target, setting.wave_size)
        written = whole(found.writes) | (VECTORS if found.indexed or setting.mode.indexed_slots else 0)
        chain, touched = chains.get(written), found.reads | written
        chains = {sums: each for sums, each in chains.items() if not sums & touched}
        if found.unit is ExecutionUnit.MATRIX:
            handler, _ = handlers.single(instruction)  # only the same one is sure to convert a factor alike
            a, b, third, *scales = instruction.sources
            is_in_place = operand_mask(third) == written
            shared = scales if is_in_place else [third, *scales]  # the third may hold a sparse A's positions
            product, inputs = _Product(place, place, []), 0
            products.append(product)
            for side, operands in enumerate(((a, *shared), (b, *shared))):
                mask = reduce(or_, map(operand_mask, operands))
                product.factors.append((side, handler, operands, unchanged_since.setdefault(mask, place)))
                inputs |= mask
            if is_in_place and not inputs & written:
                if chain and chain[0] == handler and len(chain[1].earlier) < _MOST_EARLIER_LINKS:
                    product.earlier = [chain[1], *chain[1].earlier]
                    for link in product.earlier:
                        link.multiplied_at = place
                chains[written] = handler, product
        unchanged_since = {mask: since for mask, since in unchanged_since.items() if not mask & written}
    return products
