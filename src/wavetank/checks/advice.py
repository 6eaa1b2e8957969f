"""The language that a kernel was written in, so that a finding's fix can be given in it."""

from enum import Enum
from pathlib import PurePath
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.binary import CodeObject, KernelInfo


class Language(Enum):
    HIP = "HIP"
    TRITON = "Triton"
    ASSEMBLY = "assembly"  # or any other: instructions are what all have in common


_SUFFIXES = dict.fromkeys((".hip", ".cu", ".cuh", ".cpp", ".cc", ".cxx", ".h", ".hpp"), Language.HIP)
_SUFFIXES[".py"] = Language.TRITON
_PROLOGUE = 1024  # bytes of code, which may have no line

_languages: WeakKeyDictionary[CodeObject, dict[str, Language]] = WeakKeyDictionary()


def language_of(code: CodeObject, kernel: KernelInfo) -> Language:
    """Every checked launch asks, and the answer may take a search of the whole file."""
    known = _languages.setdefault(code, {})
    if kernel.name not in known:
        known[kernel.name] = _find_language(code, kernel)
    return known[kernel.name]


def _find_language(code: CodeObject, kernel: KernelInfo) -> Language:
    for address in range(kernel.entry, kernel.entry + min(kernel.code_size, _PROLOGUE), 4):
        if line := code.source_line(address):
            return _SUFFIXES.get(PurePath(line.file).suffix.lower(), Language.ASSEMBLY)
    # clang gives each HIP translation unit an id. Hand-written kernels may have mangled names, but not that.
    return Language.HIP if b"__hip_cuid_" in code.data else Language.ASSEMBLY


class Advice(NamedTuple):
    """One fix, in each language."""

    assembly: str
    hip: str
    triton: str

    def in_language(self, language: Language) -> str:
        return {Language.HIP: self.hip, Language.TRITON: self.triton}.get(language, self.assembly)
