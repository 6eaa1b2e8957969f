"""Compiles a source file into a code object."""

import codecs
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wavetank.binary import elf
from wavetank.binary.elf import Elf
from wavetank.binary.lds_arrays import with_lds_arrays
from wavetank.errors import InputError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, errors_about, read_file
from wavetank.target import Feature, target_named, without_stepping
from wavetank.toolchain.assembler import assemble
from wavetank.toolchain.entry_workaround import assembled, with_entry_sequences
from wavetank.toolchain.headers import SLOW_HEADERS, header_options, hip_options, host_options
from wavetank.toolchain.lds_layout import PRINT_OPTIONS, lds_arrays, may_declare_lds
from wavetank.toolchain.tools import bundled_tool, link_object, run_tool, work_directory

SOURCE_SUFFIXES = (".hip", ".cl", ".c", ".ll", ".s")

_DEFAULTS = ["-O2", "-gline-tables-only", "-fmacro-backtrace-limit=2"]
# The bundled clang picks the wrong half of an inline constant in these instructions, which makes it zero.
_WITHOUT_PACKED_BF16 = ["-Xclang", "-target-feature", "-Xclang", "-bf16-pk-insts"]


def compile_source(
    path: str | os.PathLike[str], target: str, flags: Sequence[str] = (), compiler: str | None = None
) -> bytes:
    """Return a linked code object. `compiler` names a ROCm clang or hipcc to use, with its own headers."""
    check_request(path, target, flags)
    with errors_about(os.fspath(path)):
        # An absolute path cannot be mistaken for an option.
        data, _ = _compile_with_few_headers(Path(path).absolute(), target, flags, compiler)
        return link_object(data) if Elf(ByteRange.of(data)).type == elf.ET_REL else data


def check_request(path: object, target: str, flags: object) -> None:
    target_named(target)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"source is compiled from a path, not from {type(path).__name__}")
    if isinstance(flags, str) or not isinstance(flags, Sequence) or not all(isinstance(flag, str) for flag in flags):
        raise InputError(f"flags must be a list of strings, such as ['-O0', '-DN=4'], not {flags!r}")


def compile_both_sides(path: Path, target: str, flags: Sequence[str]) -> bytes:
    """Return an object for this machine, which registers its kernels' code. The file is HIP, whatever its name."""
    flags = [SLOW_HEADERS[".hip"], "-D__WT_WHOLE_PROGRAM", *flags]
    with errors_about(os.fspath(path)), work_directory() as directory:
        code = directory / "kernels.hsaco"
        code.write_bytes(link_object(_compile_once(path.absolute(), target, flags, None, suffix=".hip")))
        options = ["-x", "hip", f"--offload-arch={target}", "--cuda-host-only", "-c", "-nogpulib", "-Qunused-arguments"]
        options += [*host_options(), *hip_options(target, flags, directory), *_DEFAULTS, *flags]
        options += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(code), str(path.absolute())]
        return run_tool([*bundled_tool("clang"), *options], "compiling", directory / "host.o")


def front_end_ir(path: Path, target: str, flags: Sequence[str], compiler: str | None) -> bytes:
    """Unoptimised LLVM IR with every type in its debug information."""
    flags = [*flags, "-g", "-fstandalone-debug", "-Xclang", "-disable-llvm-passes"]
    with errors_about(os.fspath(path)):
        return _compile_with_few_headers(path.absolute(), target, flags, compiler, ["-S", "-emit-llvm"])[0]


def compiler_stages(path: str, target: str, flags: Sequence[str], compiler: str | None) -> dict[str, bytes]:
    """The preprocessed source, the LLVM IR and the assembly, by file name: those that come after the source itself."""
    source = Path(path).absolute()
    suffix = source.suffix.lower()
    stages = {f"preprocessed{suffix}": ["-E"], "kernel.ll": ["-S", "-emit-llvm"], "kernel.s": ["-S"]}
    wanted = list(stages)[{".ll": 2, ".s": 3}.get(suffix, 0) :]
    with errors_about(path):
        texts = {f"source{suffix}": read_file(source, limits.SOURCE_BYTES)} | dict.fromkeys(wanted, b"")
        for name in reversed(wanted):  # preprocessing cannot tell which headers are needed
            texts[name], flags = _compile_with_few_headers(source, target, flags, compiler, stages[name])
        for part in (os.fsencode(each) for each in source.parts if "kernel.s" in texts):
            # Clang's comments give the file's name as it is, where a line break would end them.
            texts["kernel.s"] = texts["kernel.s"].replace(part, part.replace(b"\n", b"\\n").replace(b"\r", b"\\r"))
    return texts


