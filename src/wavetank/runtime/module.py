"""The kernels of a file, as front ends see them. The engine is imported only once one of them needs it."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from wavetank.binary import CodeObject, KernelInfo, find_code_objects, plain_name
from wavetank.binary.dwarf_types import DwarfTypes
from wavetank.checks.kinds import PROGRAM_KINDS
from wavetank.errors import InputError
from wavetank.runtime.launch_hooks import HOOKS
from wavetank.runtime.named_arguments import NamedArgument
from wavetank.runtime.options import LaunchOptions
from wavetank.runtime.run import Run
from wavetank.runtime.signature import DeclaredTypes, Parameter, lacks_types, typed_parameters
from wavetank.support.forks import fork_safe_lock
from wavetank.target import target_named
from wavetank.target.products import find_product
from wavetank.toolchain.compiler import compile_source
from wavetank.toolchain.source_types import source_types
from wavetank.toolchain.tools import link_object

if TYPE_CHECKING:
    from wavetank.runtime.device import Device
    from wavetank.runtime.launch import KernelCall

_MOST_NAMES_LISTED = 12


def load_module(source: str | os.PathLike[str] | bytes, target: str | None) -> "LoadedModule":
    return LoadedModule(find_code_objects(source, target, link_object), target=target)


def compile_module(
    source: str | os.PathLike[str], target: str, flags: Sequence[str], compiler: str | None
) -> "LoadedModule":
    with source_types(source, target, flags, compiler) as read_types:
        code_objects = find_code_objects(compile_source(source, target, flags, compiler), None)
        kernels = [kernel for code in code_objects for kernel in code.kernels.values()]
        is_needed = any(lacks_types(typed_parameters(kernel) or ()) for kernel in kernels)
        types = read_types() if is_needed else {}
    return LoadedModule(code_objects, types.get if types else None, target)


class LoadedKernel:
    def __init__(self, module: "LoadedModule", code: CodeObject, info: KernelInfo) -> None:
        self._module, self.code, self.info, self.name = module, code, info, info.name

    @cached_property
    def parameters(self) -> list[Parameter] | None:
        """None if the kernel has no metadata."""
        return typed_parameters(self.info, self._module.declared_types(self.code))

    @cached_property
    def unsupported(self) -> list[str]:
        from wavetank.runtime.launch import unsupported

        return unsupported(self.code, self.info)

    def launch(
        self,
        values: Sequence[object],
        options: LaunchOptions,
        before: Iterable[Callable[["KernelCall"], None]] = (),
        observers: Sequence[Any] = (),
        named: Callable[[], Iterable[NamedArgument]] | None = None,
        **geometry: Any,
    ) -> Run:
        """Run on host arrays, in place, once `before` have seen the call. The rest is as for `Device.pack_call`."""
        if options.check and options.check <= set(PROGRAM_KINDS) - {"type-mismatch"} and not observers:
            raise InputError(f"{', '.join(sorted(options.check))} applies only to a HIP program, so nothing is checked")
        call = self.call_for(values, options, **geometry)
        if before or HOOKS:
            call = replace(call, named=list(named() if named else self._named(values)))
        for hook in before:
            hook(call)
        return self.device.launch(replace(call, observers=observers) if observers else call, options)

    @property
    def device(self) -> "Device":
        return self._module.device

    def call_for(self, values: Sequence[object], options: LaunchOptions, **geometry: Any) -> "KernelCall":
        call = self.device.pack_call(self.code, self.info, self.parameters, values, **geometry)
        if any(each.block for each in call.buffers):
            is_tracked = "uninitialized" in options.check
            call = replace(call, buffers=[each.with_shadow(is_tracked=is_tracked) for each in call.buffers])
        return call

    def _named(self, values: Sequence[object]) -> Iterator[NamedArgument]:
        for parameter, value in zip(self.parameters or (), values, strict=False):
            elements = None if hasattr(value, "shape") else parameter.elements
            yield NamedArgument.of(None, min(elements) if elements and len(elements) == 1 else None, value)


class LoadedModule(Mapping[str, LoadedKernel]):
    """Kernels by their symbols. Looking up one unpacks a library only as far as that kernel."""

    def __init__(
        self, code_objects: Sequence[CodeObject], source_types: DeclaredTypes | None = None, target: str | None = None
    ) -> None:
        """If `target` names a product, profiles are of that."""
        self._gpu = target_named(target) if target and find_product(target) else None
        self.code_objects, self._source_types = code_objects, source_types
        self._dwarf_types: dict[CodeObject, DeclaredTypes] = {}
        self._found: dict[str, LoadedKernel] = {}
        self._device: Device | None = None
        self._lock = fork_safe_lock()

    @property
    def target(self) -> str:
        return self.code_objects[0].target.name

    @property
    def device(self) -> "Device":
        if self._device is None:
            from wavetank.runtime.device import Device

            with self._lock:
                self._device = self._device or Device(self._gpu or self.code_objects[0].target)
        return self._device

    def declared_types(self, code: CodeObject) -> DeclaredTypes:
        return self._source_types or self._dwarf_types.setdefault(code, DwarfTypes(code.data).parameters)

    def find(self, name: str) -> LoadedKernel:
        """A kernel by its symbol or, if only one has it, by its name in the C++ source."""
        if name in self:
            return self[name]
        matches = [symbol for symbol in self if is_called(symbol, name)]
        if len(matches) == 1:
            return self[matches[0]]
        if matches:
            raise InputError(f"several kernels are called {name}; use one of these symbols: {listed(matches)}")
        raise InputError(f"there is no kernel called {name!r}; there is {listed(list(self)) or 'none at all'}")

    def __getitem__(self, name: str) -> LoadedKernel:
        if name not in self._found:
            holders = (code for code in self.code_objects if name in code.kernels)
            code = self._holders.get(name) if "_holders" in vars(self) else next(holders, None)
            if code is None:
                raise KeyError(name)
            self._found[name] = LoadedKernel(self, code, code.kernels[name])
        return self._found[name]

    @cached_property
    def _holders(self) -> dict[str, CodeObject]:
        holders: dict[str, CodeObject] = {}
        for code in self.code_objects:
            for name in code.kernels:
                holders.setdefault(name, code)
        return holders

    def __iter__(self) -> Iterator[str]:
        return iter(self._holders)

    def __len__(self) -> int:
        return len(self._holders)


def is_called(symbol: str, name: str) -> bool:
    """The first test spares demangling a library's thousands of symbols."""
    return isinstance(name, str) and name in symbol and plain_name(symbol) == name


def listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
