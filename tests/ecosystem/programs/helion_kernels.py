"""Helion kernels with no config, with several, and inside torch.compile, on each target of the arguments in turn."""

import sys

import helion
import helion.language as hl
import torch

from wavetank.triton import emulate


@helion.kernel
def matmul(a, b):
    out = a.new_empty(a.size(0), b.size(1))
    for rows, columns in hl.tile(out.size()):
        total = hl.zeros([rows, columns], dtype=torch.float32)
        for inner in hl.tile(a.size(1)):
            total = torch.addmm(total, a[rows, inner], b[inner, columns])
        out[rows, columns] = total
    return out


@helion.kernel(configs=[helion.Config(block_sizes=[size]) for size in (2, 8)])
def add_softmax(x, out):
    for rows in hl.tile(x.size(0)):
        out[rows, :] += torch.softmax(x[rows, :], -1)


torch.manual_seed(0)
a, b, x = torch.randn(50, 70).half(), torch.randn(70, 40).half(), torch.randn(9, 100)
product = (a.float() @ b.float()).half()
for target in sys.argv[1:]:
    with emulate(target) as runs:
        torch.testing.assert_close(matmul(a.cuda(), b.cuda()).cpu(), product)
        assert len(runs) == 1
        add_softmax(x.cuda(), out := torch.ones_like(x, device="cuda"))
        torch.testing.assert_close(out.cpu(), 1 + x.softmax(-1))
        runs.clear()
        doubled = torch.compile(lambda a, b: 2 * matmul(a, b))(a.cuda(), b.cuda())
        torch.testing.assert_close(doubled.cpu(), 2 * product)
        assert len(runs) == 2
