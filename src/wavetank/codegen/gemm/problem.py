"""A GEMM that is to be computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from wavetank.codegen.array_layout import ArrayLayout
from wavetank.codegen.elements import BF16, EIGHT_BIT_FLOATS, ELEMENTS, F16, F32, FP4, I32, LARGEST_SIZE, SCALE_BLOCK
from wavetank.errors import InputError

ACTIVATIONS = ("relu", "gelu")
INITIALIZATIONS = ("hpl", "rand_int", "trig_float", "norm_dist", "zero")
ORDERS = ("column", "row")  # by the axis that is contiguous


@dataclass(frozen=True, kw_only=True)
class Gemm:
    """out = activation(alpha * a @ b + beta * c + bias), where a is m x k and b is k x n.

    Types are named as in f16, and an order is "row" or "column". The sizes only guide the choice of parameters:
    a kernel takes any. With `scale_orders`, every 32 values of k share an E8M0 scale, in matrices shaped like a and b.
    """

    m: int
    n: int
    k: int
    batches: int = 1
    a_type: str = "f16"
    b_type: str = "f16"
    out_type: str = "f16"
    a_order: str = "row"
    b_order: str = "row"
    out_order: str = "row"
    c_type: str | None = None  # by default as for out, as is c_order
    c_order: str | None = None
    bias_type: str | None = None
    bias_along: str = "n"  # "n" gives each column a value, and "m" each row
    activation: str | None = None
    scale_orders: tuple[str, str] | None = None

    @classmethod
    def like(
        cls,
        a: Any,
        b: Any,
        out: Any,
        *,
        c: Any = None,
        bias: Any = None,
        activation: str | None = None,
        scale_a: Any = None,
        scale_b: Any = None,
    ) -> "Gemm":
        """Types, orders and sizes from arrays. A bias broadcasts as in NumPy, or may have one value for each row."""
        if (is_scaled := scale_a is not None) != (scale_b is not None):
            raise InputError("scale_a and scale_b go together: give both or neither")
        left, right, result = ArrayLayout.of(a, "a"), ArrayLayout.of(b, "b"), ArrayLayout.of(out, "out")
        types = [each.element(FP4 if is_scaled else None) for each in (left, right)]
        m, n, k, batches = sizes_of(left, right, result, [each is FP4 for each in types])
        addend = result if c is None else ArrayLayout.of(c, "c")
        vector = None if bias is None else ArrayLayout.of(bias, "bias")
        scales = [_order(ArrayLayout.of(*each)) for each in ((scale_a, "scale_a"), (scale_b, "scale_b")) if is_scaled]
        return cls(
            m=m,
            n=n,
            k=k,
            batches=batches,
            a_type=types[0].name,
            b_type=types[1].name,
            out_type=result.element().name,
            a_order="row" if left.is_unpacked else _order(left),
            b_order="column" if right.is_unpacked else _order(right),
            out_order=_order(result),
            c_type=addend.element().name,
            c_order=_order(addend),
            bias_type=vector.element().name if vector else None,
            bias_along="mn"[_bias_axis(vector, m, n)] if vector else "n",
            activation=activation,
            scale_orders=(scales[0], scales[1]) if scales else None,
        )

    def __post_init__(self) -> None:
        object.__setattr__(self, "c_type", self.c_type or self.out_type)
        object.__setattr__(self, "c_order", self.c_order or self.out_order)
        for name in ("m", "n", "k", "batches"):
            size = getattr(self, name)
            if not hasattr(size, "__index__") or not 0 <= size <= LARGEST_SIZE:
                raise InputError(f"{name} must be a whole number from 0 to {LARGEST_SIZE:,}, not {size!r}")
            object.__setattr__(self, name, int(size))
        choices: dict[str, tuple[object, ...]] = {f"{name}_type": tuple(ELEMENTS) for name in ("a", "b", "out", "c")}
        choices |= {f"{name}_order": ORDERS for name in ("a", "b", "out", "c")}
        choices |= {"bias_type": (None, *ELEMENTS), "bias_along": ("m", "n"), "activation": (None, *ACTIVATIONS)}
        choices["scale_orders"] = (None, *((one, other) for one in ORDERS for other in ORDERS))
        for name, allowed in choices.items():
            if not isinstance(value := getattr(self, name), str | tuple | None) or value not in allowed:
                raise InputError(f"{name} is {value!r}; choose from {', '.join(map(repr, allowed))}")
        self._check_types()

    def _check_types(self) -> None:
        a, b = ELEMENTS[self.a_type], ELEMENTS[self.b_type]
        small = {*EIGHT_BIT_FLOATS, FP4}
        if a is I32 or not (a is b or {a, b} <= small):
            raise InputError(f"a is {a} and b is {b}; both must be f64, f32, f16, bf16 or i8, or floats of 8 or 4 bits")
        if self.scale_orders and a not in small:
            raise InputError(f"block scales are for fp8, bf8 and fp4, and a is {a}")
        if FP4 in (a, b) and not self.scale_orders:
            raise InputError("fp4 needs block scales: give scale_a and scale_b")
        if (a is FP4 and self.a_order != "row") or (b is FP4 and self.b_order != "column"):
            raise InputError("fp4 is packed in pairs along K, so it must be contiguous that way, as in TN")
        results = [F32, F16, BF16, *{a, b}.intersection(EIGHT_BIT_FLOATS)] if a.accumulator is F32 else [a.accumulator]
        for name in ("out", "c", "bias"):
            if (given := getattr(self, f"{name}_type")) and ELEMENTS[given] not in results:
                listed = ", ".join(sorted(map(str, results)))
                raise InputError(f"{name} is {given}; with {a} inputs it can be {listed}")
        if self.activation == "gelu" and a.accumulator is I32:
            raise InputError("GELU needs float inputs, and these are i8")

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k * self.batches

    def shape(self, tensor: str) -> tuple[int, int]:
        """Of one batch."""
        m, n, k, blocks = self.m, self.n, self.k, -(-self.k // SCALE_BLOCK)
        shapes = {"a": (m, k), "b": (k, n), "scale_a": (m, blocks), "scale_b": (blocks, n)}
        return (shapes | {"bias": (1, n) if self.bias_along == "n" else (m, 1)}).get(tensor, (m, n))


@dataclass(frozen=True)
class Operands:
    """How a problem's operands are to be made up. A convolution has only an initialization."""

    initialization: str = "hpl"
    alpha: float = 1
    beta: float = 0
    strides: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # a leading dimension and a batch stride
    c_is_out: bool = False

    def __post_init__(self) -> None:
        if self.initialization not in INITIALIZATIONS:
            listed = ", ".join(INITIALIZATIONS)
            raise InputError(f"the initialization {self.initialization} is not implemented; choose from {listed}")


