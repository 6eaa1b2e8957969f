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
_SUFFIXES |= {".py": Language.TRITON, ".s": Language.ASSEMBLY, ".asm": Language.ASSEMBLY}
_PROLOGUE = 1024  # bytes of code, which may have no line

_languages: WeakKeyDictionary[CodeObject, dict[str, Language]] = WeakKeyDictionary()
_from_hip: WeakKeyDictionary[CodeObject, bool] = WeakKeyDictionary()


def language_of(code: CodeObject, kernel: KernelInfo) -> Language:
    known = _languages.setdefault(code, {})
    if kernel.name not in known:
        known[kernel.name] = _find_language(code, kernel)
    return known[kernel.name]


def _find_language(code: CodeObject, kernel: KernelInfo) -> Language:
    for address in range(kernel.entry, kernel.entry + min(kernel.code_size, _PROLOGUE), 4):
        if line := code.source_line(address):
            if language := _SUFFIXES.get(PurePath(line.file).suffix.lower()):
                return language
            break
    # clang gives each HIP translation unit an id. Hand-written kernels may have mangled names, but not that.
    if code not in _from_hip:
        _from_hip[code] = b"__hip_cuid_" in code.data
    return Language.HIP if _from_hip[code] else Language.ASSEMBLY


class Advice(NamedTuple):
    """One fix, in each language."""

    assembly: str
    hip: str
    triton: str

    def in_language(self, language: Language) -> str:
        return {Language.HIP: self.hip, Language.TRITON: self.triton}.get(language, self.assembly)


_FOR_INLINE_ASSEMBLY = {
    "missing-wait": "the compiler does not wait for inline assembly, so end the statement that starts the access "
    "with that wait, at a count of 0",
    "hazard": "if either instruction is inline assembly, add that to its statement, since the compiler does not",
}


def instruction_fix(kind: str, fix: str, language: Language) -> str:
    """A fix that adds an instruction, with how to do that in source. Compilers add their own code's."""
    hint = _FOR_INLINE_ASSEMBLY.get(kind)
    return f"{fix}; {hint}" if hint and language is not Language.ASSEMBLY else fix
