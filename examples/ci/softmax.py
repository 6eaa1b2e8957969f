import triton
import triton.language as tl


@triton.jit
def softmax(x, out, columns, TILE: tl.constexpr):
    places = tl.program_id(0) * columns + tl.arange(0, TILE)
    inside = tl.arange(0, TILE) < columns
    row = tl.where(inside, tl.load(x + places), -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + places, weights / tl.sum(weights), inside)
