"""The fixed selection from rocblas-test's 1.6 million cases.

It takes the quick and pre-checkin cases that have work to do and no size above LARGEST. For every routine and every
combination of types, it keeps those with the lowest checksums: a sample that nobody chose, and that never changes.
"""

import re
import zlib
from collections import defaultdict
from functools import cache

import numpy as np

from tools.rocm_packages import EXPERIMENTAL, SID

LARGEST = 200
# The parts of rocBLAS's `Arguments` that matter here. The file starts with a signature of one of them.
_CASE_SIZE = 576
_CASES = {
    suite: np.dtype(
        {
            "names": ["function", "category", "sizes", "batches", "types"],
            "formats": ["S64", "S64", "3<i8", "<i8", "V20"],
            "offsets": [0, 128, 344, 432, types],
            "itemsize": _CASE_SIZE,
        }
    )
    for suite, types in [(SID, 472), (EXPERIMENTAL, 480)]
}
_HEADER_SIZE = 8 + _CASE_SIZE + 8
_ROUTINES = {
    1: "asum axpy copy dot dotc iamax iamin nrm2 rot rotg rotm rotmg scal swap",
    2: "gbmv gemv ger gerc geru hbmv hemv her her2 hpmv hpr hpr2 sbmv spmv spr spr2 symv syr syr2"
    " tbmv tbsv tpmv tpsv trmv trsv",
    3: "dgmm geam gemm gemmt hemm her2k herk herkx symm syr2k syrk syrkx trmm trsm trtri",
}


@cache
def _file(suite):
    (path,) = suite.root.glob("usr/share/librocblas*-tests/data/rocblas_gtest.data")
    data = np.memmap(path, np.uint8, "r")
    assert data[_HEADER_SIZE - 8 : _HEADER_SIZE].tobytes() == b"ROCblas\0", "rocBLAS has changed its cases' layout"
    return data[:_HEADER_SIZE].tobytes(), data[_HEADER_SIZE:].reshape(-1, _CASE_SIZE)


@cache
def selection(level, per_kind, suite=SID):
    """The contents of a file for rocblas-test's --data."""
    header, rows = _file(suite)
    cases = rows.reshape(-1).view(_CASES[suite])
    wanted = np.isin(cases["category"], [b"quick", b"pre_checkin"]) & (cases["batches"] > 0) & (cases["batches"] < 10)
    wanted &= ((cases["sizes"] > 1) & (cases["sizes"] <= LARGEST)).all(axis=1)
    places = np.flatnonzero(wanted)
    kinds = defaultdict(list)
    for place, kind in zip(places.tolist(), cases[["function", "types"]][places].tolist(), strict=True):
        kinds[kind].append(place)
    pattern = re.compile(f"({_ROUTINES[level].replace(' ', '|')})(_strided)?(_batched)?(_ex)?".encode())
    chosen = []
    for (function, _), members in kinds.items():
        if pattern.fullmatch(function):
            chosen += sorted(members, key=lambda place: zlib.crc32(rows[place]))[:per_kind]
    return header + rows[sorted(chosen)].tobytes()
