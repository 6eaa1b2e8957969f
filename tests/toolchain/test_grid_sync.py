"""The bundled grid barrier orders memory, and what needs the HIP runtime says so without it."""

from dataclasses import replace

import numpy as np
import pytest
from toolchain.device import module_of

import wavetank as wt
from wavetank.runtime.options import DEFAULT_OPTIONS

SOURCE = """
#include <hip/hip_cooperative_groups.h>
extern "C" __global__ void rotate(int *a, int *b) {
  auto grid = cooperative_groups::this_grid();
  unsigned rank = grid.thread_rank(), next = (rank + 101) % grid.size();
  a[rank] = rank;
  grid.sync();
  b[rank] = a[next];
  grid.sync();
  a[rank] = b[next];
}
"""
BUILDS = [("gfx942",), ("gfx1100", "-mwavefrontsize64", "-mcode-object-version=4")]


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_the_grid_barrier_is_silent_under_the_checks(build):
    kernel, arrays = module_of(SOURCE, "rotate.hip", *build)["rotate"]._loaded, np.zeros((2, 3 * 96), np.int32)
    device = kernel._module.device
    call = device.pack_call(kernel.code, kernel.info, kernel.parameters, list(arrays), grid=3, block=96)
    run = device.launch(replace(call, is_cooperative=True), DEFAULT_OPTIONS.updated(check=True))
    assert not run.findings, str(run.findings)
    np.testing.assert_array_equal(arrays[0], (np.arange(3 * 96) + 202) % (3 * 96))


def test_it_traps_in_a_launch_that_is_not_cooperative():
    with pytest.raises(wt.KernelFault, match=r"(?s)trap.*rotate\.hip:7|rotate\.hip:7.*trap"):
        module_of(SOURCE, "rotate.hip", "gfx942")["rotate"].launch(*np.zeros((2, 64), np.int32), grid=1, block=64)


def test_malloc_is_refused_where_there_is_no_heap():
    module = module_of('extern "C" __global__ void k(long *out) { *out = (long)new int; }', "new.hip", "gfx942")
    with pytest.raises(wt.UnsupportedError, match="device malloc"):
        module["k"].launch(np.zeros(1, np.int64), grid=1, block=1)
