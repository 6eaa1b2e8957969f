"""rocMLIR's tuning strings, in terms of the other parameters."""

import re

from wavetank.codegen.contraction import GemmContraction
from wavetank.codegen.does_not_fit import DoesNotFit
from wavetank.codegen.parts.mma import CLUSTER_SIZE, matrix_instructions
from wavetank.codegen.solution.parameters import PARAMETERS, Values
from wavetank.errors import InputError
from wavetank.target import Feature, Target

_CLUSTERS = {64: (2, 2), 128: (4, 2), 256: (4, 4)}  # by the threads in a workgroup
_MOST_WAVES = 4  # where a string leaves them to be worked out
_WMMA_SIZE = 16
_SCHEDULES = {
    1: {"PrefetchGlobalRead": 1, "1LDSBuffer": 1},
    2: {"PrefetchGlobalRead": 2, "1LDSBuffer": 0},
    3: {"PrefetchGlobalRead": 0, "1LDSBuffer": 0, "DirectToLds": 1, "TransposeLDS": 1},
    4: {"PrefetchGlobalRead": 1, "1LDSBuffer": 0, "DirectToLds": 1, "TransposeLDS": 1},
}
_Block = tuple[int, int, int]  # a macro tile's M, N and K


def expanded(text: str, gemm: GemmContraction, target: Target, wave_size: int, *, can_be_direct: bool) -> Values:
    """Unless loads `can_be_direct`, a schedule that has them write LDS keeps only its buffers."""
    try:
        values = _values(text, gemm, target, wave_size)
        if not can_be_direct and values.pop("DirectToLds", 0):
            del values["TransposeLDS"]
        return {name: PARAMETERS[name].checked(value) for name, value in values.items()}
    except InputError as reason:
        raise DoesNotFit("PerfConfig", f"PerfConfig {text}: {reason}") from None


def _values(text: str, gemm: GemmContraction, target: Target, wave_size: int) -> Values:
    found = re.fullmatch(r"(v[34]):([0-9]+(?:,[0-9]+)*)", text.replace(" ", ""))
    fields = [int(each) for each in found[2].split(",")] if found else []
    match found and found[1], len(fields):
        case "v3", 9:
            threads, m, n, k, m_per_thread, n_per_thread, *rest = fields
            values = _general((m, n, k), threads, (m_per_thread, n_per_thread))
        case "v3", 11:
            m, n, packs, m_per_wave, fifth, pack, *rest = fields
            mn_size, per_wave = _WMMA_SIZE, (m_per_wave, fifth)
            if target.has(Feature.MFMA):
                waves = min(_quotient(m, m_per_wave, "mPerBlock", "mPerWave"), _MOST_WAVES)
                mn_size, per_wave = fifth, (m // waves, max(n // (_MOST_WAVES // waves), fifth))
            values = _accelerated((m, n, packs * pack), per_wave, mn_size, gemm, target, wave_size)
        case "v4", 14:
            m, n, packs, m_per_wave, n_per_wave, mn_size, pack, *rest = fields
            values = _accelerated((m, n, packs * pack), (m_per_wave, n_per_wave), mn_size, gemm, target, wave_size)
            if group := rest[4]:
                values["WorkGroupMapping"] = -group
        case _:
            raise InputError("it must be v3: and 9 numbers for FMAs, or v3: and 11 or v4: and 14 for matrix units")
    ways, schedule, swizzle = rest[:3]
    if schedule not in _SCHEDULES:
        raise InputError(f"scheduleVersion is {schedule}, and there are 1 to {len(_SCHEDULES)}")
    return values | _SCHEDULES[schedule] | {"GlobalSplitU": ways, "OutputSwizzle": swizzle}


def _quotient(whole: int, part: int, whole_name: str, part_name: str) -> int:
    if not whole or not part or whole % part:
        raise InputError(f"{whole_name} is {whole}, which is not a positive multiple of {part}, {part_name}")
    return whole // part


def _general(block: _Block, threads: int, per_thread: tuple[int, int]) -> Values:
    if threads not in _CLUSTERS:
        raise InputError(f"blockSize is {threads}; it must be {', '.join(map(str, _CLUSTERS))}")
    grid = [CLUSTER_SIZE * each for each in _CLUSTERS[threads]]
    tile = [
        each * _quotient(size, each * count, f"{letter}PerBlock", f"{letter}PerThread times {count} threads")
        for letter, size, each, count in zip("mn", block, per_thread, grid, strict=False)
    ]
    return {
        "MatrixInstruction": (),
        "WorkGroup": (*grid, 1),
        "ThreadTile": tile,
        "ThreadClusters": 1,
        "DepthU": block[2],
        "VectorWidthA": per_thread[0],
        "VectorWidthB": per_thread[1],
        "TransposeLDS": 0,
        "WorkGroupMapping": -1,
    }


def _accelerated(
    block: _Block, per_wave: tuple[int, int], mn_size: int, gemm: GemmContraction, target: Target, wave_size: int
) -> Values:
    a, b = gemm.a.element, gemm.b.element
    known = [each.sizes for each in matrix_instructions(target, wave_size, a, b, scaled=gemm.is_scaled)]
    if not known:
        raise InputError(f"it is for matrix units, and {target.name} has none for {a}; one for FMAs has 9 numbers")
    fitting = [each for each in known if each[0] == mn_size and block[2] % each[2] == 0]
    if not fitting:
        listed = ", ".join("x".join(map(str, each)) for each in known)
        raise InputError(
            f"it needs a {mn_size}x{mn_size} instruction whose k divides {block[2]}; for {a} {target.name} has {listed}"
        )
    axes = list(zip("mn", block, per_wave, strict=False))
    waves = [_quotient(size, each, f"{letter}PerBlock", f"{letter}PerWave") for letter, size, each in axes]
    repeats = [_quotient(each, mn_size, f"{letter}PerWave", "the instruction's side") for letter, _, each in axes]
    return {"MatrixInstruction": (*fitting[0], 1, 1, *repeats, *waves), "DepthU": block[2]}
