"""Default generated GEMMs beside AITER's assembly kernels, both under our timing model."""

import csv
import re
import subprocess
from collections.abc import Callable, Iterator
from statistics import geometric_mean
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

import wavetank as wt
from benchmarks.accuracy.aiter import bf16_gemm, fp4_gemm, fp8_gemm, int8_gemm
from benchmarks.accuracy.rows import Launch, draw, operand, output
from benchmarks.timing import verdict
from tools.pypi_packages import AITER, installed
from wavetank.codegen.trials import modelled_seconds
from wavetank.profile.settings import ProfileSettings

MARGIN = 1.15
_BLOCK_SCALED = "a8w8_blockscale_bpreshuffle_tuned_gemm.csv"


class Family(NamedTuple):
    type: str
    table: str
    product: str
    count: int  # of its shapes that are taken
    launch: Callable[..., Launch]
    kernels: str  # their folder; or one that takes any shape, where the table names none that is shipped


FAMILIES = (
    Family("fp4", "a4w4_blockscale_tuned_gemm.csv", "MI355X", 8, fp4_gemm, "gfx950/f4gemm"),
    Family("fp8", _BLOCK_SCALED, "MI355X", 3, fp8_gemm, "gfx950/f8_block_scale_mi350_x128.co"),
    Family("fp8", _BLOCK_SCALED, "MI300X", 3, fp8_gemm, "gfx942/flatmm_uk_gfx9_f16f8_128x256x128_1x4x1_16x16x32.co"),
    Family("i8", "a8w8_bpreshuffle_tuned_gemm.csv", "MI308X", 4, int8_gemm, "gfx942/i8gemm"),
    Family("bf16", "bf16_tuned_gemm.csv", "MI308X", 2, bf16_gemm, "gfx942/bf16gemm"),
)


class Shape(NamedTuple):
    family: Family
    m: int
    n: int
    k: int
    kernel: str  # the one that AITER chooses
    split: int


def shapes(seed: int = 0) -> Iterator[Shape]:
    """Of those for which AITER has an assembly kernel, the ones whose hash with the seed is lowest."""
    for family in FAMILIES:
        path = installed("aiter", AITER) / "aiter/configs" / family.table
        with path.open(encoding="utf-8", newline="") as file:
            found = {each[1:4]: each for row in csv.DictReader(file) if (each := _shape(family, row))}
        lowest = sorted(found, key=lambda each: draw(seed, family.product, *each))[: family.count]
        yield from (found[each] for each in sorted(lowest))


def _shape(family: Family, row: dict[str, str]) -> Shape | None:
    m, n, k = (int(row[each]) for each in "MNK")
    if family.kernels.endswith(".co"):  # AITER's host code has these limits, and a kernel for few rows
        name = family.kernels.replace("_x128", "_x32" if m <= 32 else "_x128")
        return Shape(family, m, n, k, f"hsa/{name}", 0) if m >= 16 and k >= 512 and not (n % 256 or k % 128) else None
    symbol = re.fullmatch(r"_ZN5aiter\d+(\w+)E", row["kernelName"])
    return symbol and Shape(family, m, n, k, f"hsa/{family.kernels}/{symbol[1]}.co", int(row["splitK"]))


def theirs(shape: Shape) -> float:
    """Where AITER splits K, its host code first clears the result. That is not counted."""
    kernel, arguments, grid, block, buffers = shape.family.launch(shape.split, shape.kernel, shape.m, shape.n, shape.k)
    return kernel.estimate(*arguments, grid=grid, block=block, buffers=buffers, model=shape.family.product).seconds


def arrays_for(shape: Shape) -> dict[str, Any]:
    """AITER needs all but its bf16 weights shuffled. Ours are plain matrices, with the scales in MN order."""
    family, m, n, k, *_ = shape

    def matrix(rows: int, columns: int, dtype: Any = np.uint8, make: Any = operand) -> Any:
        return make(rows * columns * np.dtype(dtype).itemsize).view(dtype).reshape(rows, columns)

    inputs, result, length = np.uint8, ml_dtypes.bfloat16, k
    if family.type == "fp4":
        length, more = k // 2, {"scale_a": matrix(k // 32, m).T, "scale_b": matrix(k // 32, n)}
    elif family.type == "fp8":
        is_ocp = family.product == "MI355X"
        inputs, result = (ml_dtypes.float8_e4m3fn, result) if is_ocp else (ml_dtypes.float8_e4m3fnuz, np.float16)
        more = {"scale_a": matrix(k // 128, m, "f4").T, "scale_b": matrix(k // 128, n // 128, "f4")}
    elif family.type == "i8":
        inputs, more = (
            np.int8,
            {"scale_a": matrix(m, 1, "f4"), "scale_b": matrix(1, n, "f4"), "bias": matrix(1, n, "f4")},
        )
    else:
        inputs, result, more = ml_dtypes.bfloat16, np.float32, {}
    return {
        "a": matrix(m, length, inputs),
        "b": matrix(n, length, inputs).T,
        "out": matrix(m, n, result, output),
        **more,
    }


def ours(shape: Shape, params: dict[str, object] | None = None) -> float:
    arrays, product = arrays_for(shape), shape.family.product
    kernel = wt.generate(wt.Gemm.like(**arrays), product, params)
    run = kernel.launch(**arrays, profile=ProfileSettings({"product": product}, estimate=True))
    return modelled_seconds(run)


def gemms(seed: int = 0) -> None:
    """Modelled: default kernels for 20 shapes of AITER's tables, and the kernels that AITER chose for them"""
    try:
        chosen = list(shapes(seed))
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"  skipped: AITER could not be fetched: {error}")
        return
    ratios = []
    for shape in chosen:
        own, other, sizes = ours(shape), theirs(shape), f"{shape.m}x{shape.n}x{shape.k}"
        ratios.append(own / other)
        print(
            f"  {shape.family.type:<5}{shape.family.product:<8}{sizes:<19}{own * 1e6:8.1f} us; "
            f"AITER {other * 1e6:8.1f} us{own / other:6.2f}x {verdict(own <= MARGIN * other, f'at most {MARGIN}')}",
            flush=True,
        )
    print(f"  geometric mean {geometric_mean(ratios):.2f}x")
