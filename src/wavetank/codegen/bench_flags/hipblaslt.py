"""hipblaslt-bench's command line. Its matrices are column-major."""

import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from wavetank.codegen.bench_flags.flags import Parser, Unimplemented, activation_of, add_activation, problem_from, size
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.elements import EIGHT_BIT_FLOATS, ELEMENTS, I32
from wavetank.codegen.gemm.grouped import GroupedGemm, errors_about_group, in_group
from wavetank.codegen.gemm.problem import Gemm
from wavetank.errors import InputError
from wavetank.target import Feature, Target

_SPELLED = {name: f"{name.replace('fp', 'f')}_r" for name in ELEMENTS}
_TYPES = {spelled: name for name, spelled in _SPELLED.items()}
_TYPES |= {"s": "f32", "d": "f64", "h": "f16", "i8": "i8", "i": "i32"}
_OTHER_TYPES = ("f6_r", "bf6_r", "i4_r", "f32_c", "f64_c")
# The type of the sums, and any that the inputs are converted to. As in the library, f16 sums are f32 ones.
_COMPUTE_TYPES = {spelled: (_TYPES[spelled], None) for spelled in ("f32_r", "s", "f64_r", "d", "i32_r", "i")} | {
    "f16_r": ("f32", None),
    **dict.fromkeys(("xf32_r", "x"), ("f32", "xf32")),
    **{f"f32_{fast}{name}_r": ("f32", name) for fast in ("", "fast_") for name in ("f16", "bf16")},
}
_TENSORS = {"a": "a", "b": "b", "c": "c", "d": "out"}
_BY_GROUP: dict[str, int | None] = dict.fromkeys("mnk", 128)  # flags that each group can have, and their defaults
_BY_GROUP |= {f"{name}{letter}": value for letter in _TENSORS for name, value in (("ld", 0), ("stride_", None))}
_SCALAR, _VECTOR, _E8M0 = 1, 2, 3
_LIKE_INITIALIZATIONS = {"integer_exact": "rand_int", "uniform_01": "hpl", "uniform_low_precision": "hpl"}
_IN_PROFILES = {"M": "--sizem", "N": "--sizen", "K": "--sizek"}
_ONLY_IN_PROFILES = ("call_count", "solution_Name", "kernel_name")
# These say how to time, to search or to print, or belong to something that is refused. None changes a result.
_IGNORED = (
    "--iters -i --cold_iters -j --algo_method --solution_index --requested_solution --device --workspace --api_method "
    "--rotating --skip_slow_solution_ratio --function_filter --scale_type --aux_type --lde --stride_e --int4_encoding "
    "--HMM --use_user_args --log_function_name --print_kernel_info --use_gpu_timer --flush --dump_matrix "
    "--cotenant-cus --cotenant-max-occupancy --sm_count_target --streamk_tile_scheduling --hybrid_assignment_policy "
    "--adaptive --adaptive_warmup_time --adaptive_sample_time --adaptive_measure_time --adaptive_max_measure_time "
    "--adaptive_min_iters --adaptive_max_iters --adaptive_noise_threshold --adaptive_stability_threshold "
    "--adaptive_stability_window --adaptive_stability_interval"
)
_REFUSED = "--swizzleA --swizzleB --amaxScaleA --amaxScaleB --amaxD --use_e --gradient"
# Only these values are implemented.
_FIXED = {
    **dict.fromkeys(_REFUSED.split(), "0 false"),
    **dict.fromkeys(("--alphai", "--betai", "--batch_mode"), "0"),
    **dict.fromkeys(("--scaleABlockRowSize", "--scaleBBlockColSize"), "0 32"),
    **dict.fromkeys(("--scaleABlockColSize", "--scaleBBlockRowSize"), "0 1"),
    **dict.fromkeys(("--yaml", "--data"), ""),
    "-f --function": "matmul",
    "--bias_source": "d",
    "--uniform_summation_order": "0 off",
}


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    flags = _parser().read(words)
    lists = {name: getattr(flags, name) or [default] for name, default in _BY_GROUP.items()}
    count = max(map(len, lists.values())) if flags.grouped_gemm else 1
    # As in the program, a list that is too short gives its last value to every group.
    lists = {name: each if len(each) == count else each[-1:] * count for name, each in lists.items()}
    groups = [Namespace(**vars(flags) | {name: lists[name][number] for name in lists}) for number in range(count)]
    if not flags.grouped_gemm:
        return [_request(groups[0], target)]
    requests = []
    for number, each in enumerate(groups):
        with errors_about_group(number):
            requests.append(_request(each, target))
    return [_grouped(requests)]


def _grouped(requests: Sequence[BenchRequest]) -> BenchRequest:
    """A column in which the groups differ lists them all."""
    first = requests[0]
    problem = GroupedGemm(tuple(each.problem for each in requests if isinstance(each.problem, Gemm)))
    strides = {in_group(name, n): own for n, each in enumerate(requests) for name, own in each.operands.strides.items()}
    columns = {name: [each.echo[name] for each in requests] for name in first.echo}
    echo = {name: " ".join(map(str, each)) if len({*each}) > 1 else each[0] for name, each in columns.items()}
    echo["grouped_gemm"] = len(requests)
    return replace(first, problem=problem, operands=replace(first.operands, strides=strides), echo=echo)


