"""What an instruction can ask of the wave that runs it. The engine implements this.

One handler serves every instruction of the same form, so semantics must not look at an operand's `index`, at an
instruction's `address` or `code`, or at its offset modifiers: those come as values, from `field`, `offset` and
`next_address`. (Whether a scalar operand is NULL, and the index of a SPECIAL one, are part of the form.)
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from typing import Protocol

from wavetank.isa import Operand
from wavetank.semantics.mode import Mode, Rounding
from wavetank.semantics.values import F32, I32, U32, U64, Bool, Float, Int, dwords_of, join
from wavetank.target import Target

# The upper dwords of the flat addresses that stand for LDS and for a lane's private memory.
SHARED_APERTURE = 0x1000_0000
PRIVATE_APERTURE = 0x2000_0000
# The upper dword of the base of the buffer descriptor through which a wave may reach its scratch.
SCRATCH_WINDOW = 0x7FFE

WORKGROUP_BARRIER = -1
CLUSTER_BARRIER = -3


class Space(Enum):
    GLOBAL = auto()
    FLAT = auto()  # global, or one of the two apertures
    LDS = auto()
    PRIVATE = auto()


class Stop(IntEnum):
    """Why a wave cannot go on."""

    TRAP = 1
    HALT = 2
    BUFFER_FORMAT = 3
    TENSOR_DESCRIPTOR = 4
    FLAT_SCRATCH = 5


@dataclass(frozen=True)
class Clipping:
    """The `lanes` that a descriptor of `size` plain bytes at `base` turns away, at offsets + shared_offset."""

    lanes: Bool
    base: U64
    size: U64
    offsets: U32
    shared_offset: U64


@dataclass(frozen=True)
class Access:
    """`size` bytes for each of `lanes`, at base + offsets + (high << 32). LDS and private addresses wrap at 32 bits."""

    space: Space
    size: int
    lanes: Bool
    base: U64
    offsets: U32
    high: U32 | None = None
    # Rarer cases. The first whose condition holds in any lane takes over; its accesses share out the dwords in order.
    unless: Sequence[tuple[Bool, Sequence["Access"]]] = ()
    # For a dword that holds a narrower element: the bits that must be in bounds. It may stick out of its
    # array by the others, which read as zero and are never written.
    essential: U32 | None = None
    clipping: Clipping | None = None  # only checks look at it

    @property
    def dwords(self) -> int:
        return (self.size + 3) // 4

    def needing_only(self, essential: U32) -> "Access":
        unless = [(when, [each.needing_only(essential) for each in instead]) for when, instead in self.unless]
        return replace(self, essential=essential, unless=unless)


@dataclass(frozen=True)
class Tile:
    """Rows of `row_size` bytes, packed in LDS from `lds` on, with a gap of `padding` after every `interval` bytes."""

    lds: U32
    rows: U32
    row_size: U32
    interval_log2: U32
    padding: U32
    # From a row's number to its offset in LDS before padding, its global address, and how many of its bytes exist.
    row: Callable[[U32], tuple[U64, U64, U32]]
    is_announced: Bool  # by an arrival at a barrier in LDS, which follows at once


class TensorFault(IntEnum):
    """Which field of a tensor descriptor is malformed: the code of Stop.TENSOR_DESCRIPTOR."""

    TYPE = auto()
    COUNT = auto()
    RESERVED = auto()
    WORKGROUP_MASK = auto()
    GATHER_ROWS = auto()
    ITERATE = auto()
    PADDED_ROW = auto()
    TILE_SIZE = auto()


# From (block, row or column, k) for A or B, or (block, row, column) for a result, to (lane, slot).
Layout = Callable[[int, int, int], tuple[int, int]]


@dataclass(frozen=True)
class MmaOperand:
    """The A or B operand of an MMA: the numbers that each lane holds, and where each element is among them."""

    slots: Sequence[Float]
    layout: Layout


@dataclass(frozen=True)
class MmaSteps:
    """A slower way to accumulate, for an addend of its own width, or for rounding unlike a chain of FMAs'."""

    k_groups: Sequence[Sequence[int]]  # the values of k that each step takes
    add: Callable[[Sequence[F32], Sequence[F32], Float], Float]  # from their A, B and the accumulator to its next value
    addend_width: int
    addend_layout: Layout


@dataclass(frozen=True)
class Mma:
    """A matrix multiply-add. Each result is finish(start(c) + the sum of a * b over k, c), for the addend's bits c."""

    blocks: int
    rows: int
    columns: int
    k: int
    a: MmaOperand
    b: MmaOperand
    addend: Operand | Int  # registers laid out like the result, or the bits of every element
    result: Operand
    width: int  # bits in a slot of the result
    layout: Layout
    start: Callable[[Int], Float]  # gives F32 or F64, the accumulator's type
    finish: Callable[[Float, Int], Int]
    steps: MmaSteps | None = None
    rare_case: "RareCase | None" = None

    @property
    def addend_format(self) -> tuple[Layout, int]:
        """The layout and the width of an addend in registers."""
        return (self.steps.addend_layout, self.steps.addend_width) if self.steps else (self.layout, self.width)

    def fills_result(self, wave_size: int) -> bool:
        """Whether it writes every bit of its destination."""
        return self.blocks * self.rows * self.columns * self.width == 32 * wave_size * self.result.dwords


@dataclass(frozen=True)
class RareCase:
    """If the condition holds in any lane, active or not, this MMA in steps takes over."""

    condition: Bool
    mma: Mma


