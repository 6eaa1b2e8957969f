"""Modules, device symbols, and what a kernel needs."""

from bisect import bisect_left

from wavetank.errors import InputError
from wavetank.hip.entry_point import Int, Word, entry
from wavetank.hip.handles import Handle
from wavetank.hip.kernel_launch import resident_groups
from wavetank.hip.modules import HipFunction, Module
from wavetank.hip.program_code import code_region
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import HipError, Status, require
from wavetank.support import limits
from wavetank.support.byte_range import open_range

_MOST_DYNAMIC_LDS, _CARVEOUT = 8, 9


@entry("register_managed")
def register_managed(runtime: Runtime, binary: Word, pointer: Word, initial: Word, name: Word, size: Word) -> None:
    block = runtime.device.binaries.add_managed(binary, runtime.program.text(name), size)
    block.pages[:size] = runtime.program.read_array(initial, size)
    runtime.program.put(pointer, "Q", block.address)


@entry("unregister_binary")
def unregister_binary(runtime: Runtime, binary: Word) -> None:
    runtime.streams.wait(runtime.streams.everything())
    for device in runtime.devices:
        device.binaries.forget(binary)


@entry("end_program")
def end_program(runtime: Runtime) -> None:
    runtime.streams.wait(runtime.streams.everything())
    if runtime.checks:
        runtime.checks.note_end()


@entry("hand_over")
def hand_over(runtime: Runtime) -> None:
    """To a runtime in the program's own process, which has just imported torch. Nothing can be taken along."""
    heap = runtime.heap
    is_in_use = heap.blocks() or heap.reservations or runtime.handles.all_of(Handle) or runtime.registered.allocations()
    runtime.is_apart_from_torch = bool(is_in_use)
    require(not is_in_use)


@entry("hipModuleLoad")
def load_file(runtime: Runtime, out: Word, path: Word) -> None:
    try:
        with open_range(runtime.path_at(path), limits.FILE_BYTES) as region:
            module = Module(region, runtime.heap, runtime.thread.device)
    except InputError:
        raise HipError(Status.FileNotFound) from None
    runtime.program.put(out, "Q", runtime.handles.add(module))


@entry("hipModuleLoadData", "hipModuleLoadDataEx", "hipModuleLoadFatBinary")
def load_data(runtime: Runtime, out: Word, address: Word) -> None:
    module = Module(code_region(runtime.program, address, runtime.target.name), runtime.heap, runtime.thread.device)
    runtime.program.put(out, "Q", runtime.handles.add(module))


@entry("hipModuleUnload")
def unload(runtime: Runtime, module: Module) -> None:
    runtime.handles.remove(module, *module.functions.values())
    runtime.streams.wait(runtime.streams.everything(module.device))
    module.unload()


@entry("hipModuleGetFunction")
def get_function(runtime: Runtime, out: Word, module: Module, name: Word) -> None:
    runtime.program.put(out, "Q", runtime.handles.add(module.function(runtime.program.text(name))))


@entry("hipModuleGetFunctionCount")
def count_functions(runtime: Runtime, out: Word, module: Module) -> None:
    runtime.program.put(out, "I", len(module.code_object.kernels))


@entry("hipGetFuncBySymbol")
def get_linked_function(runtime: Runtime, out: Word, symbol: Word) -> None:
    runtime.program.put(out, "Q", runtime.handles.add(runtime.device.binaries.function(symbol)))


@entry("hipModuleGetGlobal")
def get_global(runtime: Runtime, address_out: Word, size_out: Word, module: Module, name: Word) -> None:
    address, size = module.variable(runtime.program.text(name))
    runtime.program.put_if_wanted(address_out, "Q", address)
    runtime.program.put_if_wanted(size_out, "Q", size)


@entry("hipGetSymbolAddress", part=0)
@entry("hipGetSymbolSize", part=1)
def get_symbol(runtime: Runtime, out: Word, symbol: Word, part: Int) -> None:
    runtime.program.put(out, "Q", runtime.device.binaries.variable(symbol)[part])


