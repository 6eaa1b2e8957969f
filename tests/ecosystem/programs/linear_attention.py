"""A chunked operator of flash-linear-attention on "cuda", forward and backward, against its naive form on the CPU."""

import sys
from importlib import import_module

import torch
from torch.nn.functional import logsigmoid, normalize

from wavetank.triton import emulate

torch.manual_seed(0)
SHAPE = 1, 80, 2, 32  # batch, time, heads and width: a chunk and a part of another
q, k, v = normalize(torch.randn(SHAPE), dim=-1), normalize(torch.randn(SHAPE), dim=-1), torch.randn(SHAPE)
decay, beta = logsigmoid(torch.randn(SHAPE) + 3), torch.rand(SHAPE[:3])
name = sys.argv[1]
inputs = {
    "gla": {"g": decay},
    "simple_gla": {"g": decay[..., 0]},
    "gated_delta_rule": {"beta": beta, "g": decay[..., 0]},
}[name]
inputs = {key: each.half().contiguous() for key, each in ({"q": q, "k": k, "v": v} | inputs).items()}
slope = torch.randn(SHAPE).half()


def output_and_gradients(operator, **to):
    leaves = {key: each.to(**to).requires_grad_() for key, each in inputs.items()}
    (output := operator(leaves)[0]).backward(slope.to(**to))
    return {"output": output.detach()} | {key: each.grad for key, each in leaves.items()}


chunked = getattr(import_module(f"fla.ops.{name}"), f"chunk_{name}")
naive = getattr(import_module(f"fla.ops.{name}.naive"), f"naive_recurrent_{name}")
expected = output_and_gradients(lambda leaves: naive(*leaves.values()), dtype=torch.float32)
with emulate(torch.cuda.get_device_properties().gcnArchName) as runs:
    actual = output_and_gradients(lambda leaves: chunked(**leaves), device="cuda")
errors = {key: ((actual[key].cpu() - each).norm() / each.norm()).item() for key, each in expected.items()}
print(f"{len(runs)} launches; relative errors {errors}")
assert all(each < 0.005 for each in errors.values())
assert len(runs) >= 4
