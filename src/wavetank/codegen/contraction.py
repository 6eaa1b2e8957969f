"""What the rest of the package knows of a `Gemm` or a `Conv`: its tensors, and the role of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import gcd
from typing import Literal

from wavetank.codegen.conv.problem import DIRECTIONS, TENSORS, Conv, strides_of
from wavetank.codegen.elements import E8M0, ELEMENTS, F32, Element
from wavetank.codegen.gemm.problem import ORDERS, Gemm, types_of
from wavetank.codegen.gemm.scale_blocks import Block

# What an f32 scale of A or B multiplies: each element as it is loaded, each step's products, the sums, or alpha.
ScaleUse = Literal["load", "step", "sums", "alpha"]


@dataclass(frozen=True)
class TensorSpec:
    """A matrix is described as one batch, packed. Its real strides are arguments of the kernel."""

    name: str
    element: Element
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    contiguous_axis: int
    k_contiguous: bool = False  # for a GEMM's A and B and their scales
    block: Block | None = None  # for an f32 scale, which can have any strides

    @property
    def is_vector(self) -> bool:
        """It lies along its contiguous axis, and is the same along the other."""
        return self.name in ("bias", "alpha_vector")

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
        """The type of the finished sums, and of any partial ones."""
        return self.a.element.accumulator

    @property
    def scalar(self) -> Element:
        """The type of alpha, beta and the epilogue's arithmetic."""
        return self.accumulator


@dataclass(frozen=True)
class GemmContraction(Contraction):
    m: int
    n: int
    k: int
    batches: int
    activation: str | None
    is_scaled: bool  # by E8M0 scales, which the MMA takes
    inputs: tuple[Element, Element]  # the types in which the MMA takes A and B
    epilogue_type: Element
    scales_on_load: bool = False  # no step of the MMA fits within the blocks along K

    @property
    def accumulator(self) -> Element:
        return F32 if self.scale_k else self.inputs[0].accumulator

    @property
    def scalar(self) -> Element:
        return self.epilogue_type

    @property
    def scale_uses(self) -> dict[str, ScaleUse]:
        uses: dict[str, ScaleUse] = {}
        for axis, (name, matrix) in enumerate((("scale_a", self.a), ("scale_b", self.b))):
            if name not in self.tensors or not (block := self.tensors[name].block):
                continue
            if block[1 - axis]:
                uses[name] = "load" if self.scales_on_load else "step"
            elif block[axis]:
                uses[name] = "sums"
            else:  # as in hipBLASLt, where the scale brings an input into its narrower type's range
                uses[name] = "load" if self.inputs[axis].size < matrix.element.size else "alpha"
        return uses

    def converts(self, axis: int) -> bool:
        """Whether A, or B, is changed on its way to LDS."""
        matrix = (self.a, self.b)[axis]
        return matrix.element.dtype != self.inputs[axis].dtype or self.scale_uses.get(f"scale_{matrix.name}") == "load"

    @property
    def scale_k(self) -> int:
        """The values of k that share every scale that is used by steps, or 0 if there is none."""
        blocks = ((self.tensors[name].block, name) for name, use in self.scale_uses.items() if use == "step")
        return gcd(*(block[name == "scale_a"] for block, name in blocks if block))


def contraction_of(problem: Gemm | Conv) -> Contraction:
    if isinstance(problem, Gemm):
        return gemm_contraction(problem)
    tensors = {}
    for name in TENSORS:
        element, strides = ELEMENTS[getattr(problem, f"{name}_type")], strides_of(problem, name)
        tensors[name] = TensorSpec(name, element, problem.shape(name), strides, strides.index(min(strides)))
    result = tensors[DIRECTIONS[problem.direction]]
    a, b = (each for each in tensors.values() if each is not result)
    if problem.bias_type:
        tensors["bias"] = TensorSpec("bias", ELEMENTS[problem.bias_type], problem.shape("bias"), (1,), 0)
    return Contraction(tensors, a, b, result)


def gemm_contraction(gemm: Gemm) -> GemmContraction:
    axes = {name: ORDERS.index(getattr(gemm, f"{name}_order")) for name in ("a", "b", "c", "out")}
    axes.update(zip(("scale_a", "scale_b"), map(ORDERS.index, gemm.scale_orders or ()), strict=False))
    types = types_of(gemm)
    axes |= {name: axes[name.removeprefix("scale_")] for name in types.blocks}
    for name in ("bias", "alpha_vector"):
        if getattr(gemm, f"{name}_type"):
            axes[name] = "mn".index(getattr(gemm, f"{name}_along"))
    tensors, k_axes = {}, {"a": 1, "scale_a": 1, "b": 0, "scale_b": 0}
    for name, axis in axes.items():
        block, shape = types.blocks.get(name), gemm.shape(name)
        element = F32 if block else E8M0 if name.startswith("scale") else types.elements[name]
        strides = (shape[1], 1) if axis else (1, shape[0])
        tensors[name] = TensorSpec(name, element, shape, strides, axis, axis == k_axes.get(name), block)
    roles, sizes = (tensors["a"], tensors["b"], tensors["out"]), (gemm.m, gemm.n, gemm.k, gemm.batches)
    return GemmContraction(tensors, *roles, *sizes, gemm.activation, types.has_e8m0_scales, types.inputs, types.scalar)
