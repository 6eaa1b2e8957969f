"""Inputs, and what NumPy makes of them in double precision."""

import numpy as np


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def whole(shape, dtype, largest=4, seed=0):
    """Small integers, so that every order of summing gives the same answer."""
    return np.random.default_rng(seed).integers(-largest, largest + 1, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def softmax(x):
    weights = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v, scale, causal):
    scores = product(q, k.mT) * scale
    if causal:
        scores = np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf)
    return product(softmax(scores), v)
