"""The library API. A library is a module, and its kernels are that module's functions."""

from wavetank.hip.entries import modules
from wavetank.hip.entries.modules import any_function
from wavetank.hip.entry_point import UInt, Word, entry
from wavetank.hip.modules import HipFunction, Module
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import require


@entry("hipLibraryLoadData")
def load_data(runtime: Runtime, out: Word, code: Word, options: Word, values: Word, count: UInt) -> None:
    require(code and not count)  # HIP takes no options for a compiler
    modules.load_data(runtime, out, code)


@entry("hipLibraryLoadFromFile")
def load_file(runtime: Runtime, out: Word, path: Word, options: Word, values: Word, count: UInt) -> None:
    require(runtime.path_at(path).exists() and not count)
    modules.load_file(runtime, out, path)


entry("hipLibraryUnload")(modules.unload)
entry("hipLibraryGetKernel")(modules.get_function)
entry("hipLibraryGetKernelCount")(modules.count_functions)


@entry("hipLibraryEnumerateKernels")
def list_kernels(runtime: Runtime, out: Word, capacity: UInt, library: Module) -> None:
    require(out)
    handles = [runtime.handles.add(library.function(name)) for name in list(library.code_object.kernels)[:capacity]]
    runtime.program.put(out, f"{len(handles)}Q", *handles)


@entry("hipKernelGetLibrary")
def get_library(runtime: Runtime, out: Word, kernel: HipFunction) -> None:
    runtime.program.put(out, "Q", runtime.handles.add(kernel.module))


@entry("hipKernelGetName")
def get_name(runtime: Runtime, out: Word, kernel: Word) -> None:
    function = any_function(runtime, kernel)
    function.name_loan = function.name_loan or runtime.loans.holding(function.kernel.name.encode() + b"\0")
    runtime.program.put(out, "Q", function.name_loan.address)
