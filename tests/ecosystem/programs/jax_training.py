"""JAX on its default device, against NumPy. The arguments name the functions to run."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def check(name, result, expected):
    assert {device.platform for device in result.devices()} == {"gpu"}, result.devices()
    np.testing.assert_allclose(result, expected, rtol=2e-3, atol=2e-3)
    print(name, flush=True)


def matmul():
    a, b = normal(32, 48), normal(48, 16)
    check("matmul", jnp.matmul(a, b), a @ b)


def convolution():
    """It is dilated. For others MIOpen picks Winograd kernels, which Debian leaves out since they have no source."""
    image, filters = normal(1, 3, 10, 10), normal(4, 3, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(image, (5, 5), axis=(2, 3))[..., ::2, ::2]
    result = jax.lax.conv_general_dilated(image, filters, (1, 1), "VALID", rhs_dilation=(2, 2))
    check("convolution", result, np.einsum("nchwij,kcij->nkhw", windows, filters))


def pallas():
    def exp_plus_double(x, y, out):
        out[...] = jnp.exp(x[...]) + 2 * y[...]

    x, y, block = normal(512), normal(512), pl.BlockSpec((128,), lambda number: (number,))
    blocks = {"grid": 4, "in_specs": [block] * 2, "out_specs": block}
    call = pl.pallas_call(
        exp_plus_double, jax.ShapeDtypeStruct(x.shape, x.dtype), **blocks, compiler_params=triton.CompilerParams()
    )
    check("pallas", call(x, y), np.exp(x) + 2 * y)


def training():
    x, y, rate = normal(16, 16), normal(16, 16), 0.5
    first, second = normal(16, 16) / 4, normal(16, 16) / 4

    @jax.jit
    def step(weights, x, y):
        loss, slopes = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(x @ w[0]) @ w[1] - y) ** 2))(weights)
        return loss, [each - rate * slope for each, slope in zip(weights, slopes, strict=True)]

    weights, losses = [first, second], []
    for _ in range(10):
        loss, weights = step(weights, x, y)
        losses.append(float(loss))
        hidden = np.tanh(x @ first)
        error = 2 * (hidden @ second - y) / y.size
        first, second = first - rate * x.T @ (error @ second.T * (1 - hidden**2)), second - rate * hidden.T @ error
    assert losses == sorted(losses, reverse=True), losses
    check("training", jnp.stack(weights), np.stack([first, second]))


print(jax.devices()[0].device_kind, flush=True)
for name in sys.argv[1:]:
    globals()[name]()
