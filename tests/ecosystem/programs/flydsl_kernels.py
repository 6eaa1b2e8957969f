"""FlyDSL kernels on torch's tensors, as a suite for pytest and as a script. The references are the CPU's."""

import sys

import flydsl.compiler as flyc
import flydsl.expr as fx
import torch

BLOCK = 128


@flyc.kernel
def gate_kernel(x: fx.Tensor, y: fx.Tensor, out: fx.Tensor, count: fx.Int32):
    index = fx.block_idx.x * BLOCK + fx.thread_idx.x
    if index < count:
        out[index] = x[index] * y[index] + x[index]


@flyc.jit
def launch_gate(x: fx.Tensor, y: fx.Tensor, out: fx.Tensor, count: fx.Int32, stream: fx.Stream):
    gate_kernel(x, y, out, count).launch(grid=((count + BLOCK - 1) // BLOCK, 1, 1), block=(BLOCK, 1, 1), stream=stream)


def gate(x, y, extra=0):
    launch_gate(x, y, out := torch.empty_like(x), len(x) + extra, torch.cuda.current_stream())
    return out


def inputs():
    x, y = torch.randn(2, 1000, generator=torch.Generator().manual_seed(0))
    return x.cuda(), y.cuda(), x * y + x


def test_between_torchs_operators():
    x, y, expected = inputs()
    torch.testing.assert_close((gate(x * 2, y) / 2).cpu(), expected)


def test_on_a_side_stream_and_in_a_graph():
    (x, y, expected), side = inputs(), torch.cuda.Stream()
    x *= 2
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.testing.assert_close(gate(x, y).cpu(), 2 * expected)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = gate(x, y)
    x *= 2
    graph.replay()
    torch.testing.assert_close(out.cpu(), 4 * expected)


def test_with_bugs():
    x, y, _ = inputs()
    gate(x, y, extra=1)
    torch.cuda.synchronize()
    x *= 2
    with torch.cuda.stream(torch.cuda.Stream()):
        gate(x, y)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
