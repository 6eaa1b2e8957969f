"""How many waves of a kernel a SIMD can hold at once, counted as LLVM counts them."""

from dataclasses import dataclass

from wavetank.target.target import Feature, Target

_SGPRS_PER_SIMD = 800
_BARRIERS_PER_CU = 16


@dataclass(frozen=True)
class Occupancy:
    waves_per_simd: int
    limiters: tuple[str, ...]  # whatever allows no more than that; empty if the SIMD is full
    workgroups_per_unit: int


def occupancy(
    target: Target, *, wave_size: int, vgprs: int, sgprs: int, lds: int, workgroup_size: int, wgp_mode: bool
) -> Occupancy:
    """`vgprs` includes accumulators, and `lds` includes the dynamic bytes."""
    widening = wave_size // target.wave_sizes[0]
    allocated = _round_up(max(vgprs, 1), target.vgpr_granule // widening)
    allowed = {"VGPRs": target.vgprs_per_simd // widening // allocated}
    if target.has(Feature.SHARED_SGPR_FILE):
        allowed["SGPRs"] = _SGPRS_PER_SIMD // max(sgprs, 1)

    # Workgroups share a CU, or in WGP mode the two CUs of a WGP.
    cus_per_wgp = target.cus_per_wgp
    cus = cus_per_wgp if wgp_mode else 1
    simds = target.simds_per_compute_unit * cus // cus_per_wgp
    waves = -(-workgroup_size // wave_size)
    workgroups = {"workgroup size": simds * target.waves_per_simd // waves}
    if waves > 1:
        workgroups["barriers"] = _BARRIERS_PER_CU * cus
    if lds:
        workgroups["LDS"] = target.lds_per_compute_unit * cus // cus_per_wgp // _round_up(lds, target.lds_granule)
    allowed |= {name: -(-count * waves // simds) for name, count in workgroups.items()}

    fewest = min(allowed.values())
    per_unit = min(simds * fewest // waves, *workgroups.values()) * cus_per_wgp // cus
    if fewest >= target.waves_per_simd:
        return Occupancy(target.waves_per_simd, (), per_unit)
    return Occupancy(fewest, tuple(name for name, count in allowed.items() if count == fewest), per_unit)


def _round_up(count: int, granule: int) -> int:
    return -(-count // granule) * granule
