"""A problem in one line, for notes and reports."""

from collections.abc import Mapping
from dataclasses import replace

from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.conv.problem import Conv
from wavetank.codegen.gemm.grouped import GroupedGemm, typical
from wavetank.codegen.problems import Problem


def title_of(problem: Problem, strides: Mapping[str, tuple[int, int]], beta: float | None) -> str:
    """A problem in a line, with what it is tuned with."""
    leading = [f"ld_{name} {each[0]}" for name, each in strides.items()]
    return ", ".join([described(problem), *leading, *([f"beta {beta:g}"] if beta else [])])


def described(problem: Problem) -> str:
    """In a line. A GEMM's N and T are as BLAS has them, and a convolution's shapes as PyTorch does."""
    if isinstance(problem, GroupedGemm):
        count = len(problem.groups)
        return f"{described(replace(typical(problem), batches=1))}, the mean of {count:,} group{'s' * (count > 1)}"
    tensors = contraction_of(problem)
    given, result = list(dict.fromkeys([tensors.a.element.name, tensors.b.element.name])), tensors.result.element.name
    types = " and ".join(given) + (f" to {result}" if given != [result] else "")
    details: dict[str, object]  # and whether each applies
    if isinstance(problem, Conv):
        x, w, stride = ("x".join(map(str, each)) for each in (problem.x_shape, problem.w_shape, problem.stride))
        layout = problem.x_layout if isinstance(problem.x_layout, str) else "strided"
        title = f"{problem.direction} {types} {layout} {x} by {w}"
        details = {f"stride {stride}": problem.stride != (1, 1), f"{problem.groups} groups": problem.groups > 1}
    else:
        transposes = "".join("NT"[each != problem.out_order] for each in (problem.a_order, problem.b_order))
        title = f"{types} {transposes} {problem.m}x{problem.n}x{problem.k}"
        details = {f"{problem.batches} batches": problem.batches != 1, "row-major": problem.out_order == "row"}
        details["block scales"] = problem.scale_orders
        details[f"as {' and '.join(dict.fromkeys(problem.compute_type or ()))}"] = problem.compute_type
        for name, tensor in tensors.tensors.items():
            block = [str(each or "all") for each in tensor.block or () if any(tensor.block or ())]
            details[f"{name} by {' x '.join(block)}" if block else name] = tensor.block or name == "alpha_vector"
    details |= {f"{problem.bias_type} bias": problem.bias_type, str(problem.activation): problem.activation}
    return ", ".join([title, *(text for text, applies in details.items() if applies)])
