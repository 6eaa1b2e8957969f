"""Runs clang and lld, both of which are inside the ziglang wheel's one program."""

import importlib.util
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from wavetank.binary.elf import Elf
from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange, read_file
from wavetank.support.ulimits import explained, limits_behind

_MAX_DIAGNOSTIC_LINES = 60
_OUT_OF_MEMORY = re.compile(rb"^LLVM ERROR: out of memory|std::bad_alloc$", re.MULTILINE)
_IR_HEADING = b"*** IR Dump "
# A module ends with its metadata.
_PRINTED_IR = re.compile(rb"^\*\*\* IR Dump (?:(?!!\d).*\n)*+(?:!.*\n)*+", re.MULTILINE)


def wheel_directory() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise UnsupportedError("compiling and linking need the ziglang package: pip install ziglang")
    return Path(spec.origin).parent


def bundled_tool(name: str) -> list[str]:
    return [str(wheel_directory() / ("zig.exe" if os.name == "nt" else "zig")), name]


@contextmanager
def work_directory() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="wavetank-") as directory:
            yield Path(directory)
    except OSError as error:
        raise InputError(f"cannot use a temporary directory: {error}{limits_behind(error.errno)}") from None


def run_tool(
    command: Sequence[str],
    job: str,
    output: Path,
    environment: Mapping[str, str] | None = None,
    memory: int = 0,
    printed: list[bytes] | None = None,
    warnings: list[bytes] | None = None,
) -> bytes:
    """Run a tool that writes `output`, and return that file. `job` is a word such as "compiling", for errors.

    The IR that the tool was asked to print is added to `printed`, and whatever else it said to `warnings`.
    """
    nothing, command = subprocess.DEVNULL, [*command, *([] if str(output) in command else ["-o", str(output)])]
    try:
        tool = subprocess.Popen(command, env=environment, stdin=nothing, stdout=nothing, stderr=subprocess.PIPE)
    except (OSError, ValueError) as error:
        reason = explained(error) if isinstance(error, OSError) else error
        raise InputError(f"cannot run {command[0]}: {reason}") from None
    with tool:
        try:
            if memory:
                _limit_memory(tool, memory)
            diagnostics = _diagnostics(tool, job)
        finally:
            tool.kill()
    if printed is not None:
        printed += _PRINTED_IR.findall(diagnostics)
        diagnostics = _PRINTED_IR.sub(b"", diagnostics)
    if memory and tool.returncode and _OUT_OF_MEMORY.search(diagnostics):
        raise InputError(f"{job} ran out of memory, of which it may use {memory >> 20:,} MiB; look for a huge count")
    if tool.returncode or not output.exists():
        lines = diagnostics.decode(errors="replace").replace(f"{output.parent}{os.sep}", "").splitlines()
        if len(lines) > _MAX_DIAGNOSTIC_LINES:
            lines[_MAX_DIAGNOSTIC_LINES:] = [f"... and {len(lines) - _MAX_DIAGNOSTIC_LINES} more lines"]
        if len(diagnostics) > limits.DIAGNOSTIC_BYTES:
            lines.append(f"it was stopped after {limits.DIAGNOSTIC_BYTES >> 20} MiB of diagnostics")
        elif tool.returncode <= 0 or not lines:
            lines.append(f"{Path(command[0]).name} exited with status {tool.returncode} and wrote no code")
        raise InputError("\n".join([f"{job} failed{limits_behind()}:", *lines]))
    if warnings is not None:
        warnings.append(diagnostics)
    return read_file(output, limits.CODE_OBJECT_BYTES)


def _limit_memory(tool: subprocess.Popen[bytes], size: int) -> None:
    """One line, such as `.fill 1 << 40`, can ask for more than the host has."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError):  # it has ended already, or has a lower limit
            resource.prlimit(tool.pid, resource.RLIMIT_CORE, (0, 0))
            resource.prlimit(tool.pid, resource.RLIMIT_AS, (size, size))


def _diagnostics(tool: subprocess.Popen[bytes], job: str) -> bytes:
    """Wait for the tool, unless it says too much: a macro that calls itself gets millions of errors."""
    for _ in range(limits.TOOL_SECONDS):
        try:
            return tool.communicate(timeout=1)[1]
        except subprocess.TimeoutExpired as running:
            said = running.stderr or b""
            if len(said) > (limits.CODE_OBJECT_BYTES if _IR_HEADING in said else limits.DIAGNOSTIC_BYTES):
                return said
    raise InputError(f"{job} took more than {limits.TOOL_SECONDS} seconds")


def link_object(data: bytes) -> bytes:
    """Turn a relocatable object into a code object."""
    # The linker would write out whatever sizes and alignments a damaged object asks for.
    sections = Elf(ByteRange.of(data)).sections
    limits.check_size("the linked image", sum(s.size + s.alignment for s in sections), limits.IMAGE_BYTES)
    with work_directory() as directory:
        (directory / "kernel.o").write_bytes(data)
        # Nothing can override a symbol at load time, so references may bind within the object.
        options = ["-shared", "-Bsymbolic", "--no-undefined", "--threads=1"]
        command = [*bundled_tool("ld.lld"), *options, str(directory / "kernel.o")]
        return run_tool(command, "linking", directory / "kernel.hsaco")
