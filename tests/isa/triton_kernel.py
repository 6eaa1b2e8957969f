"""A Triton kernel with a matrix product, reductions and narrow floats."""

import triton
import triton.language as tl

SIGNATURE = {"queries": "*fp16", "keys": "*fp16", "scores": "*bf16", "count": "i32"}


@triton.jit
def attention_scores(queries, keys, scores, count):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    offsets = rows * 32 + columns
    products = tl.dot(tl.load(queries + offsets, mask=rows < count, other=0.0), tl.load(keys + offsets))
    weights = tl.exp(products - tl.max(products, axis=1)[:, None])
    tl.store(scores + offsets, (weights / tl.sum(weights, axis=1)[:, None]).to(tl.bfloat16))
