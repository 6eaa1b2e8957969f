"""What the main loop and the tail need of anything that brings an operand's tiles from global memory to LDS."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from wavetank.codegen.emit.builder import Registers
from wavetank.codegen.parts.local_reads import Action


class Transfer(NamedTuple):
    """Loads, and the LDS writes that empty their registers. Loads that go straight to LDS have none."""

    loads: Sequence[Action]
    writes: Sequence[Action] = ()
    is_late: bool = False  # it fills the second half of a split tile


class Loader(ABC):
    """A loader is made once for each macro tile, and keeps its registers through the main loop and the tail."""

    pointers: Sequence[Registers]  # LDS addresses in the first buffer; the loop moves them between buffers
    transfers: Sequence[Transfer]  # together they move the tile that `seek` chose

    def limit(self, iterations: Registers) -> None:  # noqa: B027 (most can move any whole tile)
        """Lower `iterations` to the number of leading tiles that the transfers can move. The tail does the rest."""

    def write_staged(self) -> None:
        for write in (write for transfer in self.transfers for write in transfer.writes):
            write()

    @abstractmethod
    def seek(self, iteration: Registers, left: Registers) -> None:
        """Aim at a tile. Unless `left` is above zero, the transfers must touch no global memory."""

    @abstractmethod
    def fill_tail(self, iteration: Registers) -> None:
        """Move any tile to the first buffer, with zeros beyond the end of K. The caller supplies the barriers."""
