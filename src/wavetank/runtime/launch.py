"""The parts of the interface that need the engine. It is slow to import, so this module is imported on first use."""

from collections.abc import Iterable, Sequence

from wavetank.asm.disassembly import PADDING, reachable_functions
from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.findings import FindingLog
from wavetank.engine.abi import initial_mode
from wavetank.engine.lowering.handlers import handlers_for
from wavetank.engine.lowering.tracer import Setting
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.translator import Image
from wavetank.errors import InputError, UnsupportedError
from wavetank.isa import Encoding, Instruction
from wavetank.runtime.dispatching import KernelCall, Result, launch_options, run_call
from wavetank.runtime.grid import launch_shape
from wavetank.runtime.kernargs import extra_buffers, pack_arguments
from wavetank.runtime.options import whole_number
from wavetank.runtime.plugins import Plugin
from wavetank.runtime.signature import Parameter
from wavetank.semantics.mode import Mode
from wavetank.target import Feature, Target


def launch(
    image: Image,
    kernel: KernelInfo,
    parameters: Sequence[Parameter] | None,
    arguments: Sequence[object],
    *,
    grid: object,
    block: object,
    cluster: object,
    lds: int,
    threads: int | None,
    max_instructions: int | None,
    numerics: str,
    log: FindingLog | None,
    profile: object,
    plugins: object,
    buffers: Iterable[object],
) -> Result:
    target = image.code_object.target
    if not kernel.code_size:
        raise InputError(f"{kernel.name} has no code for {target.name}")
    packed = pack_arguments(kernel, parameters, arguments, extra_buffers(buffers), whole_number("lds", lds, 0, 1 << 31))
    shape = launch_shape(kernel, target, grid, block, cluster, packed.dynamic_lds)
    options = launch_options(threads, max_instructions, exact_numerics=_wants_exact(numerics, target))
    if not isinstance(plugins, list | tuple) or not all(isinstance(each, Plugin) for each in plugins):
        raise InputError("plugins must be a list or tuple of instances of wavetank.Plugin")
    call = KernelCall(image, kernel, shape, bytes(packed.data))
    return run_call(call, AddressSpace(packed.buffers), options, log, profile, plugins)


def _wants_exact(numerics: object, target: Target) -> bool:
    if numerics not in ("fast", "exact"):
        raise InputError(f'numerics must be "fast" or "exact", not {numerics!r}')
    if numerics == "exact" and not target.has(Feature.PUBLISHED_NUMERICS):
        raise UnsupportedError(f'numerics="exact" is not available on {target.name}: no model of it has been published')
    return numerics == "exact"


def unsupported(code: CodeObject, kernel: KernelInfo) -> list[str]:
    mode = Mode(initial_mode(kernel.descriptor, ecc_off=code.ecc_off))
    handlers = handlers_for(Setting(code.target, kernel.descriptor.wave_size, mode))
    distinct = {each.code: each for function in reachable_functions(code, kernel) for each in function.instructions}
    return sorted(
        {_name(each) for each in distinct.values() if not (each.mnemonic in PADDING or handlers.can_run(each))}
    )


def _name(instruction: Instruction) -> str:
    if instruction.encoding is Encoding.UNKNOWN:
        return f"{int.from_bytes(instruction.code[:4], 'little'):#010x}"
    return f"{instruction.mnemonic} :: {instruction.dual.mnemonic}" if instruction.dual else instruction.mnemonic
