"""The macro tiles to try, best first, where the parameters leave a choice."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from wavetank.codegen.conv.implicit_gemm import gemm_of
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.elements import EIGHT_BIT_FLOATS, FP4
from wavetank.codegen.emit.builder import instruction_names
from wavetank.codegen.gemm.interleave_and_ring_shift import interleave_of
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.parts.mma import MatrixInstruction, Pair, matrix_instructions
from wavetank.codegen.solution.parameters import Values
from wavetank.codegen.solution.perf_configs import expanded
from wavetank.errors import InputError
from wavetank.target import Feature, Target
from wavetank.target.timing_values import machine_for

# (repeats, waves) of a 16 x 16 instruction, and (thread tile, thread grid) of FMAs.
_MATRIX_TILES = [
    ((1, 1), (1, 1)),
    *(((i, j), (2, 2)) for i, j in product((1, 2, 4, 8), repeat=2) if i <= 4 * j <= 16 * i),
]
_MATRIX_TILES += [
    ((4, 1), (4, 1)),
    ((1, 4), (1, 4)),
    ((1, 1), (4, 1)),
    ((1, 1), (1, 4)),
    ((4, 4), (4, 2)),
    ((4, 4), (2, 4)),
]
# These can fill a number of units that is no power of two. They load well only if the operand is contiguous along K.
_UNEVEN_REPEATS, _UNEVEN_COST = (5, 6, 7), 1.05
_FMA_TILES = [((2, 2), (8, 8)), ((4, 4), (8, 8)), ((4, 4), (16, 16)), ((8, 8), (16, 16))]
_ONLY_FOR_GEMMS = ("DirectToLds", "TDMInst", "BAddrInterleave", "KRingShift", "StaggerU")
_MOST_SUMS = 512  # registers of a wave
_LEAST_SPLIT_DEPTH = 512  # that is worth a workgroup of its own
_OVERHEAD_DEPTH = 256  # a prologue and an epilogue take about as long as this much of K


class _Tile(NamedTuple):
    size: Pair
    waves: int
    values: Values


def candidates(asked: Gemm | Conv, target: Target, given: Values) -> Iterator[Values]:
    """Each has a tile, a DepthU and whatever was given."""
    problem, given = gemm_of(asked), {"WavefrontSize": target.wave_sizes[0], **given}
    if given["WavefrontSize"] not in target.wave_sizes:
        raise InputError(f"{target.name} has no WavefrontSize {given['WavefrontSize']}")
    if isinstance(asked, Conv) and (refused := [name for name in _ONLY_FOR_GEMMS if given.get(name)]):
        raise InputError(f"{refused[0]} is for GEMMs; a convolution loads its tiles in order, through registers")
    if text := given.pop("PerfConfig", None):
        given = expanded(text, problem, target, given["WavefrontSize"], can_be_direct=problem is asked) | given
    _check(problem, target, given)
    tiles = _tiles(problem, target, given)
    if given.get("BAddrInterleave"):
        usable = [each for each in tiles if interleave_of(problem.n, each.size[1], 2) > 1]
        if not usable:
            widths = " or ".join(map(str, sorted({each.size[1] for each in tiles})))
            raise InputError(
                f"BAddrInterleave needs N to be an even number of whole tiles; N is {problem.n}, and a tile "
                f"has {widths} columns"
            )
        tiles = usable
    ranked = sorted(((*_estimate(problem, target, each, given), each) for each in tiles), key=lambda each: each[0])
    for _, ways, tile in ranked:
        for depth in [given["DepthU"]] if "DepthU" in given else _depths(problem, target, tile):
            yield {"GlobalSplitU": ways, **given, **tile.values, "DepthU": depth}
    if len(ranked) == 1 and "DepthU" in given:  # nothing else is left to save registers
        yield {"GlobalSplitU": ways, "PrefetchLocalRead": 0, **given, **tile.values}


def _check(problem: Gemm, target: Target, given: Values) -> None:
    names = instruction_names(target)
    for tensor in ("a", "b"):
        if (element := problem._element(tensor)) in EIGHT_BIT_FLOATS and "v_cvt_f32_fp8" in names:
            own = [each for each in EIGHT_BIT_FLOATS if each.is_fnuz == target.has(Feature.FNUZ_FP8)]
            if element not in own:
                listed = " and ".join(f"{each} ({each.dtype})" for each in own)
                raise InputError(
                    f"{tensor} is {element} ({element.dtype}), and the 8-bit floats of {target.name} are {listed}"
                )
    if given.get("TDMInst") and "tensor_load_to_lds" not in names:
        raise InputError(f"TDMInst needs a tensor data mover, which {target.name} does not have")
    if given.get("TDMLoadWaveSync") and given.get("ScheduleIterAlg") != 4:
        raise InputError("TDMLoadWaveSync needs ScheduleIterAlg 4")
    if given.get("DirectToLds") and not target.has(Feature.BUFFER_LOADS_TO_LDS):
        advice = "; it has TDMInst instead" if "tensor_load_to_lds" in names else ""
        raise InputError(f"DirectToLds needs buffer loads that write LDS, which {target.name} does not have{advice}")
    if given.get("WorkGroup", (1, 1, 1))[2] != 1:
        raise InputError("WorkGroup's third number, LocalSplitU, is not implemented; GlobalSplitU splits K too")
    if given.get("KRingShift"):
        if not (problem._k_contiguous("a") and problem._k_contiguous("b")):
            raise InputError("KRingShift needs a TN problem, in which both a and b are contiguous along K")
        if not given.get("BAddrInterleave"):
            raise InputError("KRingShift needs BAddrInterleave, which gives a workgroup's columns one alignment")
        if problem.scale_orders:
            raise InputError("KRingShift cannot be used with block scales, since a shift would split their blocks")
    if given.get("BAddrInterleave"):
        if not all(problem._k_contiguous(each) for each in problem._tensors if each.endswith("b")):
            raise InputError(
                "BAddrInterleave needs b, and any scales of it, to be contiguous along K, as with transB N"
            )
        if given.get("TDMInst"):
            raise InputError("BAddrInterleave and KRingShift change buffer loads, so they cannot be used with TDMInst")


def _tiles(problem: Gemm, target: Target, given: Values) -> list[_Tile]:
    a, b, wave_size = problem._element("a"), problem._element("b"), given["WavefrontSize"]
    known = matrix_instructions(target, wave_size, a, b, scaled=bool(problem.scale_orders))
    asked = given.get(
        "MatrixInstruction", () if not known or "ThreadTile" in given or given.get("ThreadClusters") else None
    )
    kind = "block-scaled " * bool(problem.scale_orders) + a.name
    if asked == ():
        if a in (*EIGHT_BIT_FLOATS, FP4):
            raise InputError(
                f"{kind} needs a matrix instruction" + ("" if known else f", and {target.name} has none for it")
            )
        shapes = dict.fromkeys(
            (given.get("ThreadTile", tile), given.get("WorkGroup", grid)[:2]) for tile, grid in _FMA_TILES
        )
        return [
            _Tile(
                (i * x, j * y),
                x * y // wave_size,
                {"MatrixInstruction": (), "ThreadTile": (i, j), "WorkGroup": (x, y, 1)},
            )
            for (i, j), (x, y) in shapes
        ]
    if asked and (asked[3:5] not in ((1,), (1, 1)) or all(each.sizes != asked[:3] for each in known)):
        listed = ", ".join(str([*each.sizes, 1]) for each in known) or "none, so use [] for FMAs"
        raise InputError(
            f"MatrixInstruction starts with {list(asked[:5])}; for {kind} on {target.name} there is {listed}"
        )
    depth = given.get("DepthU", 0)
    fitting = [each for each in known if (each.sizes == asked[:3] if asked else depth % each.shape.depth == 0)]
    instruction = (fitting or known)[0]
    if asked and len(asked) == 9:
        return [_matrix_tile(instruction, asked[5:7], asked[7:])]
    fewer = instruction.shape.rows // 16
    shapes = dict.fromkeys(((max(i // fewer, 1), max(j // fewer, 1)), waves) for (i, j), waves in _MATRIX_TILES)
    tiles = [_matrix_tile(instruction, *shape) for shape in shapes]
    strided_first = "ab" if problem._contiguous_axis("out") else "ba"
    uneven = next(filter(problem._k_contiguous, strided_first), None)
    for count in _UNEVEN_REPEATS if uneven and fewer == 1 else ():
        tiles.append(_matrix_tile(instruction, (count, 8) if uneven == "a" else (8, count), (2, 2)))
    most_sums = (
        min(target.vgprs_per_wave * (1 + target.has(Feature.ACCUMULATORS)) // 2, _MOST_SUMS) * 4 // problem._sums.size
    )
    return [each for each in tiles if each.size[0] * each.size[1] <= most_sums * each.waves * wave_size]


def _matrix_tile(instruction: MatrixInstruction, repeats: Pair, waves: Pair) -> _Tile:
    size = instruction.shape.rows * repeats[0] * waves[0], instruction.shape.columns * repeats[1] * waves[1]
    return _Tile(size, waves[0] * waves[1], {"MatrixInstruction": (*instruction.sizes, 1, 1, *repeats, *waves)})


def _depths(problem: Gemm, target: Target, tile: _Tile) -> list[int]:
    a = problem._element("a")
    least = (tile.values["MatrixInstruction"] or (1, 1, 1))[2]
    row = 128 if target.has(Feature.ACCUMULATORS) or target.has(Feature.DEEP_WMMA) else 64  # bytes
    deepest = max(row // a.size * a.packed, least)
    return [deepest >> n for n in range(3) if deepest >> n >= least]


def _estimate(problem: Gemm, target: Target, tile: _Tile, given: Values) -> tuple[float, int]:
    """A rough relative time, and the GlobalSplitU for it: rounds of tiles, each bound by products or by traffic."""
    rows, columns = tile.size
    units = machine_for(target).units
    tiles = max(-(-problem.m // rows) * -(-problem.n // columns) * problem.batches, 1)
    ways = given.get("GlobalSplitU") or max(min(units // tiles, problem.k // _LEAST_SPLIT_DEPTH), 1)
    if "GlobalSplitU" not in given and (ways < 4 or given.get("StreamK")):
        ways = 1
    rounds = -(-tiles * ways // units)
    idle_simds = max(target.simds_per_unit / (max(tile.waves, 1) * rounds), 1)
    step = rows * columns * idle_simds + 32 * (rows + columns)
    step *= 1 if (rows * columns).bit_count() == 1 else _UNEVEN_COST
    return rounds * step * (problem.k / ways + _OVERHEAD_DEPTH * (1 + (ways > 1))), ways
