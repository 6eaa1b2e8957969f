"""MIOpenDriver's command lines for convolutions, plain and fused."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from wavetank.codegen.bench_flags.flags import (
    Parser,
    Unimplemented,
    activation_of,
    add_activation,
    channels_in_group,
    clamped,
    layout,
    problem_from,
    size,
)
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.conv.problem import DIRECTIONS, Conv
from wavetank.codegen.gemm.problem import Operands
from wavetank.errors import InputError
from wavetank.target import Target

_TYPES = {"": "f32", "fp32": "f32", "fp16": "f16", "bfp16": "bf16", "int8": "i8", "fp8": "fp8_fnuz", "bfp8": "bf8_fnuz"}
FIRST_WORD = re.compile(f"(conv|CBAInfer|CAInfer)({'|'.join(_TYPES)})")
_SIZES = {"-c --in_channels": 3, "-k --out_channels": 32, "-H --in_h": 32, "-W --in_w": 32}
_SIZES |= {"-y --fil_h": 3, "-x --fil_w": 3, "-p --pad_h": 0, "-q --pad_w": 0, "-g --group_count": 1}
_SIZES |= {"-u --conv_stride_h": 1, "-v --conv_stride_w": 1, "-l --dilation_h": 1, "-j --dilation_w": 1}
_LAYOUTS = ("-I --in_layout", "-f --fil_layout", "-O --out_layout")
# These say how to time, to search or to print, or are only read in 3-D. None changes a result.
_IGNORED = "-t --time -i --iter -w --wall -! --in_d -@ --fil_d -$ --pad_d -# --conv_stride_d -^ --dilation_d"
# The math type allows TF32 or forbids it, and it is never used.
_IGNORED_IF_PLAIN = (
    "-s --search -S --solution -P --printconv -C --verification_cache -G --gpualloc -~ --gpubuffer_check -o "
    "--dump_output -N --init_output_nan -& --tuning_policy -J --use_hip_graph -% --trans_output_pad_d -M --math_type"
)
_IGNORED_IF_FUSED = "-G --gamma -M --bnMode -D --dot_graph"  # the first two belong to modes that are refused
_FIXED = {"-_ --spatial_dim": "2", "-r --pad_val": "0"}
_FIXED_IF_PLAIN = {"-Z --tensor_vect": "0", "-L --vector_length": "1"}
_FIXED_IF_PLAIN |= dict.fromkeys(("-U --in_cast_type", "-R --wei_cast_type", "-T --out_cast_type"), "-1")
_FIXED_IF_PLAIN |= dict.fromkeys(("-d --in_data", "-e --weights", "-a --in_bias", "-D --dout_data"), "")
_FUSIONS = {4: (True, True), 5: (False, True), 6: (True, False)}  # a bias, and an activation
_ACTIVATIONS = {0: None, 1: "sigmoid", 3: "relu", 7: "clamp", 10: "clamp"}
_CLIPPED_RELU = 7


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    if not (first := FIRST_WORD.fullmatch(words[0] if words else "")):
        wanted = "a MIOpenDriver line must start with conv, CBAInfer or CAInfer, and a type such as fp16"
        is_operation = words and words[0].isidentifier()
        raise (Unimplemented if is_operation else InputError)(f"{wanted}, not {words[0]}" if words else wanted)
    flags, kind = _parser(first[1]).read(words[1:]), _TYPES[first[2]]
    problem = problem_from(Conv, x_type=kind, w_type=kind, out_type="i32" if kind == "i8" else kind, **_geometry(flags))
    request = BenchRequest(problem, target, verify=None if flags.verify is None else bool(flags.verify))
    return _plain(flags, request, problem) if first[1] == "conv" else [_fused(flags, request, problem)]


def _plain(flags: Namespace, request: BenchRequest, problem: Conv) -> list[BenchRequest]:
    """A transposed convolution is the data gradient of a plain one, and the other way about."""
    wanted, found = flags.forw or (1 if problem.x_type == "i8" else 7), []
    activation, operands = activation_of(flags)
    if activation and not wanted & 1:
        raise Unimplemented(f"--activation_type is for the forward direction, and this is -F {wanted}")
    for bit, direction in sorted(zip((2, 1, 4) if flags.mode == "trans" else (1, 2, 4), DIRECTIONS, strict=True)):
        if wanted & bit == 1:
            bias_type = problem.out_type if flags.bias else None
            forward = problem_from(replace, problem, direction=direction, bias_type=bias_type, activation=activation)
            found.append(replace(request, problem=forward, operands=operands))
        elif wanted & bit:
            notes = ("--bias is added in the forward direction; no kernel gives its gradient",) if flags.bias else ()
            found.append(replace(request, problem=problem_from(replace, problem, direction=direction), notes=notes))
    return found


def _fused(flags: Namespace, request: BenchRequest, problem: Conv) -> BenchRequest:
    if flags.fusion_mode not in _FUSIONS:
        known = "4 has a bias and an activation, 5 an activation, and 6 a bias"
        raise Unimplemented(
            f"--fusion_mode {flags.fusion_mode} has a batch normalization, which is not implemented; {known}"
        )
    has_bias, is_activated = _FUSIONS[flags.fusion_mode]
    if is_activated and flags.activMode not in _ACTIVATIONS:
        known = "there are 0, 1 (sigmoid), 3 (ReLU), 7 (clipped ReLU) and 10 (clamp)"
        raise Unimplemented(f"--activMode {flags.activMode} is not implemented; {known}")
    activation = _ACTIVATIONS[flags.activMode] if is_activated else None
    bounds = (0.0, flags.alpha) if flags.activMode == _CLIPPED_RELU else (flags.alpha, flags.beta)
    problem = problem_from(replace, problem, bias_type=problem.out_type if has_bias else None, activation=activation)
    return replace(request, problem=problem, operands=clamped(*bounds) if activation == "clamp" else Operands())


@cache
def _parser(operation: str) -> Parser:
    is_plain = operation == "conv"
    parser = Parser(_FIXED | _FIXED_IF_PLAIN if is_plain else _FIXED)
    parser.ignore(f"{_IGNORED} {_IGNORED_IF_PLAIN if is_plain else _IGNORED_IF_FUSED}")
    add = parser.add_argument
    for names, default in (_SIZES | {"-n --batchsize": 100 if is_plain else 32}).items():
        add(*names.split(), type=size, default=default)
    for names in _LAYOUTS:
        add(*names.split(), default="NCHW")
    add("-z", "--pad_mode", choices=("default", "conv", "same", "valid"), default="default")
    add("-V", "--verify", type=size, nargs="?", const=1)
    if is_plain:
        add("-F", "--forw", type=size, choices=range(8), default=0)
        add("-m", "--mode", choices=("conv", "trans"), default="conv")
        for names in ("-b --bias", "-Y --trans_output_pad_h", "-X --trans_output_pad_w"):
            add(*names.split(), type=size, default=0)
        add_activation(parser)
    else:
        add("-F", "-J", "--fusion_mode", type=size, choices=range(7), default=5 if operation == "CAInfer" else 0)
        add("-m", "--activMode", type=size, default=3)
        add("-A", "--alpha", type=float, default=1.0)
        add("-B", "--beta", type=float, default=0.0)
        parser.set_defaults(mode="conv")
    return parser


def _geometry(flags: Namespace) -> dict[str, Any]:
    groups, image, taps = flags.group_count, (flags.in_h, flags.in_w), (flags.fil_h, flags.fil_w)
    stride, dilation = (flags.conv_stride_h, flags.conv_stride_w), (flags.dilation_h, flags.dilation_w)
    channels, padding = [flags.in_channels, flags.out_channels], [flags.pad_h, flags.pad_w]
    x, w, out = (layout(name, getattr(flags, name), groups) for name in ("in_layout", "fil_layout", "out_layout"))
    if flags.mode == "trans":
        if groups and channels[1] % groups:
            raise Unimplemented(
                f"-k {channels[1]} cannot be divided into {groups} groups. For -m trans, MIOpen logs one group's "
                f"channels; if this line is from a log, give -k {channels[1] * groups}"
            )
        extra = flags.trans_output_pad_h, flags.trans_output_pad_w
        if any(more and more >= step for more, step in zip(extra, stride, strict=True)):
            raise Unimplemented(f"the output padding {extra} is not implemented; it must be less than the stride")
        height, width = (
            (image[axis] - 1) * stride[axis] + (taps[axis] - 1) * dilation[axis] + 1 - 2 * padding[axis] + extra[axis]
            for axis in (0, 1)
        )
        image, channels, x, out = (height, width), channels[::-1], out, x
    elif flags.pad_mode in ("same", "valid") and (1, 1) in (dilation, taps) and all(stride):
        # The driver reads the mode only then. It pads both ends alike, so an odd total loses a pixel.
        totals = (max(taps[axis] - (image[axis] % stride[axis] or stride[axis]), 0) for axis in (0, 1))
        padding = [total // 2 if flags.pad_mode == "same" else 0 for total in totals]
    return {
        "x_shape": (flags.batchsize, channels[0], *image),
        "w_shape": (channels[1], channels_in_group(channels[0], groups), *taps),
        "padding": padding,
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "x_layout": x,
        "w_layout": w,
        "out_layout": out,
    }
