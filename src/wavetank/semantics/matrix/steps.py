"""Which values of k a matrix instruction adds at once, and by what rule, where the fast way will not do."""

from collections.abc import Callable, Sequence
from functools import partial

from wavetank.errors import UnsupportedError
from wavetank.isa.matrix import MatrixShape, type_width
from wavetank.semantics.exact_sums import DotStep, add_as_tree
from wavetank.semantics.values import F32, Float
from wavetank.semantics.wave import MmaSteps
from wavetank.target import Feature

_Rule = Callable[[Sequence[F32], Sequence[F32], Float], Float]


def _fused(left: Sequence[F32], right: Sequence[F32], total: Float, *, flushes: bool) -> Float:
    for one, other in zip(left, right, strict=True):
        total = other.to(type(total)).fma(one.to(type(total)), total)
        total = total.flushed() if flushes else total
    return total


def _steps(shape: MatrixShape, size: int, rule: _Rule) -> MmaSteps:
    groups = [range(shape.k)[first : first + size] for first in range(0, shape.k, size)]
    return MmaSteps(groups, rule, type_width(shape.accumulator_type), shape.result_location)


def fused_steps(shape: MatrixShape, *, flushes: bool = False) -> MmaSteps:
    return _steps(shape, 4, partial(_fused, flushes=flushes))


def exact_steps(
    mnemonic: str, shape: MatrixShape, result: type[Float] | None, *, saturates: bool, flushes: bool
) -> MmaSteps | None:
    """None if the fast way gives the hardware's result too."""
    if saturates and shape.result_type != "f16":
        raise UnsupportedError(f'numerics="exact" has no published model of how {mnemonic} saturates')
    if result is None or shape.result_type == "f64":
        return None
    if shape.sparse:
        raise UnsupportedError(f'numerics="exact" has no published model of {mnemonic}')
    if shape.a_type == "f32":
        return fused_steps(shape, flushes=flushes)
    target, width = shape.target, type_width(shape.a_type)
    if target.has(Feature.MFMA_FLUSHES_HALVES):
        return _steps(shape, 2 if mnemonic.endswith("bf16") else 4, add_as_tree)
    step = DotStep(target, (shape.a_type, shape.b_type), result, saturates=saturates)
    return _steps(shape, {9: 128, 11: 32, 12: 64}[target.generation] // width, step)
