"""Train a two-layer Llama on "cuda", and the same one eagerly on the CPU. Arguments: `compile`, `liger` or both."""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from wavetank.triton import emulate

STEPS, LAYERS = 3, 2
SIZES = {"vocab_size": 96, "hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}


def new_model():
    torch.manual_seed(0)
    return LlamaForCausalLM(LlamaConfig(num_hidden_layers=LAYERS, num_key_value_heads=2, use_cache=False, **SIZES))


def train(model, forward, tokens):
    """The losses, and how far each weight has moved."""
    start = {name: each.detach().clone() for name, each in model.named_parameters()}
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9), []
    for _ in range(STEPS):
        (loss := forward(input_ids=tokens, labels=tokens).loss).backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses, {name: (each.detach() - start[name]).cpu() for name, each in model.named_parameters()}


reference = new_model()
tokens = torch.randint(SIZES["vocab_size"], (2, 11))
expected = train(reference, reference, tokens)
assert expected[0][-1] < expected[0][0] - 0.1

if "liger" in sys.argv:
    from liger_kernel.transformers import apply_liger_kernel_to_llama

    apply_liger_kernel_to_llama()
model = new_model().cuda()
with emulate(torch.cuda.get_device_properties().gcnArchName) as runs:
    actual = train(model, torch.compile(model) if "compile" in sys.argv else model, tokens.cuda())
print(f"{len(runs)} launches; losses {actual[0]}, and on the CPU {expected[0]}")
torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-5)
assert len(runs) >= STEPS * LAYERS * 2 * 4  # forward and backward: two norms, the rotation and the gate
