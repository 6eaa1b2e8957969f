"""The emulated GPU as torch's device "cuda", in any build of torch.

Tensors there are real "cuda" tensors, so autograd, autocast, `torch.library` and `torch.compile` treat them as a
GPU's. Their `memory` is the host's, and `operators` runs torch's own operators on it with the CPU's kernels, but for
the `gpu_operators` that differ. `accelerator` tells torch's C++ side that there is a device, and `cuda_api` its Python
side, with `streams`, `graphs` and `generators`. `inductor` and `helion` adapt those compilers. `gpu` installs all that,
through `patching`, and `builds` hides a real GPU's libraries. `versions` has what differs between torch's releases.
`state` needs no torch, and is what other front ends share with this one.
"""