def _request(flags: Namespace, target: Target | None) -> BenchRequest:
    notes: list[str] = []
    if not (math.isfinite(flags.alpha) and math.isfinite(flags.beta)):
        raise InputError("--alpha and --beta must be finite")
    activation, operands = activation_of(flags)
    problem = _problem(flags, _Types(flags, target, notes), activation)
    # A log gives a lone batch a stride of 0, which should not make it another problem.
    strides = _strides(flags, problem, is_any=flags.any_stride and problem.batches > 1)
    params = {name: value for name, value in (("GlobalSplitU", flags.splitk), ("WorkGroupMapping", flags.wgm)) if value}
    if (values := _LIKE_INITIALIZATIONS.get(flags.initialization, flags.initialization)) != flags.initialization:
        notes.append(f"the operands are those of {values}, in place of {flags.initialization}")
    given = {"alpha": flags.alpha, "beta": flags.beta, "strides": strides, "c_is_out": flags.c_equal_d}
    operands = problem_from(replace, operands, initialization=values, **given)
    verify, said = flags.verify or flags.ulp, tuple(dict.fromkeys(notes))
    return BenchRequest(problem, target, params, operands, verify, _echo(flags, problem), "hipblaslt-", notes=said)


def profiled_line(entry: Mapping[str, object]) -> str:
    """The command line for an entry of the library's profile log, whose keys are flags' names or near them."""
    flags = {name: value for name, value in entry.items() if name not in _ONLY_IN_PROFILES}
    words = (f"{_IN_PROFILES.get(name, f'--{name}')}={value}" for name, value in flags.items())
    return " ".join(["hipblaslt-bench", *words])


def scale_mode(text: str) -> int:
    """Earlier releases have letters."""
    return {"s": _SCALAR, "v": _VECTOR}.get(text) or size(text)


@cache
def _parser() -> Parser:
    parser = Parser(_FIXED)
    add = parser.add_argument
    for letter in "mnk":
        add(f"-{letter}", f"--size{letter}", dest=letter, type=size, action="append")
    add("--batch_count", "--batch", type=size, default=1)
    add("-r", "--precision", type=str.lower, default="f16_r")
    for letter in _TENSORS:
        add(f"--ld{letter}", f"--ld{letter.upper()}", type=size, action="append")
        add(f"--stride_{letter}", type=size, action="append")
        add(f"--{letter}_type")
        add(f"--scale{letter.upper()}", type=scale_mode, nargs="?", const=_SCALAR, default=0)
    for letter in "AB":
        add(f"--trans{letter}", type=str.upper, choices=("N", "T", "C"), default="N")
        add(f"--compute_input_type{letter}")
    add("--compute_type", type=lambda text: text.removeprefix("c_"), choices=_COMPUTE_TYPES)
    add("--bias_type", default="default")
    add("--alpha", type=float, default=1.0)
    add("--beta", type=float, default=0.0)
    add("--initialization", default="hpl")
    add_activation(parser)
    add("--bias_stride", type=size, default=0)
    add("--splitk", type=size, default=0)
    add("--wgm", type=int, default=0)
    parser.add_switch("-v", "--verify")
    for name in ("--ulp", "--bias_vector", "--scaleAlpha_vector", "--c_equal_d", "--any_stride", "--grouped_gemm"):
        parser.add_switch(name)
    parser.ignore(_IGNORED)
    return parser


class _Types:
    """The type that a flag gives, or else --precision."""

    def __init__(self, flags: Namespace, target: Target | None, notes: list[str]) -> None:
        self._flags, self._target, self._notes = flags, target, notes

    def __getitem__(self, flag: str) -> str:
        flag = flag if getattr(self._flags, flag) else "precision"
        if (spelled := getattr(self._flags, flag)) in _OTHER_TYPES:
            raise Unimplemented(f"--{flag} {spelled} is not implemented")
        if not (name := _TYPES.get(spelled)):
            raise InputError(f"--{flag} cannot be {spelled}; choose from {', '.join(_SPELLED.values())}")
        # Before ROCm 6.4, these were its only names for the FNUZ types.
        if self._target and self._target.has(Feature.FNUZ_FP8) and f"{name}_fnuz" in ELEMENTS:
            name += "_fnuz"
            self._notes.append(f"{spelled} is read as {_SPELLED[name]}, which is what {self._target.name} has")
        return name


