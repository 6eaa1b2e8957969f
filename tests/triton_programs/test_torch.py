"""CPU torch tensors as arguments."""

import pytest
import triton
import triton.language as tl

import wavetank as wt
from wavetank.triton import emulate

torch = pytest.importorskip("torch")


@triton.jit
def transpose(x, out, row_stride, column_stride, SIZE: tl.constexpr = 16):
    rows, columns = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    tl.store(out + columns * SIZE + rows, tl.load(x + rows * row_stride + columns * column_stride).to(tl.float32))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fnuz])
def test_a_view_is_used_in_place(dtype):
    x, out = (torch.arange(40.0 * 40).reshape(40, 40) / 16).to(dtype)[3:19, 1:33:2], torch.zeros(16, 16)
    with emulate("gfx942"):
        transpose[(1,)](x, out, *x.stride())
    assert torch.equal(out, x.float().T)


def test_the_active_device_is_the_cpu():
    with emulate("gfx942"):
        assert triton.runtime.driver.active.get_active_torch_device() == torch.device("cpu")


def test_a_tensor_elsewhere_is_refused():
    with emulate("gfx942"), pytest.raises(wt.InputError, match="argument x is on the device meta"):
        transpose[(1,)](torch.empty(16, 16, device="meta"), torch.zeros(16, 16), 16, 1)
