"""What can be said of a kernel with no launch: its resources, and the shape of its code."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress, groupby

from wavetank.binary import KernelInfo
from wavetank.isa import File, Instruction
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.profile.rocprof_counters import UNIT_NAMES, counted_as
from wavetank.profile.schema import CodeSummary, Resources
from wavetank.target import Target
from wavetank.target.occupancy import occupancy

_Origin = frozenset[tuple[int, int]]  # scalar register ranges


def resources_of(kernel: KernelInfo, target: Target, workgroup_size: int, dynamic_lds: int = 0) -> Resources:
    descriptor, lds = kernel.descriptor, kernel.descriptor.lds_size + dynamic_lds
    allocated, used = (
        occupancy(
            target,
            wave_size=descriptor.wave_size,
            vgprs=vgprs,
            sgprs=kernel.sgpr_count,
            lds=lds,
            workgroup_size=workgroup_size,
            wgp_mode=descriptor.wgp_mode,
        )
        for vgprs in (descriptor.vgprs, max(kernel.vgpr_count, 1))
    )
    # Where LDS sets the limit, LLVM pads the descriptor's VGPRs to match it. Those are not the cause.
    limiters = (used if used.waves_per_simd == allocated.waves_per_simd else allocated).limiters
    registers = kernel.vgpr_count, kernel.agpr_count, kernel.sgpr_count, kernel.vgpr_spills, kernel.sgpr_spills
    return Resources(
        *registers,
        lds_bytes=lds,
        scratch_bytes=descriptor.scratch_size,
        wave_size=descriptor.wave_size,
        waves_per_simd=allocated.waves_per_simd,
        max_waves_per_simd=target.waves_per_simd,
        limited_by=limiters,
        workgroups_per_unit=allocated.workgroups_per_unit,
    )


def summarise(instructions: Sequence[Instruction], target: Target, wave_size: int) -> CodeSummary:
    kinds = [counted_as(each, target, wave_size) for each in instructions]
    is_load = [kind.unit is ExecutionUnit.GLOBAL and kind.direction == "load" for kind in kinds]
    clauses = [
        (each.sources[0].index & 63) + 1
        for each, leads in zip(instructions, is_load[1:], strict=False)
        if each.mnemonic == "s_clause" and leads
    ]
    loads = (properties_of(each).memory for each in compress(instructions, is_load) if each.destinations)
    widths = Counter(each.lane_bytes for each in loads if each)
    return CodeSummary(
        instructions=len(instructions),
        mix=dict(Counter(UNIT_NAMES[unit] for unit in sorted(kind.unit for kind in kinds))),
        waits=sum(properties_of(each).is_wait for each in instructions),
        clauses=tuple(clauses),
        load_widths=dict(sorted(widths.items())),
        load_runs=tuple(len(list(run)) for _, run in groupby(_bases(instructions, is_load))),
    )


def _bases(instructions: Sequence[Instruction], is_load: Sequence[bool]) -> list[_Origin]:
    """For each load: its scalar base, or else the scalars that last went into its address."""
    origins: dict[int, _Origin] = {}
    bases = []
    for instruction, wanted in zip(instructions, is_load, strict=True):
        if wanted:
            base = instruction.operand("saddr") or instruction.operand("resource")
            address = instruction.operand("vaddr")
            from_vectors = origins.get(address.index, frozenset()) if address else frozenset()
            bases.append(frozenset({(base.index, base.dwords)}) if base else from_vectors)
        for half in filter(None, (instruction, instruction.dual)):
            found = frozenset((each.index, each.dwords) for each in half.sources if each.file is File.SCALAR)
            inherited = [origins.get(each.index, found) for each in half.sources if each.file is File.VECTOR]
            for written in half.destinations:
                if written.file is File.VECTOR:
                    origins[written.index] = found or frozenset().union(*inherited)
    return bases
