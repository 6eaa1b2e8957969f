"""rocmlir-gen's command line, in rocMLIR and in its successor on Triton. Its matrices are row-major."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from wavetank.codegen.bench_flags.flags import Parser, Unimplemented, channels_in_group, layout, problem_from, size
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.conv.problem import DIRECTIONS, Conv
from wavetank.codegen.elements import ELEMENTS
from wavetank.codegen.gemm.problem import Gemm, Operands
from wavetank.codegen.solution.perf_configs import USUAL_SWIZZLE, schedule
from wavetank.errors import InputError
from wavetank.target import Feature, Target, target_named

_OPERATIONS = dict(zip(("conv", "conv_bwd_data", "conv_bwd_weight"), DIRECTIONS, strict=True))
_FUSED_OPERATIONS = ("attention", "gemm_gemm", "conv_gemm")
_TYPES = {name: name for name in ("f32", "f16", "bf16", "i8", "i32")} | {"fp32": "f32", "fp16": "f16"}
_TYPES |= {"f8E4M3FN": "fp8", "f8E5M2": "bf8", "f8E4M3FNUZ": "fp8_fnuz", "f8E5M2FNUZ": "bf8_fnuz", "f4E2M1FN": "fp4"}
_TARGETS_OWN = ("fp8", "bf8")  # FNUZ or OCP
# With the values that -p gives them.
_GEMM_SIZES = {"m": 1024, "n": 512, "k": 769}
_CONV_SIZES = {"batchsize": 128, "in_channels": 8, "in_h": 32, "in_w": 32, "out_channels": 128, "fil_h": 3, "fil_w": 3}
_WITH_MFMA_ON = {"in_channels": 1024, "in_h": 14, "in_w": 14, "out_channels": 1024, "fil_h": 1, "fil_w": 1}
_STEPS = {"groupsize": 1, **{f"{name}_{axis}": 1 for name in ("conv_stride", "dilation") for axis in "hw"}}
_PADDINGS = {f"padding_{axis}{end}": 0 for axis in "hw" for end in ("", "_l", "_r")}
_VERIFIERS = ("pv", "pv_with_cpp", "pv_with_gpu", "pv_with_mlir", "pv-strict", "pv-f64")
_TRANSPOSES = ("transA", "transB", "transC", "transO", "transScaleA", "transScaleB")
# These say how to time, to print or to judge, name a feature that is not used, or are only read with a 3-D layout.
_IGNORED = (
    "num_cu num_chiplets dot atomic_add atomic_add_f16 atomic_add_bf16 atomic_fmax_f32 direct_to_lds_32b "
    "direct_to_lds_128b v4r1 rand rand_side rand_min rand_max rand_min_int rand_max_int rand_type_int_for_inputs "
    "RMS_threshold absDiff_threshold relDiff_threshold comparator atol rtol kernel-repeats device dev cpu-timers "
    "print-verify-results p_verify ph pr pi pvr prc host host-harness cpu-kernels print-results print-inputs o "
    "print-validation-results apply-bufferization-pipeline disable-split-k-for-tuning emit-tuning-key "
    "emit-tuning-space emit-split-k-selection-likelihood emit-module-fusibility-for verifier-keep-perf-config "
    "in_d fil_d out_d dilation_d conv_stride_d padding_d padding_d_l padding_d_r"
)
_ALIASES = {"groupsize": ["--g"], "pv": ["--verify", "--v"]}
_FIXED = {"--store-method": "set", "--quantBlockSize": "32", "--conv-config": "", "--fut --func-under-test": ""}
_FIXED |= {"--clone-harness": "false 0", "--scale_a_dtype": "f8e8m0fnu", "--scale_b_dtype": "f8e8m0fnu"}
_OWN_FLAGS = {"operation", "arch", "p", "pv", "ph", "mfma", "wmma", "transC", "transO", "groupsize", "t", "g"}
_OWN_FLAGS |= {"out_datatype", "out_dtype", *_PADDINGS}
_ALSO_IN_MIOPEN = {"p", "t", "g"}


def recognises(words: Sequence[str], usual: str) -> bool:
    """Whether a line without a program's name has a flag that only this one takes."""
    names = {word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")}
    return bool(names & (_OWN_FLAGS - _ALSO_IN_MIOPEN if usual == "conv" else _OWN_FLAGS))


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    flags = _parse(words)
    if not target and flags.arch:
        target = target_named(next((each for each in flags.arch.split(":") if each.startswith("gfx")), flags.arch))
    params: dict[str, object] = {"PerfConfig": flags.perf_config} if flags.perf_config else {}
    if target and (flags.mfma if target.has(Feature.MFMA) else flags.wmma) == "off":
        params["MatrixInstruction"] = ()
    is_gemm, spelled = flags.operation == "gemm", _spelled_types(flags)
    defaults: dict[str, object] = {"OutputSwizzle": USUAL_SWIZZLE}
    if flags.schedule_version is not None:
        defaults |= schedule(flags.schedule_version, can_be_direct=is_gemm)
    is_fnuz = flags.force_f8_types != "ocp" and (
        flags.force_f8_types != "arch" or not target or target.has(Feature.FNUZ_FP8)
    )
    types = [_type(each, is_fnuz=is_fnuz) for each in spelled]
    verify = flags.verifier not in ("none", "") or any(getattr(flags, each.replace("-", "_")) for each in _VERIFIERS)
    operands = Operands("rand_int" if flags.rand_type == "int" else "hpl")
    problem = _gemm(flags, *types) if is_gemm else _conv(flags, *types)
    request = BenchRequest(problem, target, params, operands, verify, defaults=defaults)
    if not is_gemm:
        return [request]
    echo = {"transA": flags.transA, "transB": flags.transB, "transC": flags.transC or flags.transO}
    echo |= {name: getattr(flags, name) for name in ("groupsize", *_GEMM_SIZES)}
    return [replace(request, echo=echo | {"t": "_".join(dict.fromkeys(spelled[:2])), "out_datatype": spelled[2]})]


def _parse(given: Sequence[str]) -> Namespace:
    """Options of MLIR's own, such as -mlir-print-local-scope, only affect its printing."""
    words = [re.sub("^-(?=[A-Za-z])", "--", word) for word in given if not re.match("--?mlir-", word)]
    for flag, value in pairwise(part for word in words for part in word.split("=", 1)):
        if flag == "--operation" and value in _FUSED_OPERATIONS:  # which have flags of their own
            raise Unimplemented(f"--operation {value} is not implemented")
    flags = _parser().read(words)
    needed = _GEMM_SIZES if flags.operation == "gemm" else _CONV_SIZES
    if flags.p:
        vars(flags).update(needed | (_WITH_MFMA_ON if flags.mfma == "on" else {}) | _STEPS | _PADDINGS)
    if missing := [name for name in needed if getattr(flags, name) is None]:
        raise InputError(f"--operation {flags.operation} needs --{missing[0]}, or -p for built-in sizes")
    return flags


@cache
def _parser() -> Parser:
    parser = Parser(_FIXED)
    add = parser.add_argument
    add("--operation", type=lambda text: text.replace("conv2d", "conv"), choices=("gemm", *_OPERATIONS), default="conv")
    add("--t", "--dtype", default="f32")
    add("--fil_dtype", "--a_dtype", "--tf", "--ta")
    add("--in_dtype", "--b_dtype", "--ti", "--tb")
    add("--out_datatype", "--out_dtype", "--c_dtype", "--to", "--tc")
    add("--force-f8-types", choices=("arch", "nanoo", "fnuz", "ocp"), default="arch")
    optional = dict.fromkeys([*_GEMM_SIZES, *_CONV_SIZES, "out_h", "out_w", "schedule_version"])
    for name, default in (optional | _STEPS | _PADDINGS).items():
        add(f"--{name}", *_ALIASES.get(name, ()), type=size, default=default)
    for name, default in (("fil_layout", "gkcyx"), ("in_layout", "ngchw"), ("out_layout", "ngkhw")):
        add(f"--{name}", default=default)
    for name in ("mfma", "wmma"):
        add(f"--{name}", choices=("infer", "on", "off"))
    for name in (*_TRANSPOSES, "scaledGemm", "p", *_VERIFIERS):
        parser.add_switch(f"--{name}", *_ALIASES.get(name, ()))
    add("--arch")
    add("--perf_config", nargs="?")  # scripts leave it empty
    add("--verifier", default="none")
    add("--rand_type", choices=("int", "float"))
    parser.ignore(" ".join(f"--{name}" for name in _IGNORED.split()))
    return parser


def _spelled_types(flags: Namespace) -> tuple[str, str, str]:
    """Of A or the filter, B or the input, and C or the output. -t may be a pair, as in fp8_bf8."""
    first, _, second = flags.t.partition("_")
    a, b = flags.fil_dtype or first, flags.in_dtype or second or first
    if flags.out_datatype:
        return a, b, flags.out_datatype
    if (element := ELEMENTS[_type(first, is_fnuz=False)]).size == 1:
        return a, b, element.accumulator.name
    if a != b:
        raise InputError(f"the inputs are {a} and {b}, so give the result's type with --out_datatype")
    return a, b, first


def _type(spelled: str, *, is_fnuz: bool) -> str:
    if spelled in _TARGETS_OWN:
        return spelled + "_fnuz" * is_fnuz
    if spelled not in _TYPES:
        raise InputError(f"there is no type {spelled}; choose from {', '.join([*_TYPES, *_TARGETS_OWN])}")
    return _TYPES[spelled]


def _gemm(flags: Namespace, a_type: str, b_type: str, out_type: str) -> Gemm:
    """B's scales are N by K unless they are transposed."""
    transposed = flags.transA, flags.transB, flags.transC or flags.transO, flags.transScaleA, not flags.transScaleB
    a, b, out, scale_a, scale_b = ("column" if each else "row" for each in transposed)
    return problem_from(
        Gemm,
        **{name: getattr(flags, name) for name in _GEMM_SIZES},
        batches=flags.groupsize,
        a_type=a_type,
        b_type=b_type,
        out_type=out_type,
        a_order=a,
        b_order=b,
        out_order=out,
        scale_orders=(scale_a, scale_b) if flags.scaledGemm else None,
    )


def _conv(flags: Namespace, w_type: str, x_type: str, out_type: str) -> Conv:
    groups, padding = flags.groupsize, []
    x, w, out = (layout(name, getattr(flags, name), groups) for name in ("in_layout", "fil_layout", "out_layout"))
    for name in ("padding_h", "padding_w"):
        both, ends = getattr(flags, name), (getattr(flags, f"{name}_l"), getattr(flags, f"{name}_r"))
        if both and ends not in ((0, 0), (both, both)):
            raise InputError(f"--{name} disagrees with --{name}_l and --{name}_r")
        padding.append(both or ends)
    problem = problem_from(
        Conv,
        x_shape=(flags.batchsize, flags.in_channels, flags.in_h, flags.in_w),
        w_shape=(flags.out_channels, channels_in_group(flags.in_channels, groups), flags.fil_h, flags.fil_w),
        stride=(flags.conv_stride_h, flags.conv_stride_w),
        padding=padding,
        dilation=(flags.dilation_h, flags.dilation_w),
        groups=groups,
        direction=_OPERATIONS[flags.operation],
        x_type=x_type,
        w_type=w_type,
        out_type=out_type,
        x_layout=x,
        w_layout=w,
        out_layout=out,
    )
    for name, found in zip(("out_h", "out_w"), problem.out_shape[2:], strict=True):
        if (given := getattr(flags, name)) not in (None, found):
            raise InputError(f"--{name} is {given}, and this convolution gives {found}")
    return problem
