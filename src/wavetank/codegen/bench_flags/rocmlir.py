"""rocmlir-gen's command line. Its matrices are row-major."""

import re
from argparse import Namespace
from collections.abc import Sequence

from wavetank.codegen.bench_flags.flags import Parser, channels_in_group, layout, size
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.conv.problem import DIRECTIONS, TENSORS, Conv
from wavetank.codegen.gemm.problem import Gemm, Operands
from wavetank.errors import InputError
from wavetank.target import Feature, Target, target_named

_OPERATIONS = dict(zip(("conv", "conv_bwd_data", "conv_bwd_weight"), DIRECTIONS, strict=True))
_TYPES = ("f32", "f16", "bf16", "i8", "i32")
# With the values that -p gives them.
_GEMM_SIZES = {"m": 1024, "n": 512, "k": 769}
_CONV_SIZES = {"batchsize": 128, "in_channels": 8, "in_h": 32, "in_w": 32, "out_channels": 128, "fil_h": 3, "fil_w": 3}
_STEPS = {"groupsize": 1, **{f"{name}_{axis}": 1 for name in ("conv_stride", "dilation") for axis in "hw"}}
_PADDINGS = {f"padding_{axis}{end}": 0 for axis in "hw" for end in ("", "_l", "_r")}
_VERIFIERS = ("pv", "pv_with_cpp", "pv_with_gpu", "pv_with_mlir")
# These say how to time, to print or to judge, or name a feature that is not used. None changes a result.
_IGNORED_VALUES = (
    "num_cu num_chiplets dot atomic_add atomic_add_f16 atomic_add_bf16 atomic_fmax_f32 rand rand_side "
    "rand_min rand_max RMS_threshold absDiff_threshold relDiff_threshold kernel-repeats device "
    "print-verify-results out_h out_w"
)
_IGNORED_SWITCHES = "ph pr pi pvr host-harness print-results print-inputs apply-bufferization-pipeline"
_ALIASES = {"groupsize": ["--g"], "pv": ["--verify", "--v"]}
_FIXED = {"--store-method": "set"}
_OWN_FLAGS = {"operation", "arch", "p", "pv", "ph", "mfma", "wmma", "transC", "groupsize", "t", "g", *_PADDINGS}
_ALSO_IN_MIOPEN = {"p", "t", "g"}


def recognises(words: Sequence[str], usual: str) -> bool:
    """Whether a line without a program's name has a flag that only this one takes."""
    names = {word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")}
    return bool(names & (_OWN_FLAGS - _ALSO_IN_MIOPEN if usual == "conv" else _OWN_FLAGS))


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    flags = _parser().read([re.sub("^-(?=[A-Za-z])", "--", word) for word in words])
    if not target and flags.arch:
        target = target_named(next((each for each in flags.arch.split(":") if each.startswith("gfx")), flags.arch))
    needed = _GEMM_SIZES if flags.operation == "gemm" else _CONV_SIZES
    if flags.p:
        vars(flags).update(needed | _STEPS | _PADDINGS)
    if missing := [name for name in needed if getattr(flags, name) is None]:
        raise InputError(f"--operation {flags.operation} needs --{missing[0]}, or -p for built-in sizes")
    params: dict[str, object] = {"PerfConfig": flags.perf_config} if flags.perf_config else {}
    if target and (flags.mfma if target.has(Feature.MFMA) else flags.wmma) == "off":
        params["MatrixInstruction"] = ()
    result = flags.out_datatype or ("i32" if flags.t == "i8" else flags.t)
    verify = flags.verifier != "none" or any(getattr(flags, each) for each in _VERIFIERS)
    operands = Operands("rand_int" if flags.rand_type == "int" else "hpl")
    if flags.operation != "gemm":
        return [BenchRequest(_conv(flags, result), target, params, operands, verify)]
    echo = {name: getattr(flags, name) for name in ("transA", "transB", "transC", "groupsize", *_GEMM_SIZES, "t")}
    return [BenchRequest(_gemm(flags, result), target, params, operands, verify, echo | {"out_datatype": result})]


def switch(text: str) -> bool:
    return bool(("false", "true", "0", "1").index(text.lower()) % 2)


def _parser() -> Parser:
    parser = Parser(_FIXED)
    add = parser.add_argument
    add("--operation", type=lambda text: text.replace("conv2d", "conv"), choices=("gemm", *_OPERATIONS), default="conv")
    add("--t", "--dtype", choices=_TYPES, default="f32")
    add("--out_datatype", "--out_dtype", "--c_dtype", choices=_TYPES)
    for name, default in (dict.fromkeys(_GEMM_SIZES | _CONV_SIZES) | _STEPS | _PADDINGS).items():
        add(f"--{name}", *_ALIASES.get(name, ()), type=size, default=default)
    for name, default in (("fil_layout", "gkcyx"), ("in_layout", "ngchw"), ("out_layout", "ngkhw")):
        add(f"--{name}", default=default)
    for name in ("mfma", "wmma"):
        add(f"--{name}", choices=("infer", "on", "off"))
    for name in ("transA", "transB", "transC", "p", *_VERIFIERS, *_IGNORED_SWITCHES.split()):
        add(f"--{name}", *_ALIASES.get(name, ()), type=switch, nargs="?", const=True, default=False)
    for name in ("arch", "perf_config", *_IGNORED_VALUES.split()):
        add(f"--{name}")
    add("--verifier", default="none")
    add("--rand_type", choices=("int", "float"))
    for flag, value in _FIXED.items():
        add(flag, default=value)
    return parser


def _gemm(flags: Namespace, result: str) -> Gemm:
    a, b, out = ("column" if each else "row" for each in (flags.transA, flags.transB, flags.transC))
    return Gemm(
        **{name: getattr(flags, name) for name in _GEMM_SIZES},
        batches=flags.groupsize,
        a_type=flags.t,
        b_type=flags.t,
        out_type=result,
        a_order=a,
        b_order=b,
        out_order=out,
    )


def _conv(flags: Namespace, result: str) -> Conv:
    direction, groups = _OPERATIONS[flags.operation], flags.groupsize
    fields = {f"{name}_type": result if name == DIRECTIONS[direction] else flags.t for name in TENSORS}
    for tensor, name in zip(TENSORS, ("in_layout", "fil_layout", "out_layout"), strict=True):
        fields[f"{tensor}_layout"] = layout(name, getattr(flags, name), groups)
    padding = []
    for name in ("padding_h", "padding_w"):
        both, ends = getattr(flags, name), (getattr(flags, f"{name}_l"), getattr(flags, f"{name}_r"))
        if both and ends not in ((0, 0), (both, both)):
            raise InputError(f"--{name} disagrees with --{name}_l and --{name}_r")
        padding.append(both or ends)
    return Conv(
        x_shape=(flags.batchsize, flags.in_channels, flags.in_h, flags.in_w),
        w_shape=(flags.out_channels, channels_in_group(flags.in_channels, groups), flags.fil_h, flags.fil_w),
        stride=(flags.conv_stride_h, flags.conv_stride_w),
        padding=padding,
        dilation=(flags.dilation_h, flags.dilation_w),
        groups=groups,
        direction=direction,
        **fields,
    )
