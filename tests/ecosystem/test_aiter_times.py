"""A few of the times that ROCm/aiter (MIT) publishes. `make accuracy` replays hundreds."""

import pytest

from benchmarks.accuracy import aiter


@pytest.mark.parametrize(
    ("launch", "product", "published_us"),
    [
        (lambda: aiter._attention("hsa/gfx950/fmha_v3_fwd/fwd_hd128_bf16.co", 1, 32, 8, 2048), "MI355X", 57.53),
        (
            lambda: aiter._attention("hsa/gfx942/fmha_v3_fwd/MI300/fwd_hd128_bf16_rtz.co", 1, 32, 8, 2048),
            "MI300X",
            133.8,
        ),
        (
            lambda: aiter.fp4_gemm(
                0, "hsa/gfx950/f4gemm/f4gemm_bf16_per1x32Fp4_BpreShuffle_64x128.co", 256, 7168, 8192
            ),
            "MI355X",
            18.81,
        ),
    ],
)
def test_the_model_is_within_a_fifth(launch, product, published_us):
    kernel, arguments, grid, block, buffers = launch()
    profile = kernel.estimate(*arguments, grid=grid, block=block, buffers=buffers, model=product)
    assert 1e6 * profile.seconds == pytest.approx(published_us, rel=0.2)
