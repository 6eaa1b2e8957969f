"""Kernels of AITER's that have races which a GPU always wins. A plain run wins them too, and the checks report them."""

import struct

import ml_dtypes
import numpy as np
import pytest

import wavetank as wt
from tools.pypi_packages import AITER, installed
from wavetank.binary import find_code_objects

BF16 = ml_dtypes.bfloat16


def launch(name, slots, **options):
    """Each value has a slot of 16 bytes, and the metadata lists the padding as arguments."""
    path = installed("aiter", AITER) / "aiter_meta/hsa" / name
    arrays = [value for value in slots if isinstance(value, np.ndarray)]
    numbers = [wt.address(value) if isinstance(value, np.ndarray) else value for value in slots]
    data = b"".join(struct.pack("<f12x" if isinstance(n, float) else "<Q8x", n) for n in numbers).ljust(1024, b"\0")
    (info,) = find_code_objects(path.read_bytes())[0].kernels.values()
    pieces = [(each.kind, data[each.offset :][: each.size]) for each in info.arguments]
    arguments = [piece if kind == "by_value" else int.from_bytes(piece, "little") or None for kind, piece in pieces]
    return wt.load(path)[info.name].launch(*arguments, buffers=arrays, **options)


def causal_attention(**options):
    """Half of the waves load the next tile of Q over V, with no barrier after the other half's last reads of V."""
    length, heads = 512, 8
    q, k, v = np.random.default_rng(0).standard_normal((3, length, heads, 128)).astype(BF16)
    out, strides = np.zeros_like(q), (256 * heads, 256, 256 * heads * length)
    slots = [out, q, k, v, np.zeros(heads * length, np.float32), 128**-0.5, length, strides[0], 256 * strides[0]]
    slots += [*strides[1:], 1, *strides, 5, 1, length, 128, 128, heads, *strides, *strides, 0, 0, 4 * length, 0, 0]
    run = launch("gfx950/fmha_v3_fwd/fwd_hd128_bf16_causal.co", slots, grid=(1, heads), block=512, **options)
    q, k, v, out = (each.swapaxes(0, 1).astype(np.float32) for each in (q, k, v, out))
    weights = np.exp(q @ k.mT * 128**-0.5) * np.tri(length)
    return run, abs(out - weights @ v / weights.sum(-1, keepdims=True)).max() < 0.03


def int8_gemm(m=128, n=128, splits=3, **options):
    """Each split of K clears a share of the output as it starts, and adds to all of it as it ends."""
    k, name = 1024, "gfx942/i8gemm/I8gemm_bf16_perTokenI8_BpreShuffle_128x128.co"
    out, a, b = np.full((m, n), 99, BF16), np.ones((m, k), np.int8), np.ones((n, k), np.int8)
    slots = [out, a, b, np.ones(m, np.float32), np.ones(n, np.float32), np.zeros(n, np.float32)]
    slots += [m, n, k, k, k, 2 * n, splits]
    run = launch(name, slots, grid=(splits * n // 128, m // 128), block=256, **options)
    return run, (out.astype(np.float32) == k).all()


@pytest.mark.parametrize(("kernel", "kind"), [(causal_attention, "lds-race"), (int8_gemm, "global-race")])
def test_the_race_is_won_and_reported(kernel, kind):
    assert kernel(threads=1)[1] and kernel(threads=2)[1]
    run, is_right = kernel(check=True)
    assert is_right and kind in run.findings.totals
    assert not all(kernel(schedule=seed)[1] for seed in range(8))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_split_gemm_that_nearly_fills_the_gpu(threads):
    assert int8_gemm(1024, 1024, 4, threads=threads)[1]
