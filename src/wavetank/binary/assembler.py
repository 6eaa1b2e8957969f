"""Assembles a user's text, whichever LLVM version and register spelling it was written for."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wavetank.binary.dual_issue import with_shared_sources_encoded
from wavetank.binary.toolchain import run_tool
from wavetank.errors import InputError
from wavetank.target import Feature, target_named

# Directives are blanked rather than removed, so that line numbers stay true.
_TARGET_DIRECTIVE = re.compile(rb'^[ \t]*\.amdgcn_target[ \t]+"[^"\n]*?-(gfx[-\w]+)((?::\w+[+-])*)"', re.MULTILINE)
# A prefetch hint that only newer assemblers can compute.
_PREFETCH_DIRECTIVE = re.compile(rb"^[ \t]*\.amdhsa_inst_pref_size\b.*instprefsize.*", re.MULTILINE)
_WAVE64_DIRECTIVE = re.compile(rb"^[ \t]*\.amdhsa_wavefront_size32[ \t]+0\b", re.MULTILINE)
_HALF_REGISTER = re.compile(rb"\bv\d+\.[lh]\b")
_TOKEN = re.compile(
    rb"""'\\?.'|"(?:[^"\\]|\\.)*+"|/\*.*?\*/|(?:;|//|^[ \t]*#)[^\n]*"""
    rb"""|(?P<unclosed>"|/\*)|(?<![\w.$])(?P<huge>\d\w{256})""",
    re.DOTALL | re.MULTILINE,
)
_TRUE16_ON = ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]
_TRUE16_OFF = ["-Xclangas", "-target-feature", "-Xclangas", "-real-true16"]


def assemble(text: bytes, copy: Path, clang: Sequence[str], target: str, flags: Sequence[str]) -> bytes:
    """Write `text` to `copy` and assemble that into a relocatable object."""
    _check_tokens(text, copy.name)
    text += b"\n" * 4  # so that no quoted character runs into the end
    processor, _, settings = target.partition(":")
    if declared := _TARGET_DIRECTIVE.search(text):
        if declared[1].decode() != processor:
            raise InputError(f"its .amdgcn_target directive names {declared[1].decode()}, not {processor}")
        target = target if settings else processor + declared[2].decode()
    command = [*clang, "--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-g", "-c"]
    # So that the same text gives the same bytes, with no trace of where it was assembled.
    command += [f"-fdebug-prefix-map={copy.parent}=.", "-fdebug-compilation-dir=."]

    def assemble_part(part: bytes) -> bytes:
        copy.write_bytes(part)
        return run_tool([*command, str(copy)], "assembling", copy.with_suffix(".o"))

    if target_named(target).has(Feature.SHARED_DUAL_SOURCES):
        with suppress(InputError):  # the same fault is then reported at its own line
            text = with_shared_sources_encoded(text, assemble_part)
    copy.write_bytes(_PREFETCH_DIRECTIVE.sub(b"", _TARGET_DIRECTIVE.sub(b"", text)))

    if _WAVE64_DIRECTIVE.search(text):
        command.append("-mwavefrontsize64")

    def attempt(spelling: list[str]) -> bytes:
        return run_tool([*command, *spelling, *flags, str(copy)], "assembling", copy.with_suffix(".o"))

    if not target_named(target).has(Feature.TRUE16):
        return attempt([])
    # LLVM takes either v0.l or v0 for a 16-bit operand, never both. Comments and macros can mislead the guess.
    likely, other = (_TRUE16_ON, _TRUE16_OFF) if _HALF_REGISTER.search(text) else (_TRUE16_OFF, _TRUE16_ON)
    try:
        return attempt(likely)
    except InputError as first:
        try:
            return attempt(other)
        except InputError as second:
            raise min(first, second, key=lambda error: str(error).count("\n")) from None


def _check_tokens(text: bytes, name: str) -> None:
    """LLVM can loop for ever on a string or comment that runs into the end, and takes minutes over a huge number."""
    suspect = None  # a missing quote makes every later string start where it should end
    for match in _TOKEN.finditer(text):
        if match.lastgroup:
            problem = "this number has over 256 digits" if match["huge"] else "this is never closed"
            start = (match if match["huge"] else suspect or match).start()
            line, column = text.count(b"\n", 0, start) + 1, start - text.rfind(b"\n", 0, start)
            shown = text[start - column + 1 :].partition(b"\n")[0].decode(errors="replace")
            raise InputError(f"{name}:{line}:{column}: error: {problem}\n{shown}")
        if match[0].startswith(b'"') and b"\n" in match[0]:
            suspect = suspect or match
