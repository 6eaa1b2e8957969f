"""The maths library, run on the emulator and compared with the host's."""

import math

import numpy as np
import pytest
from toolchain.device import module_of

COUNT = 2048
ULPS = 5  # ours and the host's together

UNARY = {
    **{name: getattr(np, name) for name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10**x,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
}
EXACT_UNARY = {
    **{name: getattr(np, name) for name in ("floor", "ceil", "trunc", "rint")},
    "round": lambda x: np.copysign(np.trunc(x) + (abs(x - np.trunc(x)) >= 0.5) * np.sign(x), x),
}
BINARY = {"pow": np.power, "atan2": np.arctan2, "hypot": np.hypot}
EXACT_BINARY = {"fmod": np.fmod, "copysign": np.copysign}
FUNCTIONS = UNARY | EXACT_UNARY | BINARY | EXACT_BINARY


def takes_two(name):
    return name in BINARY or name in EXACT_BINARY


def source():
    calls = "\n".join(
        f"  out[{row * COUNT} + i] = {name}({'x[i], y[i]' if takes_two(name) else 'x[i]'});"
        for row, name in enumerate(FUNCTIONS)
    )
    return f"""
extern "C" __global__ void k(const T *x, const T *y, T *out) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
{calls}
}}
"""


def operands(dtype):
    """Every pair of special values, then values from the whole range and from where the functions are interesting."""
    limits = np.finfo(dtype)
    sizes = [0, 0.5, 1, 2, 2.5, 3, math.pi / 2, limits.smallest_subnormal, limits.max, math.inf]
    special = np.array([*sizes, *(-float(size) for size in sizes), math.nan], dtype)
    generator = np.random.default_rng(1)

    def some(count):
        unit = generator.uniform(-1, 1, count)
        anywhere = np.ldexp(unit, generator.integers(limits.minexp - limits.nmant, limits.maxexp, count))
        near_one = 1 + np.ldexp(unit, -generator.integers(0, limits.nmant, count))
        kinds = [anywhere, near_one, unit, 8 * unit, 0.75 * limits.maxexp * unit]
        return np.choose(generator.integers(0, len(kinds), count), kinds).astype(dtype)

    pairs = [grid.ravel() for grid in np.meshgrid(special, special)]
    return [np.concatenate([values, some(COUNT - len(values))]) for values in pairs]


@pytest.fixture(scope="module", params=[("gfx942", np.float64), ("gfx1201", np.float32)], ids=lambda p: p[1].__name__)
def results(request):
    target, dtype = request.param
    x, y = operands(dtype)
    out = np.zeros((len(FUNCTIONS), COUNT), dtype)
    module = module_of(source(), "all.hip", target, "-DT=float" if dtype is np.float32 else "-DT=double")
    module["k"].launch(x, y, out, grid=COUNT // 256, block=256)
    return x, y, dict(zip(FUNCTIONS, out, strict=True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_is_accurate_over_the_whole_range(results, name):
    x, y, outputs = results
    actual = outputs[name]
    with np.errstate(all="ignore"):
        arguments = [x, y] if takes_two(name) else [x]
        expected = FUNCTIONS[name](*(argument.astype(np.longdouble) for argument in arguments)).astype(x.dtype)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))
    exact = name in EXACT_UNARY or name in EXACT_BINARY
    np.testing.assert_array_max_ulp(actual[numbers], expected[numbers], 0 if exact else ULPS)


def test_fast_forms_are_close_on_moderate_values():
    names = ["exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tan"]
    calls = "".join(f"out[{64 * row} + i] = __{name}f(x[i]);" for row, name in enumerate(names))
    text = f'extern "C" __global__ void k(float *x, float *out) {{ int i = threadIdx.x; {calls} }}'
    x = np.linspace(0.1, 1.4, 64, dtype=np.float32)
    out = np.zeros((len(names), 64), np.float32)
    module_of(text, "fast.hip", "gfx942")["k"].launch(x, out, grid=1, block=64)
    np.testing.assert_allclose(out, [UNARY[name](x.astype(float)) for name in names], rtol=1e-5, atol=1e-6)


def test_c_has_the_same_library():
    text = """
    #include <math.h>
    #include <stdint.h>
    #include <string.h>
    __attribute__((amdgpu_kernel)) void k(double *x, uint32_t size) {
      int exponent;
      x[0] = sin(x[0]), x[1] = powf(x[1], 3), x[2] = frexp(x[2], &exponent), x[3] = exponent + isnan(x[3]);
      memcpy(x + 4, x, size);
    }"""
    x = np.array([1e22, 3, 48, math.nan, 0, 0])
    module_of(text, "k.c", "gfx942")["k"].launch(x, 16, grid=1, block=1)
    np.testing.assert_allclose(x, [math.sin(1e22), 27, 0.75, 7, math.sin(1e22), 27], rtol=1e-15)
