"""Modules and fat binaries. Each is parsed only when a kernel or variable in it is first wanted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wavetank.binary import Argument, CodeObject, KernelInfo
from wavetank.binary.elf import Elf
from wavetank.binary.loader import code_at, exported_names
from wavetank.binary.symbols import DESCRIPTOR_SUFFIX
from wavetank.errors import Error
from wavetank.hip.client_process import ProgramMemory
from wavetank.hip.handles import Handle
from wavetank.hip.heap import Heap, HeapBlock, MemoryType
from wavetank.hip.loans import Loan
from wavetank.hip.program_code import code_region
from wavetank.hip.properties import target_id
from wavetank.hip.protocol import MOST_REGISTRATIONS
from wavetank.hip.status import HipError, Status, require
from wavetank.runtime.device import Image
from wavetank.runtime.signature import explicit_arguments
from wavetank.support.byte_range import ByteRange
from wavetank.target import Feature

_OPPOSED_SETTINGS = (("xnack+", 0x300, 0x300), ("sramecc-", 0xC00, 0x800))  # with their bits of the ELF flags
_REGISTRATION = np.dtype([("host", "u8"), ("binary", "u8"), ("name", "u8")])


def _opposed_setting(code: bytes) -> str | None:
    flags = Elf(ByteRange.of(code)).flags
    return next((setting for setting, mask, value in _OPPOSED_SETTINGS if flags & mask == value), None)


class Module(Handle):
    def __init__(
        self, source: "ByteRange | Module", heap: Heap, device: int, managed: dict[str, int] | None = None
    ) -> None:
        """`managed` gives the addresses of its managed variables, which its code finds in pointers of those names.

        The source can be another device's module, since a library's code takes long to unpack.
        """
        self._heap, self.device, self._managed = heap, device, managed or {}
        self._block: HeapBlock | None = None
        self.functions: dict[str, HipFunction] = {}
        self._names: set[str]
        if isinstance(source, Module):
            self.code_object, self._names = source.code_object, source._names
            return
        target = heap.devices[device].target
        try:
            code = code_at(source, target_id(target))
            if code is None:
                raise HipError(Status.NoBinaryForGpu, f"the program's code is not built for {target.name}")
            if target.has(Feature.NAMED_MODES) and (setting := _opposed_setting(code)):
                reason = f"the code is built only for {target.name}:{setting}, and the device is {target_id(target)}"
                raise HipError(Status.NoBinaryForGpu, f"{reason}; build it with --offload-arch={target.name}")
            self._code, self._names = code, exported_names(code)
        except Error as error:
            raise HipError(Status.InvalidImage, f"cannot load a module: {error}") from None

    @cached_property
    def code_object(self) -> CodeObject:
        try:
            return CodeObject(self._code)
        except Error as error:
            raise HipError(Status.InvalidImage, f"cannot load a module: {error}") from None

    @cached_property
    def image(self) -> Image:
        size = self.code_object.image_size
        self._block = self._heap.allocate(size, MemoryType.DEVICE, internal_name="a code object", device=self.device)
        try:
            image = self._heap.devices[self.device].load(self.code_object, self._block)
        except Error as error:
            self.unload()
            raise HipError(Status.InvalidImage, f"cannot load a module: {error}") from None
        for name, address in self._managed.items():
            if pointer := self.code_object.variables.get(name):
                image.memory[pointer.address :][:8].view(np.uint64)[0] = address
        return image

    def function(self, name: str, if_absent: Status = Status.NotFound) -> "HipFunction":
        if name not in self.functions:
            require(name + DESCRIPTOR_SUFFIX in self._names and name in self.code_object.kernels, if_absent)
            self.functions[name] = HipFunction(self, self.code_object.kernels[name])
        return self.functions[name]

    def variable(self, name: str, if_absent: Status = Status.NotFound) -> tuple[int, int]:
        """Its address and size."""
        require(name in self._names and name in self.code_object.variables, if_absent)
        symbol = self.code_object.variables[name]
        return self.image.address + symbol.address, symbol.size

    def unload(self) -> None:
        if self._block:
            self._heap.devices[self.device].unload(self.code_object)
            self._heap.free(self._block)


@dataclass(eq=False)
class HipFunction(Handle):
    module: Module
    kernel: KernelInfo
    host: int = 0  # the address that names it, if it is linked into the program
    name_loan: Loan | None = None

    def __post_init__(self) -> None:
        self.device = self.module.device

    @cached_property
    def arguments(self) -> list[Argument] | None:
        return explicit_arguments(self.kernel)

    @cached_property
    def heap_argument(self) -> Argument | None:
        return next((a for a in self.kernel.arguments or () if a.kind == "hidden_heap_v1" and a.size == 8), None)


class SharedCode:
    """What the devices have in common of each fat binary."""

    def __init__(self) -> None:
        self.managed: dict[int, dict[str, HeapBlock]] = {}
        self.first_modules: dict[int, Module] = {}


class FatBinaries:
    """One device's copy of the code that is linked into the program, which names its parts by host addresses."""

    def __init__(self, memory: ProgramMemory, registry: int, heap: Heap, device: int, shared: SharedCode) -> None:
        self._memory, self._registry, self._heap, self._device = memory, registry, heap, device
        self._table = np.empty(0, _REGISTRATION)
        self._modules: dict[int, Module] = {}
        self._functions: dict[int, HipFunction] = {}
        self._managed, self._first_modules = shared.managed, shared.first_modules

    def function(self, host: int) -> HipFunction:
        if host not in self._functions:
            module, name = self._look_up(host, Status.InvalidDeviceFunction)
            self._functions[host] = module.function(name, Status.InvalidDeviceFunction)
            self._functions[host].host = host
        return self._functions[host]

    def variable(self, host: int) -> tuple[int, int]:
        # A managed variable is at the same address for the host and the device.
        block = self._heap.block_at(host)
        if block and block.is_internal and block.kind is MemoryType.MANAGED:
            return block.address, block.size
        module, name = self._look_up(host, Status.InvalidSymbol)
        return module.variable(name, Status.InvalidSymbol)

    def add_managed(self, binary: int, name: str, size: int) -> HeapBlock:
        described = f"the managed variable {name}"
        block = self._heap.allocate(max(size, 1), MemoryType.MANAGED, internal_name=described, device=self._device)
        self._managed.setdefault(binary, {})[name] = block
        return block

    def forget(self, binary: int) -> None:
        """A library is being unloaded, and another may take its addresses."""
        self._table = self._table[:0]
        self._managed.pop(binary, None)
        self._first_modules.pop(binary, None)
        self._unload(binary)

    def reset(self) -> None:
        for binary in list(self._modules):
            self._unload(binary)

    def _unload(self, binary: int) -> None:
        if module := self._modules.pop(binary, None):
            module.unload()
            self._functions = {host: each for host, each in self._functions.items() if each.module is not module}

    def _look_up(self, host: int, if_absent: Status) -> tuple[Module, str]:
        require(host, if_absent)
        if not (self._table["host"] == host).any():
            count = min(self._memory.words(self._registry, 1)[0], MOST_REGISTRATIONS)
            data = self._memory.read_array(self._registry + 8, count * _REGISTRATION.itemsize)
            self._table = data.view(_REGISTRATION)
        found = self._table[self._table["host"] == host]
        require(found.size, if_absent)
        _, binary, name = found[0].item()
        if binary not in self._modules:
            managed = {name: block.address for name, block in self._managed.get(binary, {}).items()}
            target = self._heap.devices[self._device].target.name
            code = self._first_modules.get(binary) or code_region(self._memory, binary, target)
            self._modules[binary] = Module(code, self._heap, self._device, managed)
            self._first_modules.setdefault(binary, self._modules[binary])
        return self._modules[binary], self._memory.text(name)
