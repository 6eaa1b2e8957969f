"""hip_fp8.h against ml_dtypes: every code, and every boundary between two codes."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toolchain.device import module_of

# In the order of __hip_fp8_interpretation_t.
FORMATS = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz]
SOURCE = """
#include <hip/hip_fp8.h>
extern "C" __global__ void decode(int kind, __half *out) {
  out[threadIdx.x] = __hip_cvt_fp8_to_halfraw(threadIdx.x, __hip_fp8_interpretation_t(kind));
}
extern "C" __global__ void encode(int number, const double *x, uchar4 *out) {
  auto kind = __hip_fp8_interpretation_t(number);
  double value = x[blockIdx.x * 64 + threadIdx.x];
  unsigned pair = __hip_cvt_double2_to_fp8x2(make_double2(-value, value), __HIP_SATFINITE, kind);
  out[blockIdx.x * 64 + threadIdx.x] = make_uchar4(__hip_cvt_float_to_fp8(value, __HIP_NOSAT, kind), pair >> 8, pair,
                                                   __hip_cvt_double_to_fp8(value * (1 + 0x1p-40), __HIP_NOSAT, kind));
}
"""


def assert_same(actual, expected):
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("in_hardware", [True, False], ids=["hardware", "software"])
@pytest.mark.parametrize("dtype", FORMATS, ids=lambda dtype: dtype.__name__)
def test_conversions_are_those_of_ml_dtypes(in_hardware, dtype):
    target = "gfx90a" if not in_hardware else "gfx942" if "fnuz" in dtype.__name__ else "gfx1201"
    module, kind = module_of(SOURCE, "fp8.hip", target), FORMATS.index(dtype)
    assert ("v_cvt_pk_fp8_f32" in module["encode"].disassemble()) == in_hardware
    codes, decoded = np.arange(256, dtype=np.uint8).view(dtype), np.zeros(256, np.float16)
    module["decode"].launch(kind, decoded, grid=1, block=256)
    assert_same(decoded, codes)

    steps = np.unique(abs(decoded[np.isfinite(decoded)]).astype(np.float32))
    largest, steps = steps[-1], np.append(steps, 2 * steps[-1] - steps[-2])
    ties = (steps[1:] + steps[:-1]) / 2
    sizes = np.float32(
        [*steps, *ties, *np.nextafter(ties, 0), *np.nextafter(ties, np.inf), 1e-45, 3e38, np.inf, np.nan]
    )
    x = np.resize(np.concatenate([sizes, -sizes]), 17 * 64)
    out = np.zeros((len(x), 4), np.uint8)
    module["encode"].launch(kind, x.astype(np.float64), out, grid=17, block=64)
    saturated = np.where(np.isfinite(x), x.clip(-largest, largest), x)
    past_ties = np.where(np.isin(abs(x), ties), np.nextafter(x, 1.01 * x), x)
    with np.errstate(all="ignore"):
        for column, expected in zip(out.T, (x, saturated, -saturated, past_ties), strict=True):
            assert_same(column.copy().view(dtype), expected.astype(dtype))
