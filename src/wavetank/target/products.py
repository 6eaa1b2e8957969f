"""The product that stands for each target when a program asks about its device."""

from dataclasses import dataclass

from wavetank.target.model import Target


@dataclass(frozen=True)
class Product:
    name: str
    units: int  # as Target counts them: CUs on CDNA and WGPs on RDNA
    dies: int
    clock_mhz: int
    l2_mib: int  # of one die
    memory_gb_per_second: int


_BY_ISA = {
    "gfx90a": Product("AMD Instinct MI210", 104, 1, 1700, 8, 1638),
    "gfx942": Product("AMD Instinct MI300X", 304, 8, 2100, 4, 5325),
    "gfx950": Product("AMD Instinct MI355X", 256, 8, 2400, 4, 8000),
    "gfx1100": Product("AMD Radeon RX 7900 XTX", 48, 1, 2500, 6, 960),
    "gfx1151": Product("AMD Radeon 8060S", 20, 1, 2900, 2, 256),
    "gfx1201": Product("AMD Radeon AI PRO R9700", 32, 1, 2350, 8, 640),
    "gfx1250": Product("AMD Instinct MI455X", 256, 8, 2400, 96, 23300),
}


def product_for(target: Target) -> Product:
    """A sibling gets the product of the target whose instructions it shares."""
    return _BY_ISA[target.isa]
