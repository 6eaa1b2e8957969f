"""Compiles a source into an object for this machine, which holds and registers the code of its kernels."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wavetank.binary.bundle import make_bundle
from wavetank.errors import InputError
from wavetank.hip.command_line import CommandLine, Source
from wavetank.hip.device_link import embedding, packed_bitcode
from wavetank.support import limits
from wavetank.support.byte_range import errors_about, read_file
from wavetank.target import without_stepping
from wavetank.toolchain.build_cache import Output, cached, included_files
from wavetank.toolchain.compiler import compile_device, default_flags, origin_of
from wavetank.toolchain.headers import (
    LANGUAGE_ONLY,
    SLOW_HEADERS,
    WHOLE_PROGRAM,
    header_options,
    host_options,
    implied_runtime_header,
)
from wavetank.toolchain.rocm import BUNDLED_HEADERS, chosen_rocm, naming_packages
from wavetank.toolchain.tools import bundled_tool, link_object, run_tool, work_directory


def unit_flags(source: Source, line: CommandLine) -> list[str]:
    """The unit id tells one file's static names from another's, so the same file built twice must get two."""
    if source.language != "hip":
        return line.flags
    identity = ascii((os.path.abspath(source.path), line.flags, "-c" in line.switches and line.output))
    unit = hashlib.sha256(identity.encode()).hexdigest()[:16]
    flags = [SLOW_HEADERS[".hip"], WHOLE_PROGRAM, f"-cuid={unit}", "--no-offload-new-driver", *line.flags]
    if source in line.plain_sources:
        flags.append(LANGUAGE_ONLY)
    if line.implies_runtime_header:
        flags += implied_runtime_header(read_file(source.path, limits.SOURCE_BYTES), flags)
    return flags


def host_command(source: Source, line: CommandLine, directory: Path) -> list[str]:
    """With no action."""
    flags = unit_flags(source, line)
    rocm, target = chosen_rocm(flags), without_stepping(line.targets[0])
    if source.language == "hip":
        options = [f"--offload-arch={target}", "--cuda-host-only", "-nogpulib"]
        options += header_options(".hip", target, flags, rocm, directory)
    else:
        options = host_options(flags, rocm, is_cxx=source.language.startswith("c++"))
    options += ["-Qunused-arguments", *default_flags(rocm), *flags, "-x", source.language, str(source.path)]
    return [*bundled_tool("clang"), *options]


def is_plain(source: Source, line: CommandLine) -> bool:
    """Whether a file has no use for the bundled hip_runtime.h, and so may have a float3 or a dim3 of its own.

    Any other gets that header first, where the program's macros cannot reach it.
    """
    if source.language != "hip" or "-nogpuinc" in line.flags or chosen_rocm(line.flags):
        return False
    try:
        if re.search(rb"hip/hip_|__global__", read_file(source.path, limits.SOURCE_BYTES)):
            return False
        with work_directory() as directory:
            files = included_files(host_command(source, replace(line, plain_sources={source}), directory))
    except InputError:  # the build will say why
        return False
    return all(Path(each).parent != BUNDLED_HEADERS / "hip" for each in files)


def device_outputs(source: Source, line: CommandLine, stage: Sequence[str] = ()) -> tuple[dict[str, bytes], bytes]:
    """For each target a code object, or what `stage` asks for; and the warnings."""
    results, warnings = {}, b""
    with errors_about(str(source.path)):
        flags = unit_flags(source, line) + ([] if stage else ["-fno-gpu-rdc"])
        for target in line.targets:
            output = compile_device(source.path, target, flags, stage=stage, suffix=".hip")
            results[without_stepping(target)] = output.data if stage else link_object(output.data)
            warnings += output.warnings
    return results, warnings


def compile_unit(source: Source, line: CommandLine) -> Output:
    with work_directory() as directory:
        kernels, options, warnings = directory / "kernels", [], b""
        if source.language == "hip" and "--cuda-host-only" not in line.switches:
            code, warnings = device_outputs(source, line, ["-emit-llvm"] if line.is_relocatable else [])
            if line.is_relocatable:
                (directory / "kernels.h").write_text(embedding(packed_bitcode(code, origin_of(".hip", line.flags))))
                options = ["-include", str(directory / "kernels.h")]
            else:
                kernels.write_bytes(make_bundle(code))
                options = ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(kernels)]
        scan = [*host_command(source, line, directory), *options]

        def build() -> Output:
            said: list[bytes] = []
            with errors_about(str(source.path)), naming_packages(line.flags):
                return Output(run_tool([*scan, "-c"], "compiling", directory / "host.o", warnings=said), said[0])

        host = build() if source.language.startswith("assembler") else cached([*scan, "-c"], scan, build)
        return Output(host.data, warnings + host.warnings)
