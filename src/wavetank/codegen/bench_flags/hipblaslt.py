"""hipblaslt-bench's command line. Its matrices are column-major."""

import math
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from wavetank.codegen.bench_flags.flags import Parser, size
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.elements import ELEMENTS, I32
from wavetank.codegen.gemm.problem import ACTIVATIONS, Gemm, Operands
from wavetank.errors import InputError
from wavetank.target import Target

_TYPES = {f"{name.replace('fp', 'f')}_r": name for name in ELEMENTS}
_TYPES |= {"s": "f32", "d": "f64", "h": "f16", "f32_f16_r": "", "f32_bf16_r": "", "xf32_r": "", "x": ""}
_TENSORS = {"a": "a", "b": "b", "c": "c", "d": "out"}
_BLOCK_SCALES = 3
# These say how to time, to search or to print, or belong to a flag that is refused. None changes a result.
_IGNORED_VALUES = (
    "--iters -i --cold_iters -j --algo_method --solution_index --requested_solution --device --workspace --api_method "
    "--rotating --skip_slow_solution_ratio --function_filter --scale_type --aux_type --lde --stride_e"
)
_IGNORED_SWITCHES = "--HMM --use_user_args --log_function_name --print_kernel_info --use_gpu_timer --flush"
_REFUSED_SWITCHES = (
    "--swizzleA --swizzleB --scaleAlpha_vector --amaxScaleA --amaxScaleB --amaxD --use_e --gradient --grouped_gemm"
)
# Only these values are implemented.
_FIXED = {
    "--function": "matmul",
    "--bias_source": "d",
    "--scaleC": "0",
    "--scaleD": "0",
    "--scaleABlockRowSize": "32",
    "--scaleABlockColSize": "1",
    "--scaleBBlockRowSize": "1",
    "--scaleBBlockColSize": "32",
    "--activation_arg1": "0",
    "--activation_arg2": "inf",
    "--yaml": "",
    "--data": "",
}


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    flags = _parse(list(words))
    problem = _problem(flags)
    strides = _strides(flags, problem)
    params = {name: value for name, value in (("GlobalSplitU", flags.splitk), ("WorkGroupMapping", flags.wgm)) if value}
    operands = Operands(flags.initialization, flags.alpha, flags.beta, strides, flags.c_equal_d)
    echo = _echo(flags, problem, strides)
    return [BenchRequest(problem, target, params, operands, flags.verify, echo, "hipblaslt-")]


def _parser() -> Parser:
    parser = Parser(_FIXED)
    add = parser.add_argument
    for letter in "mnk":
        add(f"-{letter}", f"--size{letter}", dest=letter, type=size, default=128)
    add("--batch_count", type=size, default=1)
    add("-r", "--precision", choices=_TYPES, default="f16_r")
    for letter in _TENSORS:
        add(f"--ld{letter}", f"--ld{letter.upper()}", type=size, default=0)
        add(f"--stride_{letter}", type=size)
        add(f"--{letter}_type", choices=_TYPES)
    for letter in "AB":
        add(f"--trans{letter}", type=str.upper, choices=("N", "T", "C"), default="N")
        add(f"--scale{letter}", type=size, nargs="?", const=1, default=0)
        add(f"--compute_input_type{letter}", choices=_TYPES)
    add("--compute_type", type=lambda text: text.removeprefix("c_"), choices=_TYPES)
    add("--bias_type", choices=(*_TYPES, "default"), default="default")
    add("--alpha", type=float, default=1.0)
    add("--beta", type=float, default=0.0)
    add("--initialization", default="hpl")
    add("--activation_type", choices=("none", *ACTIVATIONS), default="none")
    add("--splitk", type=size, default=0)
    add("--wgm", type=int, default=0)
    add("-v", "--verify", action="store_true")
    for flag in ("--bias_vector", "--c_equal_d", "--any_stride", *f"{_IGNORED_SWITCHES} {_REFUSED_SWITCHES}".split()):
        add(flag, action="store_true")
    for flag in _IGNORED_VALUES.split():
        add(flag)
    for flag, value in _FIXED.items():
        add(flag, *(["-f"] if flag == "--function" else []), nargs="?", const="1", default=value)
    return parser


