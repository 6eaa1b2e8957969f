"""The public face of the event stream."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Site:
    """An instruction that has run."""

    address: int
    mnemonic: str
    instruction: str
    source: str | None


@dataclass(frozen=True)
class Dispatch:
    """What is being run."""

    kernel: str
    target: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    wave_size: int
    buffers: Mapping[str, range]  # their device addresses
    sites: Sequence[Site]  # an event's `site` is an index into this, which grows as waves reach new code


class Batch:
    """Consecutive events, as NumPy structured arrays. Each has a `time` that orders it among those of all kinds."""

    def __init__(self, table: Callable[[str], "NDArray[Any]"]) -> None:
        self._table = table

    @property
    def workgroups(self) -> "NDArray[Any]":
        """time, workgroup, kind ("start" or "end")"""
        return self._table("workgroups")

    @property
    def waves(self) -> "NDArray[Any]":
        """time, workgroup, wave, kind ("start" or "end")"""
        return self._table("waves")

    @property
    def instructions(self) -> "NDArray[Any]":
        """time, workgroup, wave, site, lanes (EXEC before it ran)"""
        return self._table("instructions")

    @property
    def registers(self) -> "NDArray[Any]":
        """time, workgroup, wave, site, lanes, kind ("read" or "write"), file ("s", "v", "a" or "scc"), first, count"""
        return self._table("registers")

    @property
    def memory(self) -> "NDArray[Any]":
        """time, workgroup, wave, site, lanes, kind ("read", "write" or "atomic"), space ("global", "lds" or
        "scratch"), size (bytes a lane), addresses (one a lane, and 0 outside `lanes`)"""
        return self._table("memory")

    @property
    def barriers(self) -> "NDArray[Any]":
        """time, workgroup, wave, site, kind ("signal" or "wait"), barrier (its number), phase"""
        return self._table("barriers")


class Plugin:
    """Override what you need, and pass an instance in `launch(..., plugins=[...])`."""

    def begin(self, dispatch: Dispatch) -> None:
        """Before any wave runs."""

    def observe(self, batch: Batch) -> None:
        """For each batch, in order. The batch and its arrays may be kept."""

    def end(self) -> None:
        """After the last batch, unless the launch has failed."""