def _problem(flags: Namespace, types: _Types, activation: str | None) -> Gemm:
    """A bias, and the alpha vector, have a value for each row."""
    a, b = types["a_type"], types["b_type"]
    out = types["d_type"]
    if not flags.d_type and (out == "fp4" or a == b == "i8"):  # --precision names the inputs' type
        out = ELEMENTS[a].accumulator.name
    a_order, b_order = ("column" if each == "N" else "row" for each in (flags.transA, flags.transB))
    sums, computed = _COMPUTE_TYPES.get(flags.compute_type, (None, None))
    problem = problem_from(
        Gemm,
        m=flags.m,
        n=flags.n,
        k=flags.k,
        batches=flags.batch_count,
        a_type=a,
        b_type=b,
        out_type=out,
        c_type=types["c_type"] if flags.c_type else out,
        a_order=a_order,
        b_order=b_order,
        out_order="column",
        bias_type=_bias_type(flags, types, out) if flags.bias_vector else None,
        bias_along="m",
        activation=activation,
        compute_type=_compute_inputs(flags, types) or computed,
        **_scales(flags, (a_order, b_order)),
    )
    scalar = contraction_of(problem).scalar.name
    if sums not in (None, scalar, own := ELEMENTS[a].accumulator.name):
        raise Unimplemented(
            f"--compute_type {flags.compute_type} is not implemented; for these inputs it is {_SPELLED[own]}"
        )
    if flags.c_equal_d and problem.c_type != out:
        raise InputError(f"--c_equal_d needs C and D to have one type, and they are {problem.c_type} and {out}")
    return replace(problem, alpha_vector_type=scalar) if flags.scaleAlpha_vector else problem


def _compute_inputs(flags: Namespace, types: _Types) -> tuple[str, str] | None:
    given = [(f"compute_input_type{letter}", f"{letter.lower()}_type") for letter in "AB"]
    if not any(getattr(flags, name) for name, _ in given):
        return None
    a, b = (types[name if getattr(flags, name) else stored] for name, stored in given)
    return a, b


def _bias_type(flags: Namespace, types: _Types, out: str) -> str:
    """By default it is that of D, except for inputs of 8 bits."""
    if flags.bias_type != "default":
        return types["bias_type"]
    a, b = ELEMENTS[types["a_type"]], ELEMENTS[types["b_type"]]
    if a in EIGHT_BIT_FLOATS and b in EIGHT_BIT_FLOATS:
        return "bf16" if out in ("f32", "bf16") else "f16"
    return I32.name if a.accumulator is b.accumulator is I32 else out


def _scales(flags: Namespace, orders: tuple[str, str]) -> dict[str, Any]:
    for letter, most in zip("ABCD", (_E8M0, _E8M0, _SCALAR, _SCALAR), strict=True):
        if (mode := getattr(flags, f"scale{letter}")) > most:
            known = ", ".join(("0 is none", "1 a scalar", "2 a vector", "3 E8M0 for each 32 values")[: most + 1])
            raise Unimplemented(f"--scale{letter} {mode} is not implemented; {known}")
    if (flags.scaleA == _E8M0) != (flags.scaleB == _E8M0):
        raise Unimplemented(f"--scaleA {flags.scaleA} with --scaleB {flags.scaleB} is not implemented; 3 needs both")
    return {
        "scale_orders": orders if flags.scaleA == _E8M0 else None,
        "scale_a_block": {_SCALAR: (0, 0), _VECTOR: (1, 0)}.get(flags.scaleA),
        "scale_b_block": {_SCALAR: (0, 0), _VECTOR: (0, 1)}.get(flags.scaleB),
        "has_scale_c": bool(flags.scaleC),
        "has_scale_out": bool(flags.scaleD),
    }


def _strides(flags: Namespace, problem: Gemm, *, is_any: bool) -> dict[str, tuple[int, int]]:
    """Leading dimensions and batch strides. A short stride is raised, unless any will do."""
    found, tensors = {}, contraction_of(problem).tensors
    for letter, name in _TENSORS.items():
        given, stride = getattr(flags, f"ld{letter}"), getattr(flags, f"stride_{letter}")
        leading, packed = tensors[name].padded(given)
        if 0 < given < leading:
            raise Unimplemented(f"--ld{letter} is {given}, and must be at least {leading}")
        found[name] = leading, packed if stride is None else stride if is_any else max(stride, packed)
    if flags.bias_vector and flags.bias_stride and problem.batches > 1:
        found["bias"] = problem.m, flags.bias_stride
    return found | {"c": found["out"]} if flags.c_equal_d else found


def _echo(flags: Namespace, problem: Gemm) -> dict[str, Any]:
    strides = _strides(flags, problem, is_any=flags.any_stride)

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
        **{f"{letter}_type": _SPELLED[getattr(problem, f"{name}_type")] for letter, name in _TENSORS.items()},
        "compute_type": _spelled_compute_type(flags, problem),
        **{f"scale{letter}": getattr(flags, f"scale{letter}") for letter in "ABCD"},
        "amaxD": 0,
        "activation_type": flags.activation_type,
        "bias_vector": int(flags.bias_vector),
        "bias_type": _SPELLED[problem.bias_type or problem.out_type],
    }


def _spelled_compute_type(flags: Namespace, problem: Gemm) -> str:
    """The first of its spellings."""
    meaning = _COMPUTE_TYPES.get(flags.compute_type, (ELEMENTS[problem.a_type].accumulator.name, None))
    return next(spelled for spelled, each in _COMPUTE_TYPES.items() if each == meaning)
