"""Each product's parameters, and where each comes from. Nothing here was measured by this project."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from wavetank.target.target import Target
from wavetank.target.timing_parameters import Machine

Basis = Literal["published", "measured", "assumed", "overridden"]


class Sourced(NamedTuple):
    """`published` is a specification, `measured` is set from someone's benchmark, and `assumed` is neither."""

    value: Any
    basis: Basis
    source: str


def _from(basis: Basis, source: str, **values: float) -> dict[str, Sourced]:
    return {name: Sourced(value, basis, source) for name, value in values.items()}


_SPECIFICATIONS = "ROCm's table of AMD GPU specifications"
_WHITE_PAPER = "AMD's CDNA white paper"
_MANUAL = "AMD's ISA manual"
_PROFILER = "rocprofiler-compute's description of the hardware"
_GUIDE = "shark-ai's AMDGPU kernel optimization guide"
_CALCULATOR = "AMD's matrix instruction calculator"
_LLVM = "LLVM 22's scheduling model, which is an estimate"
_LATENCIES = "RRZE-HPC gpu-benches, gpu-latency"
_TRACES = "thread traces of gfx1100 and gfx1200, in tinygrad's extra/sqtt"
_NO_FIGURE = "no figure was found"
_UNUSED = "not used on this target"

_COMMON = {
    **_from("assumed", _NO_FIGURE, branch_cycles=16, barrier_cycles=16, atomic_cycles=2),
    **_from("assumed", _NO_FIGURE, pipe_queue=8, scalar_cache_latency=40, l1_fill_bytes_per_cycle=64),
    **_from("assumed", "four shader engines a die, each starting a wave a cycle", wave_launch_cycles=0.25),
    **_from("assumed", "as on MI300X", l1_ways=64, outer_ways=16),
    **_from("assumed", "the mean of the three products whose streams were measured", dram_efficiency=0.83),
    **_from("assumed", _UNUSED, mid_kib=256, mid_latency=1, mid_bytes_per_cycle=1, mover_bytes_per_cycle=1),
    **_from("assumed", _UNUSED, wmma_f32_cycles=1, wmma_f16_cycles=1, wmma_i8_cycles=1, wmma_f8_cycles=1),
    **_from("assumed", _UNUSED, wmma_4_bit_cycles=1, wmma_least_cycles=1),
    **_from("assumed", _UNUSED, infinity_latency=1, infinity_gb_per_second=1),
    **_from("published", _SPECIFICATIONS, scalar_kib=16, mid_caches=0, infinity_kib=0, l1_kib=32, l2_caches=1),
}
_CDNA = {
    **_COMMON,
    **_from("published", _PROFILER, issue_cycles=4, vector_cycles=4, lds_ports=1, lds_bus_bytes=64),
    **_from("published", _PROFILER, pipes=1, l1_caches=1, matrix_overlaps=True),
    **_from("published", _WHITE_PAPER, double_cycles=4),
    **_from("assumed", _LLVM, scalar_latency=4, vector_latency=4, multiply_cycles=4, vector_to_memory_cycles=0),
    **_from("assumed", _LLVM, transcendental_cycles=16, transcendental_latency=16, transcendentals_overlap=False),
    **_from("assumed", _NO_FIGURE, lds_latency=64, returns_in_order=True),
}
_GFX90A = {
    **_CDNA,
    **_from("published", _SPECIFICATIONS, l1_kib=16),
    **_from("published", _WHITE_PAPER, l1_line=64, l1_bytes_per_cycle=64, l2_bytes_per_cycle=32 * 128, outer_ways=16),
    **_from("measured", _LATENCIES, l1_latency=128, l2_latency=250, dram_latency=585),
    **_from("measured", "RRZE-HPC gpu-benches, gpu-stream: reads at 1,370 GB/s", dram_efficiency=0.836),
}
_GFX942 = {
    **_CDNA,
    **_from("published", _GUIDE, l1_line=128, l1_ways=64, outer_ways=16),
    **_from("published", _SPECIFICATIONS, l2_caches=8, infinity_kib=256 << 10),
    **_from("published", _WHITE_PAPER, l2_bytes_per_cycle=16 * 128),
    **_from("assumed", "as on MI210", l1_bytes_per_cycle=64),
    **_from("measured", _LATENCIES, l1_latency=119, l2_latency=213, infinity_latency=456, dram_latency=885),
    **_from("measured", "RRZE-HPC gpu-benches, gpu-cache", infinity_gb_per_second=6600),
    **_from("measured", "RRZE-HPC gpu-benches, gpu-stream: reads at 4,199 GB/s", dram_efficiency=0.789),
}
_GFX950 = {
    **_GFX942,
    **_from("assumed", "as on MI300X", l1_latency=119, l2_latency=213, infinity_latency=456, dram_latency=885),
    **_from("assumed", "as on MI300X", l2_bytes_per_cycle=16 * 128, dram_efficiency=0.789),
    **_from("assumed", "MI300X's, in proportion to the DRAM peak", infinity_gb_per_second=9900),
    **_from("assumed", "twice MI300X's, like the number of banks", lds_bus_bytes=128),
}
_RDNA = {
    **_COMMON,
    **_from("measured", _TRACES, issue_cycles=1, lds_latency=32, vector_to_memory_cycles=13),
    **_from("published", _MANUAL, vector_cycles=1, lds_ports=2, pipes=2, l1_caches=2),
    **_from("assumed", _LLVM, scalar_latency=2, vector_latency=5, transcendental_latency=10),
    **_from("assumed", "a quarter of the full rate", multiply_cycles=4, transcendental_cycles=4),
    **_from("assumed", _NO_FIGURE, double_cycles=32, transcendentals_overlap=True, matrix_overlaps=False),
    **_from("assumed", "one dword for each lane", lds_bus_bytes=128, l1_bytes_per_cycle=128),
    **_from("assumed", _NO_FIGURE, l1_line=128, returns_in_order=True),
    **_from("assumed", f"as on RX 6900 XT, in {_LATENCIES}", l1_latency=73, l2_latency=221, infinity_latency=423),
    **_from("assumed", f"one cold load on gfx1100, in the {_TRACES}", dram_latency=785),
}
_GFX11 = {
    **_RDNA,
    **_from("published", _CALCULATOR, wmma_f16_cycles=32, wmma_i8_cycles=32, wmma_4_bit_cycles=16),
    **_from("published", _SPECIFICATIONS, mid_kib=256),
    **_from("assumed", f"as on RX 6900 XT, in {_LATENCIES}", mid_latency=123),
    **_from("assumed", "four lines a cycle", mid_bytes_per_cycle=512),
}
_SLICES = "a line a cycle for each 256 KiB, as on MI300X"
_FABRIC = "four times the DRAM peak"
_GFX1100 = {
    **_GFX11,
    **_from("published", _SPECIFICATIONS, infinity_kib=96 << 10),
    **_from("assumed", "one for every eight CUs", mid_caches=12),
    **_from("assumed", _SLICES, l2_bytes_per_cycle=24 * 128),
    **_from("assumed", _FABRIC, infinity_gb_per_second=4 * 960),
    **_from("measured", "Chips and Cheese's latency test: 150 ns", infinity_latency=375),
}
_GFX1151 = {
    **_GFX11,
    **_from("published", "rocminfo, in hipEngine's ROOFLINE-gfx1151.md", mid_caches=4, l1_line=128),
    **_from("published", _SPECIFICATIONS, infinity_kib=32 << 10),
    **_from("assumed", _SLICES, l2_bytes_per_cycle=8 * 128),
    **_from("assumed", _FABRIC, infinity_gb_per_second=4 * 256),
    **_from("measured", "hipEngine's ROOFLINE-gfx1151.md: reads at 221 GB/s", dram_efficiency=0.863),
}
_GFX1201 = {
    **_RDNA,
    **_from("published", _CALCULATOR, wmma_f16_cycles=16, wmma_i8_cycles=8, wmma_f8_cycles=8),
    **_from("published", _CALCULATOR, wmma_4_bit_cycles=4, wmma_least_cycles=8),
    **_from("published", _SPECIFICATIONS, infinity_kib=64 << 10),
    **_from("assumed", _SLICES, l2_bytes_per_cycle=32 * 128),
    **_from("assumed", _FABRIC, infinity_gb_per_second=4 * 640),
    **_from("assumed", _NO_FIGURE, returns_in_order=False),
}
_GFX1250 = {
    **_RDNA,
    **_from("assumed", "as on gfx1201", issue_cycles=1, lds_latency=32, vector_to_memory_cycles=13),
    **_from("assumed", _LLVM, wmma_f32_cycles=64, wmma_f16_cycles=4, wmma_i8_cycles=4, wmma_f8_cycles=1),
    **_from("assumed", _LLVM, wmma_4_bit_cycles=0.5, wmma_least_cycles=4),
    **_from("published", _MANUAL, l1_caches=1, matrix_overlaps=True, transcendentals_overlap=True),
    **_from("published", _WHITE_PAPER, l1_kib=64, l2_caches=2, l2_bytes_per_cycle=11_250),
    **_from("assumed", "as on MI300X", l1_latency=119, dram_latency=885),
    **_from("assumed", "as MI300X's Infinity Cache, which is about its size", l2_latency=456),
    **_from("assumed", "one dword for each of 64 banks", lds_ports=2, lds_bus_bytes=256),
    **_from("assumed", "a line a cycle", mover_bytes_per_cycle=128, l1_fill_bytes_per_cycle=128),
    **_from("assumed", _NO_FIGURE, returns_in_order=False, infinity_kib=0, mid_caches=0),
}
_BY_PRODUCT = {
    "gfx90a": _GFX90A,
    "gfx942": _GFX942,
    "gfx950": _GFX950,
    "gfx1100": _GFX1100,
    "gfx1151": _GFX1151,
    "gfx1201": _GFX1201,
    "gfx1250": _GFX1250,
}
_WITH_PUBLISHED_TIMES = ("gfx90a", "gfx942", "gfx1100", "gfx1151")


@cache
def sourced_parameters(target: Target) -> Mapping[str, Sourced]:
    product = target.product
    sizes = {"units": product.compute_units, "dies": product.dies, "l2_kib": product.l2_mib << 10}
    rates = {"clock_mhz": product.clock_mhz, "dram_gb_per_second": product.memory_gb_per_second}
    return _BY_PRODUCT[product.target] | _from("published", f"the specifications of {product.name}", **sizes, **rates)


@cache
def machine_for(target: Target) -> Machine:
    return Machine(**{name: each.value for name, each in sourced_parameters(target).items()})


def has_published_times(target: Target) -> bool:
    """Whether the model has been compared with times from this very GPU."""
    return target.name in _WITH_PUBLISHED_TIMES