def _order(view: ArrayLayout) -> str:
    return ORDERS[view.contiguous_axis()]


def sizes_of(a: ArrayLayout, b: ArrayLayout, out: ArrayLayout, is_fp4: Sequence[bool]) -> tuple[int, int, int, int]:
    """M, N, K and the batches."""
    (m, k), (k_of_b, n) = a.matrix, b.matrix
    k *= FP4.packed if is_fp4[0] and not a.is_unpacked else 1
    k_of_b *= FP4.packed if is_fp4[1] and not b.is_unpacked else 1
    if k != k_of_b or out.matrix != (m, n) or {a.batches, b.batches} - {1, out.batches}:
        raise InputError(f"the shapes do not agree: a is {a.shape}, b is {b.shape} and out is {out.shape}")
    if any(is_fp4) and k % 2:
        raise InputError(f"fp4 is packed in pairs, so K must be even, and it is {k}")
    return m, n, k, out.batches


def _bias_axis(bias: ArrayLayout, m: int, n: int) -> int:
    for axis, shapes in ((1, [(n,), (1, n)]), (0, [(m,), (m, 1)])):
        if bias.shape[-2:] in shapes:
            return axis
    raise InputError(f"bias has the shape {bias.shape}; it must be ({n},) for the columns or ({m}, 1) for the rows")
