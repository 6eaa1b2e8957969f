"""LLVM's disassembler, one instruction at a time.

This calls the library behind llvm-mc-22, because each probe depends on the answer to the one before.
"""

import ctypes
import ctypes.util
from functools import cache

from wavetank.target import Feature, Target


@cache
def library_name() -> str | None:
    return ctypes.util.find_library("LLVM-22")


def llvm_features(target: Target, wave_size: int) -> str:
    return f"+wavefrontsize{wave_size}" + (",+real-true16" if target.has(Feature.TRUE16) else "")


@cache
def _library() -> ctypes.CDLL:
    if library_name() is None:
        raise SystemExit("LLVM 22's shared library is needed")
    library = ctypes.CDLL(library_name())
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        library[f"LLVMInitializeAMDGPU{part}"]()
    pointer, text, size = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
    library.LLVMCreateDisasmCPUFeatures.argtypes = [text, text, text, pointer, ctypes.c_int, pointer, pointer]
    library.LLVMCreateDisasmCPUFeatures.restype = pointer
    library.LLVMDisasmInstruction.argtypes = [pointer, text, ctypes.c_uint64, ctypes.c_uint64, text, size]
    library.LLVMDisasmInstruction.restype = size
    return library


class Disassembler:
    def __init__(self, target: Target, wave_size: int) -> None:
        features = llvm_features(target, wave_size).encode()
        create = _library().LLVMCreateDisasmCPUFeatures
        self._context = create(b"amdgcn-amd-amdhsa", target.name.encode(), features, None, 0, None, None)
        self._buffer = ctypes.create_string_buffer(1024)

    def disassemble(self, code: bytes) -> tuple[str, int]:
        """The first instruction's text and size. The text is empty if LLVM refuses it or marks an operand invalid."""
        size = _library().LLVMDisasmInstruction(self._context, code, len(code), 0, self._buffer, len(self._buffer))
        text = self._buffer.value.decode().partition(";")[0].strip() if size else ""
        return ("" if "/*" in text else text), size
