"""Kernels that are given the addresses that the program knows."""

import numpy as np
import pytest
import triton
import triton.language as tl

import wavetank as wt
from wavetank.triton import emulate, tensor


@triton.jit
def add_rows(table, out_address, WIDTH: tl.constexpr = 32):
    """Program n adds up the two rows whose addresses are in row n of the table."""
    places, pair = tl.arange(0, WIDTH), table + 2 * tl.program_id(0)
    left, right = tl.load(pair).to(tl.pointer_type(tl.float32)), tl.load(pair + 1).to(tl.pointer_type(tl.float32))
    out = out_address.to(tl.int64).to(tl.pointer_type(tl.float32)) + tl.program_id(0) * WIDTH
    tl.store(out + places, tl.load(left + places) + tl.load(right + places))


def rows():
    return [np.arange(32, dtype=np.float32) * (number + 1) for number in range(4)]


def test_wrapped_arrays_are_found_by_their_addresses(target):
    inputs, out = rows(), np.zeros((3, 32), np.float32)
    table = np.array([tensor(row).data_ptr() for row in inputs], np.int64)
    with emulate(target):
        add_rows[(2,)](tensor(table), tensor(out[1:]).data_ptr())
    np.testing.assert_array_equal(out, [np.zeros(32), inputs[0] + inputs[1], inputs[2] + inputs[3]])


def test_torch_tensors_are_found_by_their_addresses():
    torch = pytest.importorskip("torch")
    others = [torch.eye(3).to_sparse(), torch.empty(3, device="meta"), torch.empty(0)]  # none has an address
    inputs, out = torch.arange(128.0).reshape(4, 32), torch.zeros(2, 32)
    table = torch.tensor([row.data_ptr() for row in inputs])
    with emulate("gfx942"):
        add_rows[(2,)](table, out.data_ptr())
    assert torch.equal(out, inputs[0::2] + inputs[1::2])
    del others


def test_a_table_may_lead_to_another():
    @triton.jit
    def follow(outer, out):
        inner = tl.load(outer).to(tl.pointer_type(tl.int64))
        tl.store(out, tl.load(tl.load(inner).to(tl.pointer_type(tl.float32))))

    value, out = np.array([6.5], np.float32), np.zeros(1, np.float32)
    inner = np.array([tensor(value).data_ptr()], np.uint64)
    with emulate("gfx942"):
        follow[(1,)](tensor(np.array([tensor(inner).data_ptr()], np.int64)), tensor(out))
    assert out[0] == 6.5


def test_other_memory_must_be_listed():
    inputs, out = rows(), np.zeros((2, 32), np.float32)
    table = tensor(np.array([row.ctypes.data for row in inputs], np.int64))
    with emulate("gfx942"), pytest.raises(wt.KernelFault, match=r"buffers=\["):
        add_rows[(2,)](table, tensor(out).data_ptr())
    with emulate("gfx942", buffers=inputs):
        add_rows[(2,)](table, tensor(out).data_ptr())
    np.testing.assert_array_equal(out, [inputs[0] + inputs[1], inputs[2] + inputs[3]])


def test_an_object_with_only_an_address_and_a_type():
    @triton.jit
    def set_to_five(out):
        tl.store(out, 5)

    class Pointer:
        dtype = tl.int32

        def __init__(self, address):
            self.data_ptr = lambda: address

    out = np.zeros(8, np.int32)
    with emulate("gfx942"):
        set_to_five[(1,)](Pointer(tensor(out).data_ptr() + 16))
        with pytest.raises(wt.InputError, match="argument out is the address 0x1000"):
            set_to_five[(1,)](Pointer(0x1000))
    assert out.tolist() == [0, 0, 0, 0, 5, 0, 0, 0]
