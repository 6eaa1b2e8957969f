"""What the main loop and the tail need of anything that brings an operand's tiles from global memory to LDS."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from wavetank.codegen.emit.builder import Registers
from wavetank.codegen.parts.local_reads import Action


class Transfer(NamedTuple):
    """Loads, and the LDS writes that empty their registers. Loads that go straight to LDS have none."""

    loads: Sequence[Action]
    writes: Sequence[Action] = ()
    is_late: bool = False  # it fills the second half of a split tile


class Loader(Protocol):
    """A loader is made once for each macro tile, and keeps its registers through the main loop and the tail."""

    @property
    def pointers(self) -> Sequence[Registers]:
        """The scalars or vectors that hold LDS addresses in the first buffer. The loop moves them between buffers."""

    @property
    def transfers(self) -> Sequence[Transfer]:
        """Together they move the tile that `seek` chose."""

    def limit(self, iterations: Registers) -> None:
        """Lower `iterations` to the number of leading tiles that the transfers can move. The tail does the rest."""

    def seek(self, iteration: Registers, left: Registers) -> None:
        """Aim at a tile. Unless `left` is above zero, the transfers must touch no global memory."""

    def fill_tail(self, iteration: Registers) -> None:
        """Move any tile to the first buffer, with zeros beyond the end of K. The caller supplies the barriers."""
