"""Torch code that was written for a GPU, as `wavetank exec` and the pytest fixture run it."""

import numpy as np
import pytest
import triton
import triton.language as tl

from wavetank.target import target_named
from wavetank.triton import emulate

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def gpu():
    from wavetank.pytorch.gpu import shown_gpu

    with emulate("gfx942") as runs, shown_gpu(target_named("gfx942")):
        yield runs
    assert not torch.cuda.is_available()
    with pytest.raises((AssertionError, RuntimeError), match=r"CUDA|NVIDIA"):
        torch.ones(1, device="cuda")


@triton.jit
def multiply(x, y, out):
    places = tl.arange(0, 4)
    tl.store(out + places, tl.load(x + places) * tl.load(y + places))


def product(x, y):
    assert x.is_cuda
    assert x.device == y.device == triton.runtime.driver.active.get_active_torch_device()
    out = torch.empty(4, device="cuda")
    with torch.cuda.device(x.device):
        multiply[(1,)](x.contiguous(), y.contiguous(), out)
    return out


def ones():
    return torch.ones(4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4, device="cuda"),
        lambda: torch.tensor([1.0] * 4, device=0),
        lambda: torch.as_tensor(np.ones(4, np.float32), device=torch.device("cuda:0")),
        lambda: ones().cuda(),
        lambda: ones().pin_memory().cuda(0, non_blocking=True),
        lambda: ones().double().to("cuda", torch.float32),
        lambda: ones().to(device="cuda"),
        lambda: ones().to(ones().cuda()),
        lambda: ones().type_as(ones().cuda()),
        lambda: torch.ones_like(ones().cuda()),
        lambda: torch.cat([ones().cuda()] * 2).half().exp().sign().float().split(4)[1],
        lambda: torch.nn.LayerNorm(4).to("cuda").weight,
        lambda: torch.nn.LayerNorm(4).cuda().weight,
        lambda: torch.nn.LayerNorm(4, device="cuda").weight,
    ],
)
def test_ways_to_the_gpu(make):
    assert product(make(), torch.arange(4.0, device="cuda")).tolist() == [0, 1, 2, 3]


def test_the_default_device():
    with torch.device("cuda"):
        assert ones().is_cuda
        assert not torch.ones(4, device="cpu").is_cuda
    assert not ones().is_cuda
    torch.set_default_device("cuda")
    try:
        assert ones().is_cuda
    finally:
        torch.set_default_device(None)
    assert not ones().is_cuda


def test_what_is_on_the_cpu_says_so():
    x = ones().cuda()
    others = [
        ones(),
        x.cpu(),
        x.to("cpu"),
        x.to(ones()),
        ones().copy_(x),
        torch.ones_like(x, device="cpu"),
        x.cpu() + 1,
    ]
    assert [(each.is_cuda, each.device.type) for each in others] == [(False, "cpu")] * len(others)
    assert x.to("meta").is_meta


def test_a_move_copies_and_staying_does_not():
    array = np.full(4, 3, np.float32)
    x = torch.from_numpy(array).cuda()
    before, other = x.cpu(), torch.as_tensor(array, device="cuda")
    multiply[(1,)](x, x, x)
    multiply[(1,)](x, x, other)
    assert (array[0], before[0], x[0], other[0]) == (3, 3, 9, 81)
    assert x.cuda() is x.to(x.device) is x


def test_forward_and_backward_both_launch(gpu):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return product(x, x)

        @staticmethod
        def backward(context, gradient):
            return 2 * product(gradient, *context.saved_tensors)

    x = torch.arange(4.0, device="cuda", requires_grad=True)
    Square.apply(x).sum().backward()
    assert (x.grad.tolist(), x.grad.is_cuda, len(gpu)) == ([0, 2, 4, 6], True, 2)
    torch.optim.SGD([x], lr=1).step()
    torch.testing.assert_close(x, -torch.arange(4.0, device="cuda"))


def test_what_torch_says_of_the_gpu():
    assert (torch.cuda.is_available(), torch.cuda.device_count(), torch.version.cuda) == (True, 1, None)
    assert torch.version.hip
    assert torch.cuda.get_device_capability() == (9, 4)
    assert torch.cuda.get_device_properties("cuda").warp_size == 64
    torch.manual_seed(0)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    with torch.cuda.stream(torch.cuda.Stream()):
        product(ones().cuda(), ones().cuda())
    assert torch.cuda.current_stream().record_event(end).query()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0
