"""Loading and compiling, and the module that they give."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from wavetank.api.kernel import Kernel
from wavetank.errors import InputError
from wavetank.runtime.module import LoadedModule, compile_module, is_called, listed, load_module
from wavetank.toolchain.compiler import check_request
from wavetank.toolchain.rocm import rocm_flags

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def load(source: str | os.PathLike[str] | bytes, target: str | None = None) -> "Module":
    """Load a code object, an offload bundle, or a host binary that embeds them. `target` picks among several."""
    return Module(load_module(source, target))


def compile(
    source: str | os.PathLike[str],
    target: str,
    flags: Sequence[str] = (),
    compiler: str | None = None,
    *,
    rocm: str | os.PathLike[str] | None = None,
) -> "Module":
    """Compile a .hip, .cl, .c, .ll or .s file. `compiler` names a ROCm clang or hipcc to use instead of ours.

    `rocm` names a ROCm install whose headers and device libraries are to be used. It is ROCM_PATH by default, and ""
    chooses the bundled headers.
    """
    check_request(source, target, flags)
    return Module(compile_module(source, target, [*flags, *rocm_flags(rocm)], compiler))


class Module:
    """The kernels and device variables of one file, for one target."""

    def __init__(self, loaded: LoadedModule) -> None:
        self._loaded = loaded
        self.kernels: Mapping[str, Kernel] = _Kernels(loaded)

    @property
    def target(self) -> str:
        return self._loaded.target

    def __getitem__(self, name: str) -> Kernel:
        """A kernel by its symbol or, if only one has it, by its name in the C++ source."""
        if not isinstance(name, str):
            raise InputError(f"a kernel's name is a string, not {type(name).__name__}")
        return self.kernels[self._loaded.find(name).name]

    def __contains__(self, name: str) -> bool:
        return name in self.kernels or any(is_called(symbol, name) for symbol in self.kernels)

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernels)

    def variable(self, name: str) -> "NDArray[np.uint8]":
        """The bytes of a device variable, in place: view them as any type, and read or write them between launches."""
        everything = [(code, symbol) for code in self._loaded.code_objects for symbol in code.variables.values()]
        matches = [each for each in everything if each[1].name == name]
        matches = matches or [each for each in everything if is_called(each[1].name, name)]
        if not matches:
            raise InputError(f"there is no device variable called {name!r}")
        if len(symbols := list(dict.fromkeys(symbol.name for _, symbol in matches))) > 1:
            raise InputError(f"several device variables are called {name}; use one of these symbols: {listed(symbols)}")
        code, symbol = matches[0]
        return self._loaded.device.load(code).memory[symbol.address : symbol.address + symbol.size]

    def __repr__(self) -> str:
        return f"<wavetank.Module for {self.target}>"


class _Kernels(Mapping[str, Kernel]):
    def __init__(self, loaded: LoadedModule) -> None:
        self._loaded = loaded
        self._found: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> Kernel:
        return self._found.get(name) or self._found.setdefault(name, Kernel(self._loaded[name]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)
