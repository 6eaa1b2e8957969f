"""What the rest of the package knows of a `Gemm` or a `Conv`: its tensors, and the role of each."""

from collections.abc import Mapping
from dataclasses import dataclass

from wavetank.codegen.conv.problem import DIRECTIONS, TENSORS, Conv, strides_of
from wavetank.codegen.elements import E8M0, ELEMENTS, Element
from wavetank.codegen.gemm.problem import ORDERS, Gemm


@dataclass(frozen=True)
class TensorSpec:
    """A matrix is described as one batch, packed. Its real strides are arguments of the kernel."""

    name: str
    element: Element
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    contiguous_axis: int
    k_contiguous: bool = False  # for a GEMM's A and B and their scales

    def padded(self, leading: int) -> tuple[int, int]:
        """A matrix's leading dimension, raised to the least that it can be, and the batch stride that follows."""
        leading = max(leading, self.shape[self.contiguous_axis])
        return leading, leading * self.shape[1 - self.contiguous_axis]


@dataclass(frozen=True)
class Contraction:
    """`result` is the sum of products of `a` and `b`. A convolution's A and B are in the order x, w, out."""

    tensors: Mapping[str, TensorSpec]  # all of them, in the order of the kernel's arguments
    a: TensorSpec
    b: TensorSpec
    result: TensorSpec

    @property
    def accumulator(self) -> Element:
        """The type of the accumulators, and of alpha and beta."""
        return self.a.element.accumulator


@dataclass(frozen=True)
class GemmContraction(Contraction):
    m: int
    n: int
    k: int
    batches: int
    activation: str | None
    is_scaled: bool


def contraction_of(problem: Gemm | Conv) -> Contraction:
    if isinstance(problem, Gemm):
        return gemm_contraction(problem)
    tensors = {}
    for name in TENSORS:
        element, strides = ELEMENTS[getattr(problem, f"{name}_type")], strides_of(problem, name)
        tensors[name] = TensorSpec(name, element, problem.shape(name), strides, strides.index(min(strides)))
    result = tensors[DIRECTIONS[problem.direction]]
    a, b = (each for each in tensors.values() if each is not result)
    return Contraction(tensors, a, b, result)


def gemm_contraction(gemm: Gemm) -> GemmContraction:
    axes = {name: ORDERS.index(getattr(gemm, f"{name}_order")) for name in ("a", "b", "c", "out")}
    axes.update(zip(("scale_a", "scale_b"), map(ORDERS.index, gemm.scale_orders or ()), strict=False))
    if gemm.bias_type:
        axes["bias"] = "mn".index(gemm.bias_along)
    tensors, k_axes = {}, {"a": 1, "scale_a": 1, "b": 0, "scale_b": 0}
    for name, axis in axes.items():
        element, shape = E8M0 if name.startswith("scale") else ELEMENTS[getattr(gemm, f"{name}_type")], gemm.shape(name)
        strides = (shape[1], 1) if axis else (1, shape[0])
        tensors[name] = TensorSpec(name, element, shape, strides, axis, axis == k_axes.get(name))
    roles, sizes = (tensors["a"], tensors["b"], tensors["out"]), (gemm.m, gemm.n, gemm.k, gemm.batches)
    return GemmContraction(tensors, *roles, *sizes, gemm.activation, bool(gemm.scale_orders))
