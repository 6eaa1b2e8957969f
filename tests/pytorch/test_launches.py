"""What a Triton launch sees of tensors that torch has passed on."""

import pytest
import torch

pytest.importorskip("triton")

import triton
import triton.language as tl

from wavetank.triton import emulate


@triton.jit
def double(x, out):
    tl.store(out + tl.arange(0, 64), 2 * tl.load(x + tl.arange(0, 64)))


@pytest.mark.parametrize("passed", [torch.from_dlpack, torch.clone, lambda x: x.half().float()])
def test_unwritten_elements_are_followed(passed):
    x, out = torch.empty(128, device="cuda"), torch.empty(64, device="cuda")
    torch.from_dlpack(x[64:]).fill_(3)
    with emulate("gfx942", check=True) as runs:
        double[(1,)](passed(x)[:64], torch.empty_like(out))
        double[(1,)](passed(x)[64:], out)
    assert [{each.kind for each in run.findings} for run in runs] == [{"uninitialized"}, set()]
    assert out.tolist() == [6] * 64


@pytest.mark.parametrize(
    "scatter",
    [
        lambda x, chosen: x.index_put_((chosen,), x.new_zeros(())),
        lambda x, chosen: x.index_copy_(0, chosen, x.new_ones(64)),
        lambda x, chosen: x.scatter_(0, chosen, float("nan")),
        lambda x, chosen: x.index_put_((chosen,), chosen.float()),
        lambda x, chosen: x.index_fill_(0, chosen, 2),
        lambda x, chosen: x.put_(chosen, chosen.float()),
        lambda x, chosen: x.masked_scatter_(torch.arange(128, device="cuda") >= 64, chosen.float()),
        lambda x, chosen: x.scatter_reduce_(0, chosen, chosen.float(), "amax", include_self=False),
        lambda x, chosen: x.masked_fill_(torch.arange(128, device="cuda") >= 64, 2),
    ],
)
def test_a_scatter_writes_only_the_elements_that_it_picks(scatter):
    x = scatter(torch.empty(128, device="cuda"), torch.arange(64, 128, device="cuda"))
    with emulate("gfx942", check=True) as runs:
        for half in x.chunk(2):
            double[(1,)](half, torch.empty_like(half))
    assert [{each.kind for each in run.findings} for run in runs] == [{"uninitialized"}, set()]


def test_a_graph_keeps_to_the_memory_that_it_captured():
    x, out = torch.ones(2, 64, device="cuda")
    with emulate("gfx942"):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            double[(1,)](x, out)
        x.data = torch.zeros_like(x)
        graph.replay()
    assert out.tolist() == [2] * 64
