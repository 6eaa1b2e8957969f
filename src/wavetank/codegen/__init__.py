"""Kernel generators. They need NumPy and the passes, so those are imported on first use."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.gemm.problem import Gemm
from wavetank.errors import InputError

if TYPE_CHECKING:
    from wavetank.codegen.kernel import GeneratedKernel

__all__ = ["Conv", "Gemm", "generate"]


def generate(
    problem: Gemm | Conv,
    target: str,
    params: Mapping[str, object] | None = None,
    *,
    table: str | os.PathLike[str] | None = None,
) -> "GeneratedKernel":
    """Write a kernel for a problem. `params` has TensileLite's names; those left out are chosen to suit.

    `table` is a selection table from `wavetank tune`. They then come from its nearest problem, if one is near.
    """
    from wavetank.codegen.generator import generate_kernel

    if not isinstance(problem, Gemm | Conv):
        raise InputError(f"the problem must be a wavetank.Gemm or a wavetank.Conv, not {type(problem).__name__}")
    if table is not None:
        from wavetank.codegen.solution.selection_table import selected

        return selected(problem, target, params, table)
    return generate_kernel(problem, target, params)