def _compile_with_few_headers(
    source: Path, target: str, flags: Sequence[str], compiler: str | None, stage: Sequence[str] = ()
) -> tuple[bytes, Sequence[str]]:
    """The slow headers are for a source that fails without them. Also returns the flags that it took."""
    slow = SLOW_HEADERS.get(source.suffix.lower())
    if slow and slow not in flags and compiler is None:
        with suppress(InputError):
            return _compile_once(source, target, [*flags, "-Wfatal-errors"], compiler, stage), flags
        flags = [slow, *flags]
    return _compile_once(source, target, flags, compiler, stage), flags


def _compile_once(
    source: Path, target: str, flags: Sequence[str], compiler: str | None, stage: Sequence[str] = (), suffix: str = ""
) -> bytes:
    printed: list[bytes] = []
    output = _run_clang(source, target, flags, compiler, stage, suffix, None if stage or compiler else printed)
    return with_lds_arrays(output, lds_arrays(printed)) if output.startswith(elf.MAGIC) else output


def _run_clang(
    source: Path,
    target: str,
    flags: Sequence[str],
    compiler: str | None,
    stage: Sequence[str],
    suffix: str,
    printed: list[bytes] | None,
) -> bytes:
    suffix, target = suffix or source.suffix.lower(), without_stepping(target)
    if suffix not in SOURCE_SUFFIXES:
        raise InputError(f"cannot tell its language; the name must end in one of {', '.join(SOURCE_SUFFIXES)}")
    text = read_file(source, limits.SOURCE_BYTES).removeprefix(codecs.BOM_UTF8)
    clang = bundled_tool("clang") if compiler is None else [os.fspath(compiler)]
    with work_directory() as directory:
        # The assembler and the IR parser reject a byte order mark, so they read a copy without it.
        copy = directory / source.name
        if suffix == ".s":
            return assemble(text, copy, clang, target, [f"-I{source.parent}", *flags])
        lacks_entry = compiler is None and target_named(target).has(Feature.ENTRY_SEQUENCE)
        if lacks_entry and not stage:
            assembly = _run_clang(source, target, flags, None, ["-S", "-fno-verbose-asm"], suffix, printed)
            return assembled(assembly, target, directory)
        if suffix == ".ll":
            copy.write_bytes(text)
            source = copy
        options = _language_options(suffix, target)
        if compiler is None:
            options += [*_bundled_clang_options(suffix, stage), *header_options(suffix, target, flags, directory)]
            if target_named(target).has(Feature.F32_CONSTANTS_FOR_BF16):
                options += _WITHOUT_PACKED_BF16
        options += [*stage, "-Qunused-arguments"] if stage else []
        options += PRINT_OPTIONS if printed is not None and may_declare_lds(text) else ()
        command = [*clang, *options, *_DEFAULTS, *flags, str(source)]
        output = run_tool(command, "compiling", directory / "kernel.o", printed=printed)
        return with_entry_sequences(output) if lacks_entry and "-S" in stage and "-emit-llvm" not in stage else output


def _language_options(suffix: str, target: str) -> list[str]:
    if suffix == ".hip":
        return ["-x", "hip", f"--offload-arch={target}", "--cuda-device-only", "--no-gpu-bundle-output", "-c"]
    language = {
        ".cl": ["-x", "cl", "-cl-std=CL2.0", "-cl-kernel-arg-info"],
        ".c": ["-x", "c", "-nogpulib"],
        ".ll": ["-x", "ir", "-Wno-override-module", "-Qunused-arguments"],
    }
    return ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-c", *language[suffix]]


def _bundled_clang_options(suffix: str, stage: Sequence[str]) -> list[str]:
    if suffix != ".hip":
        return ["-nogpulib"]
    # Without -S the driver would look for a separate linker. A fixed unit id keeps the output repeatable.
    action = [] if stage else ["-S", "-Xclang", "-emit-obj"]
    return ["-nogpulib", *action, "-Qunused-arguments", "-cuid=wavetank", "-fhip-kernel-arg-name"]
