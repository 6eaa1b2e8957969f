"""The generator of GEMMs and convolutions. All but the problems is imported on first use, since it needs NumPy.

`generator` takes a public problem (`gemm`, `conv`), whose tensors `contraction` describes. It has `solution` resolve
the parameters, `kernel_body` emit the `parts` through `emit`, and the passes finish the text. `kernel` launches the
result on arrays that pass `launch_arguments` and `aliasing`, and `header` lets C++ do so. `trials` and `reference`
verify it. `bench_flags` reads problems from other tools' command lines, and `titles` puts one in a line.
"""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.gemm.grouped import GroupedGemm
from wavetank.codegen.gemm.problem import Gemm
from wavetank.errors import InputError

if TYPE_CHECKING:
    from wavetank.codegen.kernel import GeneratedKernel

__all__ = ["Conv", "Gemm", "GroupedGemm", "generate"]


def generate(
    problem: Gemm | GroupedGemm | Conv,
    target: str,
    params: Mapping[str, object] | None = None,
    *,
    table: str | os.PathLike[str] | None = None,
) -> "GeneratedKernel":
    """Write a kernel for a problem. `params` has TensileLite's names; those left out are chosen to suit.

    `table` is a selection table from `wavetank tune`. They then come from its nearest problem, if one is near.
    """
    from wavetank.codegen.does_not_fit import DoesNotFit
    from wavetank.codegen.generator import generate_kernel

    if not isinstance(problem, Gemm | GroupedGemm | Conv):
        kinds = "a wavetank.Gemm or a wavetank.Conv, or else a wavetank.GroupedGemm"
        raise InputError(f"the problem must be {kinds}, not {type(problem).__name__}")
    try:
        if table is None:
            return generate_kernel(problem, target, params)
        from wavetank.codegen.solution.selection_table import selected

        return selected(problem, target, params, table)
    except DoesNotFit as error:
        raise InputError(str(error)) from None