def _parse(words: list[str]) -> Namespace:
    for index in range(len(words) - 2, -1, -1):
        if words[index] in ("--alpha", "--beta"):  # or -1e-3 would look like a flag
            words[index : index + 2] = ["=".join(words[index : index + 2])]
    flags = _parser().read(words)
    refused = [flag for flag in _REFUSED_SWITCHES.split() if getattr(flags, flag[2:])]
    if (flags.scaleA, flags.scaleB) not in ((0, 0), (_BLOCK_SCALES, _BLOCK_SCALES)):
        refused.append(f"--scaleA {flags.scaleA} with --scaleB {flags.scaleB} (both must be 0, or 3 for block scales)")
    if refused:
        raise InputError(f"{refused[0]} is not implemented")
    if not (math.isfinite(flags.alpha) and math.isfinite(flags.beta)):
        raise InputError("--alpha and --beta must be finite")
    return flags


def _type(flags: Namespace, name: str) -> str:
    spelled = getattr(flags, name) or flags.precision
    if not _TYPES[spelled]:
        raise InputError(f"--{name} {spelled} is not implemented")
    return _TYPES[spelled]


def _problem(flags: Namespace) -> Gemm:
    """A bias has a value for each row."""
    a, b = _type(flags, "a_type"), _type(flags, "b_type")
    accumulator = ELEMENTS[a].accumulator
    # Where --precision cannot be a result's type, the result has that of the sums.
    own = accumulator.name if accumulator is I32 or _type(flags, "precision") == "fp4" else None
    out = _type(flags, "d_type") if flags.d_type or not own else own
    for name, only in (("compute_type", accumulator.name), ("compute_input_typeA", a), ("compute_input_typeB", b)):
        if (given := getattr(flags, name)) and _TYPES[given] != only:
            raise InputError(f"--{name} {given} is not implemented; for these inputs it is {_spelled(only)}")
    orders = ["column" if each == "N" else "row" for each in (flags.transA, flags.transB)]
    problem = Gemm(
        m=flags.m,
        n=flags.n,
        k=flags.k,
        batches=flags.batch_count,
        a_type=a,
        b_type=b,
        out_type=out,
        c_type=_type(flags, "c_type") if flags.c_type else out,
        a_order=orders[0],
        b_order=orders[1],
        out_order="column",
        bias_type=(out if flags.bias_type == "default" else _type(flags, "bias_type")) if flags.bias_vector else None,
        bias_along="m",
        activation=None if flags.activation_type == "none" else flags.activation_type,
        scale_orders=(orders[0], orders[1]) if flags.scaleA else None,
    )
    if flags.c_equal_d and problem.c_type != out:
        raise InputError(f"--c_equal_d needs C and D to have one type, and they are {problem.c_type} and {out}")
    return problem


def _strides(flags: Namespace, problem: Gemm) -> dict[str, tuple[int, int]]:
    """Leading dimensions and batch strides. A short stride is raised, unless --any_stride is on."""
    found, tensors = {}, contraction_of(problem).tensors
    for letter, name in _TENSORS.items():
        given, stride = getattr(flags, f"ld{letter}"), getattr(flags, f"stride_{letter}")
        leading, packed = tensors[name].padded(given)
        if 0 < given < leading:
            raise InputError(f"--ld{letter} is {given}, and must be at least {leading}")
        found[name] = leading, packed if stride is None else stride if flags.any_stride else max(stride, packed)
    return found | {"c": found["out"]} if flags.c_equal_d else found


def _spelled(name: str) -> str:
    return next(spelled for spelled, each in _TYPES.items() if each == name)


def _echo(flags: Namespace, problem: Gemm, strides: dict[str, tuple[int, int]]) -> dict[str, Any]:
    def layout(letter: str) -> dict[str, int]:
        return dict(zip((f"ld{letter}", f"stride_{letter}"), strides[_TENSORS[letter]], strict=True))

    return {
        "transA": flags.transA,
        "transB": flags.transB,
        "grouped_gemm": 0,
        "batch_count": problem.batches,
        **{size: getattr(problem, size) for size in "mnk"},
        "alpha": flags.alpha,
        **layout("a"),
        "beta": flags.beta,
        **(layout("b") | layout("c") | layout("d")),
        **{f"{letter}_type": _spelled(getattr(problem, f"{name}_type")) for letter, name in _TENSORS.items()},
        "compute_type": _spelled(contraction_of(problem).accumulator.name),
        "scaleA": flags.scaleA,
        "scaleB": flags.scaleB,
        **dict.fromkeys(("scaleC", "scaleD", "amaxD"), 0),
        "activation_type": flags.activation_type,
        "bias_vector": int(flags.bias_vector),
        "bias_type": _spelled(problem.bias_type or problem.out_type),
    }
