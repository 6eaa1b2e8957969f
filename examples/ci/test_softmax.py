import numpy as np
from softmax import softmax

from wavetank.triton import tensor


def test_softmax(wavetank_target):
    x = np.random.default_rng(0).standard_normal((8, 250), np.float32)
    out = np.empty_like(x)
    softmax[(8,)](tensor(x), tensor(out), 250, TILE=256)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-5)
