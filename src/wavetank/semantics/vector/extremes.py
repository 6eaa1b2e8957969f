"""Minimum, maximum and median. Among floats, -0 is below +0; the families differ in what they make of a NaN."""

from collections.abc import Callable

from wavetank.semantics.mode import Mode
from wavetank.semantics.values import Float, FloatT, IntT, select
from wavetank.semantics.vector.float_rules import is_signalling, quieted
from wavetank.semantics.vector.frame import instruction
from wavetank.semantics.vector.site import Denormals

# Takes two floats, whether the larger is wanted, and the mode.
Extreme = Callable[[Float, Float, bool, Mode], Float]


@instruction("v_min_{i,u}{16,32,64}", "v_dual_min_i32", "v_pk_min_{i,u}16")
def minimum(left: IntT, right: IntT) -> IntT:
    return left.min(right)


@instruction("v_max_{i,u}{16,32,64}", "v_dual_max_i32", "v_pk_max_{i,u}16")
def maximum(left: IntT, right: IntT) -> IntT:
    return left.max(right)


@instruction("v_min3_{i,u}{16,32}")
def minimum_of_three(first: IntT, second: IntT, third: IntT) -> IntT:
    return first.min(second).min(third)


@instruction("v_max3_{i,u}{16,32}")
def maximum_of_three(first: IntT, second: IntT, third: IntT) -> IntT:
    return first.max(second).max(third)


def _rectified(value: IntT, clamp: int) -> IntT:
    return value.max(0) if clamp else value


@instruction("v_pk_min3_{i,u}16")
def rectified_minimum(first: IntT, second: IntT, third: IntT, *, clamp: int) -> IntT:
    return _rectified(minimum_of_three(first, second, third), clamp)


@instruction("v_pk_max3_{i,u}16")
def rectified_maximum(first: IntT, second: IntT, third: IntT, *, clamp: int) -> IntT:
    return _rectified(maximum_of_three(first, second, third), clamp)


@instruction("v_add_min_{i,u}32", "v_pk_add_min_{i,u}16")
def add_then_minimum(left: IntT, right: IntT, limit: IntT, *, clamp: int) -> IntT:
    return _rectified(left.saturating_add(right).min(limit), clamp)


@instruction("v_add_max_{i,u}32", "v_pk_add_max_{i,u}16")
def add_then_maximum(left: IntT, right: IntT, limit: IntT, *, clamp: int) -> IntT:
    return _rectified(left.saturating_add(right).max(limit), clamp)


@instruction("v_minmax_{i,u}32")
def minimum_then_maximum(first: IntT, second: IntT, third: IntT) -> IntT:
    return first.min(second).max(third)


@instruction("v_maxmin_{i,u}32")
def maximum_then_minimum(first: IntT, second: IntT, third: IntT) -> IntT:
    return first.max(second).min(third)


@instruction("v_med3_{i,u}{16,32}")
def median(first: IntT, second: IntT, third: IntT) -> IntT:
    return first.max(second).min(third).max(first.min(second))


def _ordered(left: FloatT, right: FloatT, larger: bool) -> FloatT:
    """The extreme of two numbers, or `right` if either is a NaN."""
    tie = (left.bits & right.bits if larger else left.bits | right.bits).view(type(left))
    return select(left == right, tie, select(left > right if larger else left < right, left, right))


def _by_ieee_bit(left: Float, right: Float, larger: bool, mode: Mode) -> Float:
    """A number beats a NaN, except that in IEEE mode a signalling NaN beats everything."""
    result = select(right.is_nan(), left, _ordered(left, right, larger))
    if not mode.ieee:
        return result
    return select(is_signalling(left), quieted(left), select(is_signalling(right), quieted(right), result))


def _number_wins(left: Float, right: Float, larger: bool, mode: Mode) -> Float:
    return select(right.is_nan(), select(left.is_nan(), quieted(left), left), _ordered(left, right, larger))


def _nan_wins(left: Float, right: Float, larger: bool, mode: Mode) -> Float:
    nan = select(is_signalling(left) | (left.is_nan() & ~is_signalling(right)), left, right)
    return select(left.is_nan() | right.is_nan(), quieted(nan), _ordered(left, right, larger))


def _define_pair(pattern: str, extreme: Extreme, larger: bool, denormals: Denormals = Denormals.INPUTS_BY_MODE) -> None:
    @instruction(pattern, denormals=denormals)
    def of_two(left: FloatT, right: FloatT, *, mode: Mode) -> Float:
        return extreme(left, right, larger, mode)


def _define_chain(pattern: str, extreme: Extreme, first_larger: bool, then_larger: bool) -> None:
    @instruction(pattern, denormals=Denormals.INPUTS_BY_MODE)
    def of_three(first: FloatT, second: FloatT, third: FloatT, *, mode: Mode) -> Float:
        return extreme(extreme(first, second, first_larger, mode), third, then_larger, mode)


def _define_median(pattern: str, extreme: Extreme) -> None:
    @instruction(pattern, denormals=Denormals.INPUTS_BY_MODE)
    def float_median(first: FloatT, second: FloatT, third: FloatT, *, mode: Mode) -> Float:
        """Drop the first source that equals the largest, and take the larger of the others. A NaN makes it min3."""
        first_is_top = (first >= second) & (first >= third)
        third_is_top = ~first_is_top & (third > second)
        middle: Float = _ordered(select(first_is_top, second, first), select(third_is_top, second, third), larger=True)
        lowest = extreme(extreme(first, second, False, mode), third, False, mode)
        return select(first.is_nan() | second.is_nan() | third.is_nan(), lowest, middle)


def _define_family(extreme: Extreme, low: str, high: str, suffix: str = "") -> None:
    for name, opposite, larger in ((low, high, False), (high, low, True)):
        _define_pair(f"v_{name}{suffix}_f{{16,32,64}}", extreme, larger)
        _define_pair(f"v_pk_{name}{suffix}_f16", extreme, larger)
        _define_chain(f"v_{name}3{suffix}_f{{16,32}}", extreme, larger, larger)
        _define_chain(f"v_{name}{opposite}{suffix}_f{{16,32}}", extreme, larger, not larger)


for _extreme, _suffix in ((_by_ieee_bit, ""), (_number_wins, "_num")):
    _define_family(_extreme, "min", "max", _suffix)
    _define_pair(f"v_dual_min{_suffix}_f32", _extreme, larger=False)
    _define_pair(f"v_dual_max{_suffix}_f32", _extreme, larger=True)
    _define_median(f"v_med3{_suffix}_f{{16,32}}", _extreme)

_define_family(_nan_wins, "minimum", "maximum")

for _name, _larger in (("min", False), ("max", True)):
    _define_pair(f"v_dual_{_name}_num_f64", _number_wins, _larger)
    _define_pair(f"v_pk_{_name}_num_bf16", _number_wins, _larger, Denormals.KEPT)
    _define_chain(f"v_pk_{_name}3_num_f16", _number_wins, _larger, _larger)
    _define_chain(f"v_pk_{_name}imum3_f16", _nan_wins, _larger, _larger)
