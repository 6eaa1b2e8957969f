"""Loading and compiling, and the module that they give."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from wavetank.api.kernel import Kernel, LoadedCode
from wavetank.binary import CodeObject, find_code_objects, plain_name
from wavetank.errors import InputError
from wavetank.runtime.signature import DeclaredTypes, lacks_types, typed_parameters
from wavetank.toolchain.compiler import compile_source
from wavetank.toolchain.source_types import source_types
from wavetank.toolchain.tools import link_object

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_MOST_NAMES_LISTED = 12


def load(source: str | os.PathLike[str] | bytes, target: str | None = None) -> "Module":
    """Load a code object, an offload bundle, or a host binary that embeds them. `target` picks among several."""
    return Module(find_code_objects(source, target, link_object))


def compile(
    source: str | os.PathLike[str], target: str, flags: Sequence[str] = (), compiler: str | None = None
) -> "Module":
    """Compile a .hip, .cl, .c, .ll or .s file. `compiler` names a ROCm clang or hipcc to use instead of ours."""
    with source_types(source, target, flags, compiler) as read_types:
        code_objects = find_code_objects(compile_source(source, target, flags, compiler), None)
        kernels = [kernel for code in code_objects for kernel in code.kernels.values()]
        is_needed = any(lacks_types(typed_parameters(kernel) or ()) for kernel in kernels)
        types = read_types() if is_needed else {}
    return Module(code_objects, types.get if types else None)


class Module:
    """The kernels and device variables of one file, for one target."""

    def __init__(self, code_objects: Sequence[CodeObject], source_types: DeclaredTypes | None = None) -> None:
        self._code_objects, self._source_types = code_objects, source_types
        self._loaded: dict[int, LoadedCode] = {}
        self.kernels: Mapping[str, Kernel] = _Kernels(self)

    @property
    def target(self) -> str:
        return self._code_objects[0].target.name

    def __getitem__(self, name: str) -> Kernel:
        """A kernel by its symbol or, if only one has it, by its name in the C++ source."""
        if not isinstance(name, str):
            raise InputError(f"a kernel's name is a string, not {type(name).__name__}")
        if name in self.kernels:
            return self.kernels[name]
        matches = [symbol for symbol in self.kernels if _is_called(symbol, name)]
        if len(matches) == 1:
            return self.kernels[matches[0]]
        if matches:
            raise InputError(f"several kernels are called {name}; use one of these symbols: {listed(matches)}")
        raise InputError(f"there is no kernel called {name!r}; there is {listed(list(self.kernels)) or 'none at all'}")

    def __contains__(self, name: str) -> bool:
        return name in self.kernels or any(_is_called(symbol, name) for symbol in self.kernels)

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def variable(self, name: str) -> "NDArray[np.uint8]":
        """The bytes of a device variable, in place: view them as any type, and read or write them between launches."""
        everything = [(code, symbol) for code in self._each_code() for symbol in code.code_object.variables.values()]
        matches = [each for each in everything if each[1].name == name]
        matches = matches or [each for each in everything if _is_called(each[1].name, name)]
        if not matches:
            raise InputError(f"there is no device variable called {name!r}")
        if len(symbols := list(dict.fromkeys(symbol.name for _, symbol in matches))) > 1:
            raise InputError(f"several device variables are called {name}; use one of these symbols: {listed(symbols)}")
        code, symbol = matches[0]
        return code.image.memory[symbol.address : symbol.address + symbol.size]

    def _each_code(self) -> Iterator[LoadedCode]:
        for number in range(len(self._code_objects)):
            if number not in self._loaded:
                self._loaded.setdefault(number, LoadedCode(self._code_objects[number], self._source_types))
            yield self._loaded[number]

    def __repr__(self) -> str:
        return f"<wavetank.Module for {self.target}>"


class _Kernels(Mapping[str, Kernel]):
    """Looking up one name unpacks a library only as far as that kernel."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._found: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._found:
            holders = (code for code in self._module._each_code() if name in code.code_object.kernels)
            code = self._holders.get(name) if "_holders" in vars(self) else next(holders, None)
            if code is None:
                raise KeyError(name)
            self._found[name] = Kernel(code, code.code_object.kernels[name])
        return self._found[name]

    @cached_property
    def _holders(self) -> dict[str, LoadedCode]:
        holders: dict[str, LoadedCode] = {}
        for code in self._module._each_code():
            for name in code.code_object.kernels:
                holders.setdefault(name, code)
        return holders

    def __iter__(self) -> Iterator[str]:
        return iter(self._holders)

    def __len__(self) -> int:
        return len(self._holders)


def _is_called(symbol: str, name: str) -> bool:
    """The first test spares demangling a library's thousands of symbols."""
    return isinstance(name, str) and name in symbol and plain_name(symbol) == name


def listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
