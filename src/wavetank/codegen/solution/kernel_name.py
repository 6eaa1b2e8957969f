"""A kernel's name, in TensileLite's style. Whatever changes the code changes it."""

from wavetank.codegen.conv.problem import TENSORS, Conv
from wavetank.codegen.gemm.problem import Gemm
from wavetank.codegen.solution.parameters import in_name
from wavetank.codegen.solution.resolve import Plan


def name_of(plan: Plan) -> str:
    values, tile = dict(plan.values), plan.tiling.size
    instruction = values.pop("MatrixInstruction")
    words = _conv_words(plan.lowered.conv, plan.problem) if plan.lowered else _gemm_words(plan.problem)
    words.append(f"MT{tile[0]}x{tile[1]}x{values.pop('DepthU')}")
    if instruction:
        values = {name: value for name, value in values.items() if name not in ("WorkGroup", "ThreadTile")}
        rows, columns, depth, *_, down, across, _, _ = instruction
        words += [f"MI{rows}x{columns}x1", "SN", f"MIK{depth}", f"MIWT{down}_{across}"]
    else:
        words.append("SN")
    return "_".join([*words, f"ISA{plan.target.name[3:].replace('-', '_')}", *in_name(values)])


def _types(problem: Gemm) -> str:
    a, b, out = (problem._element(name).letters for name in ("a", "b", "out"))
    inputs = a if a == b else a + b
    return inputs if inputs == out == problem._sums.letters else inputs + out + problem._sums.letters


def _gemm_words(problem: Gemm) -> list[str]:
    """Each tensor's indices come fastest first: i is M, j is N, l is K, and k is the batch."""

    def indices(tensor: str, row: str, column: str) -> str:
        return (column + row if problem._contiguous_axis(tensor) else row + column) + "k"

    words = ["C" + indices("out", "i", "j"), "A" + indices("a", "i", "l"), "B" + indices("b", "l", "j")]
    words += [_types(problem), "B" + "H" * (problem._element("a").size < 4)]
    if (problem.c_type, problem.c_order) != (problem.out_type, problem.out_order):
        words.append(f"In{problem._element('c').letters}{indices('c', 'i', 'j')}")
    if problem.scale_orders:
        words.append(f"MXA{indices('scale_a', 'i', 'l')}_MXB{indices('scale_b', 'l', 'j')}")
    if problem.bias_type:
        words.append(f"Bias{problem._element('bias').letters}{'ij'[problem._contiguous_axis('bias')]}")
    return [*words, problem.activation.title()] if problem.activation else words


def _conv_words(conv: Conv, gemm: Gemm) -> list[str]:
    def joined(numbers: tuple[int, ...]) -> str:
        return "x".join(map(str, numbers))

    layouts = [getattr(conv, f"{name}_layout") for name in TENSORS]
    return [
        "Conv" + conv.direction.title().replace("-", ""),
        *(each if isinstance(each, str) else joined(each) for each in layouts),
        _types(gemm),
        f"X{joined(conv.x_shape)}_W{joined(conv.w_shape)}",
        f"P{joined(sum(conv.padding, ()))}_S{joined(conv.stride)}_D{joined(conv.dilation)}",
    ]
