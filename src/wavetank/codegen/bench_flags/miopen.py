"""MIOpenDriver's command line for convolutions."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from wavetank.codegen.bench_flags.flags import Parser, channels_in_group, layout, size
from wavetank.codegen.bench_flags.requests import BenchRequest
from wavetank.codegen.conv.problem import DIRECTIONS, Conv
from wavetank.errors import InputError
from wavetank.target import Target

_TYPES = {"conv": "f32", "convfp16": "f16", "convbfp16": "bf16", "convint8": "i8"}
_SIZES = {"-n --batchsize": 100, "-c --in_channels": 3, "-k --out_channels": 32, "-H --in_h": 32, "-W --in_w": 32}
_SIZES |= {"-y --fil_h": 3, "-x --fil_w": 3, "-p --pad_h": 0, "-q --pad_w": 0, "-g --group_count": 1}
_SIZES |= {"-u --conv_stride_h": 1, "-v --conv_stride_w": 1, "-l --dilation_h": 1, "-j --dilation_w": 1}
_SIZES |= {"-Y --trans_output_pad_h": 0, "-X --trans_output_pad_w": 0}
_LAYOUTS = ("-I --in_layout", "-f --fil_layout", "-O --out_layout")
# These say how to time, to search or to print, or are only read in 3-D. None changes a result.
_IGNORED = (
    "-t --time -i --iter -s --search -S --solution -w --wall -P --printconv -C --verification_cache "
    "-G --gpubuffer_check --in_d --fil_d --pad_d --conv_stride_d --dilation_d --trans_output_pad_d"
)
_FIXED = {"--spatial_dim": "2", "--bias": "0", "--pad_val": "0", "--tensor_vect": "0", "--vector_length": "1"}
_SHORT = {"--bias": ["-b"], "--pad_val": ["-r"], "--tensor_vect": ["-Z"], "--vector_length": ["-L"]}


def read(words: Sequence[str], target: Target | None) -> list[BenchRequest]:
    if not words or words[0] not in _TYPES:
        found = f", not {words[0]}" if words else ""
        raise InputError(f"a MIOpenDriver line must start with one of {', '.join(_TYPES)}{found}")
    flags, kind = _parser().read(words[1:]), _TYPES[words[0]]
    verify = None if flags.verify is None else bool(flags.verify)
    wanted = flags.forw or (1 if kind == "i8" else 7)
    # A transposed convolution is the data gradient of a plain one, and the other way about.
    bits = (2, 1, 4) if flags.mode == "trans" else (1, 2, 4)
    fields = {"x_type": kind, "w_type": kind, "out_type": "i32" if kind == "i8" else kind, **_geometry(flags)}
    return [
        BenchRequest(Conv(**fields, direction=direction), target, verify=verify)
        for bit, direction in sorted(zip(bits, DIRECTIONS, strict=True))
        if wanted & bit
    ]


def _parser() -> Parser:
    parser = Parser(_FIXED)
    add = parser.add_argument
    for names, default in _SIZES.items():
        add(*names.split(), type=size, default=default)
    for names in _LAYOUTS:
        add(*names.split(), default="NCHW")
    add("-F", "--forw", type=size, choices=range(8), default=0)
    add("-m", "--mode", choices=("conv", "trans"), default="conv")
    add("-z", "--pad_mode", choices=("default", "same", "valid"), default="default")
    add("-V", "--verify", type=size, nargs="?", const=1)
    for flag in _IGNORED.split():
        add(flag, dest="ignored")
    for flag, value in _FIXED.items():
        add(flag, *_SHORT.get(flag, ()), default=value)
    return parser


def _geometry(flags: Namespace) -> dict[str, Any]:
    groups, image, taps = flags.group_count, (flags.in_h, flags.in_w), (flags.fil_h, flags.fil_w)
    stride, dilation = (flags.conv_stride_h, flags.conv_stride_w), (flags.dilation_h, flags.dilation_w)
    channels, padding = [flags.in_channels, flags.out_channels], (flags.pad_h, flags.pad_w)
    x, w, out = (layout(name, getattr(flags, name), groups) for name in ("in_layout", "fil_layout", "out_layout"))
    if flags.pad_mode != "default" and (flags.mode == "trans" or dilation != (1, 1)):
        raise InputError(f"--pad_mode {flags.pad_mode} is not implemented with --mode trans or with dilation")
    if flags.mode == "trans":
        extra = flags.trans_output_pad_h, flags.trans_output_pad_w
        if any(more and more >= step for more, step in zip(extra, stride, strict=True)):
            raise InputError(f"the output padding {extra} is not implemented; it must be less than the stride")
        height, width = (
            (image[axis] - 1) * stride[axis] + (taps[axis] - 1) * dilation[axis] + 1 - 2 * padding[axis] + extra[axis]
            for axis in (0, 1)
        )
        image, channels, x, out = (height, width), channels[::-1], out, x
    return {
        "x_shape": (flags.batchsize, channels[0], *image),
        "w_shape": (channels[1], channels_in_group(channels[0], groups), *taps),
        "padding": padding if flags.pad_mode == "default" else flags.pad_mode,
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "x_layout": x,
        "w_layout": w,
        "out_layout": out,
    }