class Wave(Protocol):
    """Reads see the writes made before them, so an instruction reads all of its inputs first."""

    target: Target
    size: int
    mode: Mode
    exact_numerics: bool  # results are to have the hardware's bits, even where that is slow

    # Registers. An operand may be the instruction's own, or a fixed one such as Operand("", File.SCALAR, VCC).

    def register(
        self, operand: Operand, dword: int = 0, *, inactive_too: bool = False, index: U32 | None = None
    ) -> U32:
        """One dword of a register. Inactive lanes are undefined unless asked for. `index` moves the register number."""

    def set_register(
        self, operand: Operand, value: U32, dword: int = 0, *, lanes: Bool | None = None, index: U32 | None = None
    ) -> None:
        """Write one dword. A vector register changes in the active lanes, or else in exactly `lanes`."""

    def from_inactive_lanes(self, value: U32, lanes: Bool) -> U32:
        """The same value, which a shuffle took from inactive lanes in `lanes`. There the checks count it undefined."""

    def computed(self, result: Float, inputs: Sequence[object]) -> Float:
        """The same number. It tells the checks what a float result is made from, where they are to skip the steps."""

    def field(self, operand: Operand, dword: int = 0) -> U32:
        """The index of an INLINE, LITERAL or IMMEDIATE operand. For a VGPR, a number that only it has."""

    def offset(self, name: str = "offset") -> I32:
        """The modifier offset, offset0 or offset1."""

    @property
    def exec(self) -> Int:
        """As wide as the wave."""

    @property
    def active(self) -> Bool:
        """EXEC as the instruction began, lane by lane."""

    @property
    def scc(self) -> Bool: ...

    def set_scc(self, value: Bool) -> None: ...

    def round_as(self, rounding: Rounding) -> None:
        """Make all float arithmetic and F16 or F32 narrowing in this instruction round that way."""

    # Facts about the run.

    @property
    def next_address(self) -> U64: ...

    @property
    def number_in_workgroup(self) -> U32: ...

    @property
    def in_cluster(self) -> Bool: ...

    @property
    def workgroup_in_cluster(self) -> U32: ...

    @property
    def lds_size(self) -> U32: ...

    def cycles(self) -> U64:
        """The wave's own counter. It grows a block at a time, so an instruction that reads it must end its block."""

    def clock(self) -> U64:
        """As `cycles`, but no less than any wave's earlier reading."""

    # Control. Only semantics registered with ends_block=True may call these, as their last act.

    def branch(self, condition: Bool) -> None:
        """Go to the instruction's label if the uniform condition holds."""

    def jump(self, address: U64, mode: U64 | None = None) -> None: ...

    def end(self) -> None: ...

    def sleep(self) -> None:
        """Let other waves run."""

    def interrupt(self) -> None:
        """Let the host answer what has been asked of it."""

    def wait_for_grid(self, members: U64, own_address: U64) -> None:
        """Wait until so many waves of the whole launch have come here."""

    def wait_at_barrier(self, number: int) -> None:
        """Wait for the workgroup's barrier, the cluster's, or else the named one that the wave has joined."""

    # These may be called by any instruction.

    def stop_if(self, condition: Bool, reason: Stop, code: U32) -> None:
        """End the launch with a fault if the uniform condition holds."""

    def signal_barrier(self, number: I32, members: U32 | None = None) -> Bool:
        """Arrive, and learn whether no other wave had. A count of `members` other than zero replaces the barrier's.

        A number is the constant WORKGROUP_BARRIER or CLUSTER_BARRIER, or that of a named barrier.
        """

    def initialise_barrier(self, number: I32, members: U32) -> None: ...

    def join_barrier(self, number: I32) -> None: ...

    def leave_barrier(self) -> Bool:
        """Whether the wave was the last member."""

    def barrier_counts(self, number: I32) -> tuple[U32, U32, U32]:
        """Its members, how many have arrived, and how many named barriers the workgroup has."""

    def note_polling(self, *, fenced: bool = False) -> None:
        """This instruction may be waiting for another wave's store. If `fenced`, its load passes no earlier store."""

    def load(self, access: Access) -> list[U32]:
        """The dwords loaded. Fewer than four bytes are zero-extended, and other lanes get zero."""

    def load_into(self, destination: Operand, *accesses: Access) -> None:
        """Load straight into registers, which is quicker. It must be all that the instruction does."""

    def store(self, access: Access, dwords: Sequence[U32]) -> None: ...

    def store_later(self, access: Access, dwords: Sequence[U32]) -> None:
        """The store of a copy to LDS. It lands after a while, and at the latest when the wave waits for it."""

    def atomic(self, access: Access, update: Callable[..., Int], *data: Int) -> Int:
        """Replace memory by update(old, *data), lane after lane, and return the old values."""

    def load_scalar(self, address: U64, size: int, wanted: U32 | None = None, *, padded: bool = False) -> list[U32]:
        """A uniform load. Bytes past the end of the buffer, or past the first `wanted`, are zero.

        Those past the end count as undefined, unless it is `padded` as a compare-and-swap on the same dword will be.
        """

    def copy_tile(self, tile: Tile, *, to_lds: bool) -> None:
        """Bytes that do not exist read as zero and are not written, on either side."""

    def multiply(self, mma: Mma) -> None: ...


def load_update_store(wave: Wave, access: Access, update: Callable[..., Int], data: Sequence[Int]) -> Int:
    """An atomic, for a wave that only follows where values go."""
    dwords = wave.load(access)
    old = join(*dwords) if access.size == 8 else dwords[0]
    new = update(old, *data)
    wave.store(access, dwords_of(new))
    return old
