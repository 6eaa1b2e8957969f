"""Inductor's templates and heuristics are ROCm's, even if it was imported before there was a GPU."""

import pkgutil
from importlib import import_module

import torch
import torch._inductor.kernel.mm
from torch.nn.attention.flex_attention import flex_attention

from wavetank.pytorch.gpu import shown_gpu
from wavetank.pytorch.versions import TEMPLATE_HEURISTICS
from wavetank.target import target_named
from wavetank.triton import emulate

package = import_module(TEMPLATE_HEURISTICS.removesuffix(".template"))
for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
    import_module(module.name)

torch.manual_seed(0)
a, q = torch.randn(64, 64), torch.randn(1, 1, 128, 16)
with shown_gpu(target_named("gfx942")), emulate("gfx942", check=True) as runs:
    chosen = import_module(f"{TEMPLATE_HEURISTICS}.registry")._TEMPLATE_HEURISTIC_REGISTRY
    names = [cls.__name__ for cls in chosen.values()]
    assert "ROCmMMTemplateConfigHeuristic" in names and "CUDAMMTemplateConfigHeuristic" not in names, names
    assert ("PointwiseHeuristic" in names) == ("ROCmPointwiseHeuristic" in names), names

    product = torch.compile(lambda x: (x @ x).relu(), mode="max-autotune-no-cudagraphs")(a.cuda())
    torch.testing.assert_close(product.cpu(), (a @ a).relu(), rtol=1e-4, atol=1e-4)
    assert sum(run.instructions for run in runs) > 100
    runs.clear()
    attended = torch.compile(flex_attention)(*[q.cuda() for _ in range(3)])
    torch.testing.assert_close(attended.cpu(), (q @ q.mT / 4).softmax(-1) @ q, rtol=1e-4, atol=1e-4)
    assert runs and not any(run.findings for run in runs), [str(run.findings) for run in runs]