def any_function(runtime: Runtime, pointer: int, device: int | None = None) -> HipFunction:
    """From its handle or, for one that is linked into the program, its host address."""
    found = runtime.handles.get(pointer)
    if isinstance(found, HipFunction):
        return found
    return (runtime.device if device is None else runtime.devices[device]).binaries.function(pointer)


def _attributes(runtime: Runtime, function: HipFunction) -> list[int]:
    """In the order of hipFunction_attribute."""
    kernel, (major, minor) = function.kernel, runtime.target.version
    version = 10 * major + minor
    lds, scratch = kernel.descriptor.lds_size, kernel.descriptor.scratch_size
    spare_lds = runtime.target.lds_per_workgroup - lds
    return [kernel.max_workgroup_size, lds, 0, scratch, kernel.vgpr_count, version, version, 0, spare_lds, 0]


@entry("hipFuncGetAttribute")
def get_attribute(runtime: Runtime, out: Word, attribute: Int, function: HipFunction) -> None:
    values = _attributes(runtime, function)
    require(0 <= attribute < len(values))
    runtime.program.put(out, "i", values[attribute])


@entry("hipFuncGetAttributes")
def get_attributes(runtime: Runtime, out: Word, function: Word) -> None:
    values = _attributes(runtime, any_function(runtime, function))
    runtime.program.put(out, "2i2Q5iQ", *(values[each] for each in (6, 7, 2, 3, 8, 0, 4, 9, 5, 1)))


@entry("hipFuncSetAttribute")
@entry("hipFuncSetCacheConfig", "hipFuncSetSharedMemConfig", attribute=_CARVEOUT)
def set_attribute(runtime: Runtime, function: Word, attribute: Int, value: Int) -> None:
    """LDS is apart from the caches, and a kernel may always use all of it, so these are only checked."""
    spare_lds = _attributes(runtime, any_function(runtime, function))[_MOST_DYNAMIC_LDS]
    require(value in {_MOST_DYNAMIC_LDS: range(spare_lds + 1), _CARVEOUT: range(-1, 101)}.get(attribute, ()))


@entry("hipOccupancyMaxActiveBlocksPerMultiprocessor", "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
@entry("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor")
@entry("hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def count_resident(runtime: Runtime, out: Word, function: Word, block: Int, lds: Word) -> None:
    require(block > 0)
    runtime.program.put(out, "i", resident_groups(runtime.target, any_function(runtime, function).kernel, block, lds))


@entry("hipOccupancyAvailableDynamicSMemPerBlock")
def find_spare_lds(runtime: Runtime, out: Word, function: Word, groups: Int, block: Int) -> None:
    """The most that still lets so many workgroups, or as many as can, be resident."""
    require(groups > 0 and block > 0)
    kernel, target = any_function(runtime, function).kernel, runtime.target
    groups = min(groups, resident_groups(target, kernel, block, 0))
    require(groups)
    sizes = range(target.lds_per_workgroup + 2)
    too_much = bisect_left(sizes, True, key=lambda lds: resident_groups(target, kernel, block, lds) < groups)
    runtime.program.put(out, "Q", too_much - 1)


@entry("hipOccupancyMaxPotentialBlockSize")
@entry("hipModuleOccupancyMaxPotentialBlockSize", "hipModuleOccupancyMaxPotentialBlockSizeWithFlags")
def suggest_block(runtime: Runtime, grid_out: Word, block_out: Word, function: Word, lds: Word, limit: Int) -> None:
    kernel = any_function(runtime, function).kernel
    largest = min(limit, kernel.max_workgroup_size) if limit > 0 else kernel.max_workgroup_size
    sizes = [*range(kernel.descriptor.wave_size, largest, kernel.descriptor.wave_size), largest]
    groups = {size: resident_groups(runtime.target, kernel, size, lds) for size in sizes}
    best = max(sizes, key=lambda size: (size * groups[size], size))
    runtime.program.put(grid_out, "i", groups[best] * runtime.target.product.compute_units)
    runtime.program.put(block_out, "i", best)
