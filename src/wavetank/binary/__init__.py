"""Code objects, the files that carry them, and the compiler that makes them."""

from wavetank.binary.code_object import CodeObject, KernelInfo
from wavetank.binary.demangle import plain_name
from wavetank.binary.descriptor import Descriptor
from wavetank.binary.dwarf_lines import SourceLine
from wavetank.binary.image import Segment
from wavetank.binary.loader import find_code_objects, list_targets
from wavetank.binary.metadata import Argument
from wavetank.binary.symbols import Symbol
from wavetank.toolchain.compiler import SOURCE_SUFFIXES, compile_source

__all__ = [
    "SOURCE_SUFFIXES",
    "Argument",
    "CodeObject",
    "Descriptor",
    "KernelInfo",
    "Segment",
    "SourceLine",
    "Symbol",
    "compile_source",
    "find_code_objects",
    "list_targets",
    "plain_name",
]
