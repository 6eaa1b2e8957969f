"""torch.compile on "cuda". The references are eager results on the CPU."""

import pytest
import torch

pytest.importorskip("triton")

from wavetank.triton import emulate


def layer(x, weight):
    return (torch.softmax(x * weight, 1) * x).sum(1)


def result_and_gradients(function, device, *values):
    inputs = [each.detach().to(device).requires_grad_() for each in values]
    (result := function(*inputs)).sum().backward()
    return [each.cpu() for each in (result, *(each.grad for each in inputs))]


def test_forward_and_backward_are_compiled_for_each_target_in_turn():
    compiled, values = torch.compile(layer, fullgraph=True), [torch.randn(5, 70), torch.randn(70)]
    for target in ("gfx942", "gfx1201"):
        with emulate(target, check=True) as runs:
            torch.testing.assert_close(
                result_and_gradients(compiled, "cuda", *values), result_and_gradients(layer, "cpu", *values)
            )
        assert len(runs) >= 2
        assert not any(run.findings for run in runs)
