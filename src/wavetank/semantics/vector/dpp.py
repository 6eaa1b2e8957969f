"""DPP: the first source comes from another lane, and some lanes may sit the instruction out."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wavetank.semantics.lanes import lanes_of, rearrange
from wavetank.semantics.values import U32, UNSIGNED, Bool, select
from wavetank.semantics.vector.site import VectorSite
from wavetank.target import Feature

_ROW = 16
_BANK = 4

# Each gives the position in a row that a position reads, by the upper bits of dpp_ctrl. It may fall outside the row.
_ROW_MOVES: dict[int, Callable[[int, int], int]] = {
    0x100: lambda position, amount: position + amount,  # row_shl
    0x110: lambda position, amount: position - amount,  # row_shr
    0x120: lambda position, amount: (position - amount) % _ROW,  # row_ror
    0x150: lambda position, amount: amount,  # row_share and row_newbcast
    0x160: lambda position, amount: position ^ amount,  # row_xmask
}
_MIRRORS = {0x140: 15, 0x141: 7}
# Each gives the lane that a lane reads, which may fall outside the wave.
_WAVE_MOVES: dict[int, Callable[[int], int]] = {
    0x130: lambda lane: lane + 1,  # wave_shl
    0x134: lambda lane: (lane + 1) % 64,  # wave_rol
    0x138: lambda lane: lane - 1,  # wave_shr
    0x13C: lambda lane: (lane - 1) % 64,  # wave_ror
    0x142: lambda lane: lane - lane % 16 - 1,  # row_bcast:15
    0x143: lambda lane: lane - lane % 32 - 1,  # row_bcast:31
}


class Exchange(NamedTuple):
    pattern: Sequence[int]
    fetches_inactive: bool
    nonzero: Bool  # the other lanes read zero
    enabled: Bool  # the other lanes write nothing

    def apply(self, dword: U32) -> U32:
        return select(self.nonzero, rearrange(dword, self.pattern), 0)


def exchange_of(site: VectorSite) -> Exchange | None:
    if site.modifier("dpp8"):
        selects = site.modifier("lane_selects")
        return _exchange(site, [selects >> 3 * lane & 7 for lane in range(8)], Bool(True), zero_fill=True)
    if not site.modifier("dpp"):
        return None
    rows, banks = site.modifier("row_mask"), site.modifier("bank_mask")
    unmasked = (rows >> lane // _ROW & banks >> lane % _ROW // _BANK & 1 for lane in range(site.wave.size))
    return _exchange(site, _group_sources(site), _where(site, unmasked), zero_fill=bool(site.modifier("bound_ctrl")))


def _group_sources(site: VectorSite) -> list[int]:
    """The lane that each lane of a group reads. Every group of the wave does the same."""
    control = site.modifier("dpp_ctrl")
    if control < 0x100:
        return [control >> 2 * lane & 3 for lane in range(4)]
    if control in _MIRRORS:
        return [position ^ _MIRRORS[control] for position in range(_ROW)]
    if move := _ROW_MOVES.get(control & ~0xF):
        return [move(position, control & 0xF) for position in range(_ROW)]
    if control in _WAVE_MOVES and site.wave.target.has(Feature.WAVE_WIDE_DPP):
        return [_WAVE_MOVES[control](lane) for lane in range(site.wave.size)]
    raise site.unsupported(f"dpp_ctrl {control:#x}")


def _exchange(site: VectorSite, sources: list[int], unmasked: Bool, *, zero_fill: bool) -> Exchange:
    inside = [0 <= source < len(sources) for source in sources]
    pattern = _shortest([source if inside[lane] else lane for lane, source in enumerate(sources)])
    valid = _where(site, inside * (site.wave.size // len(sources)))
    fetches_inactive = bool(site.modifier("fi"))
    if not fetches_inactive:
        valid &= rearrange(site.wave.active, pattern)
    if zero_fill:
        return Exchange(pattern, fetches_inactive, nonzero=valid, enabled=unmasked)
    return Exchange(pattern, fetches_inactive, nonzero=Bool(True), enabled=unmasked & valid)


def _shortest(pattern: list[int]) -> list[int]:
    """A short pattern lets the host work on fewer lanes at once."""
    half = len(pattern) // 2
    if half >= _BANK and pattern[half:] == [source + half for source in pattern[:half]]:
        return _shortest(pattern[:half])
    return pattern


def _where(site: VectorSite, flags: Iterable[int]) -> Bool:
    return lanes_of(UNSIGNED[site.wave.size](sum(flag << lane for lane, flag in enumerate(flags))))
