"""Writes the bundled declarations of HIP's host functions, from the entry points: python -m tools.hip_header

An entry point's annotations say how wide each parameter is; hip_prototypes.tsv gives the C types.
"""

import re
import textwrap
from pathlib import Path

from wavetank.hip.entries import all_entries, exports
from wavetank.toolchain.headers import HIP_ERRORS

HEADER = HIP_ERRORS.with_name("host_calls.h")
# The compiler's start-up code calls these, or they are the names that older headers gave a call.
_NOT_FOR_PROGRAMS = re.compile(r"_Z|__hip(Register|Unregister)|hiprtc|.*R0000$|hip(GetDeviceProperties|ChooseDevice)$")
_FOR_A_LAUNCH = re.compile(r"__hip|hip(LaunchKernel|GetError\w+|\w+LastError|(Device|Stream)Synchronize)$")

_START = """\
// HIP's host functions. tools/hip_header.py writes this file from the shim library's entry points.
#pragma once
#include <hip/parts/host_flags.h>
#include <hip/parts/host_handles.h>

// HIP source is first tried with no more than a launch needs, since a kernel compiles faster so.
#if defined(__WT_HOST_CODE) || !defined(__HIP__)
#define __WT_ALL_CALLS
#include <hip/parts/host_device.h>
#include <hip/parts/host_graph.h>
#include <hip/parts/host_launch.h>
#endif

#ifdef __cplusplus
#define __WT_OR(value) = value
extern "C" {
#else
#define __WT_OR(value)
#endif
"""
_END = """\
#endif

#ifdef __cplusplus
}
#endif
"""


def prototypes():
    """Each call's result and parameters."""
    lines = Path(__file__).with_name("hip_prototypes.tsv").read_text().splitlines()[1:]
    rows = ([*line.split("\t"), "", ""] for line in lines)
    return {name: (result or "hipError_t", re.findall("[^, ][^,]*", types)) for name, types, result, *_ in rows}


def implemented():
    refused = {entry.name for entry in all_entries() if entry.handler.__name__ == "refuse"}
    return {name for name in exports().keys() - refused if "hip" in name[:5] and not _NOT_FOR_PROGRAMS.match(name)}


def header():
    known, served = prototypes(), implemented()
    per_thread = {name.removesuffix("_spt") for name in served if name.endswith("_spt")}
    plain = {name for name in served if not name.endswith("_spt")}
    if missing := plain - known.keys():
        raise SystemExit(f"add rows to hip_prototypes.tsv for {', '.join(sorted(missing))}")
    lines = [_START, "// With -fgpu-default-stream=per-thread, the null stream is the calling thread's own."]
    lines += ["#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM"]
    lines += [*(f"#define {name} {name}_spt" for name in sorted(per_thread)), "#endif", ""]
    first = set(filter(_FOR_A_LAUNCH.match, plain))
    lines += [_declaration(name, *known[name]) for name in sorted(first)]
    lines += ["", "#ifdef __WT_ALL_CALLS", *(_declaration(name, *known[name]) for name in sorted(plain - first))]
    lines += [
        "",
        "// These return hipErrorNotSupported. A program that has them on a path which it does not take still builds.",
    ]
    lines += [_declaration(name, *known[name]) for name in sorted(known.keys() & exports().keys() - plain)]
    return "\n".join([*lines, _END])


def _declaration(name, result, parameters):
    words = [re.sub("= (.*)", r"__WT_OR(\1)", each).replace(" ", "\0") for each in parameters or ["void"]]
    text = f"{result}{' ' * (result[-1] != '*')}{name}({', '.join(words)});"
    return textwrap.fill(text, 120, subsequent_indent="    ").replace("\0", " ")


if __name__ == "__main__":
    HEADER.write_text(header())
