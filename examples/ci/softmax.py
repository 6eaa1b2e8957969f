import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(x, out, columns, TILE: tl.constexpr):
    places = tl.program_id(0) * columns + tl.arange(0, TILE)
    inside = tl.arange(0, TILE) < columns
    weights = tl.exp(tl.load(x + places)) * inside
    tl.store(out + places, weights / tl.sum(weights), inside)


def softmax(x):
    out = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, out, x.shape[1], TILE=triton.next_power_of_2(x.shape[1]))
    return out
