"""What is changed in Triton, which assumes that a process has only ever one driver. A real GPU is not affected."""

from functools import cache, partial, wraps
from itertools import islice
from typing import Any

from triton import testing
from triton.backends.amd.compiler import HIPBackend
from triton.compiler import compiler
from triton.compiler.compiler import CompiledKernel
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.driver import driver as drivers
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from wavetank.pytorch import ordering
from wavetank.runtime.autotuning import ALL
from wavetank.runtime.module import LoadedModule
from wavetank.triton import versions
from wavetank.triton.launcher import Launcher, current_emulation
from wavetank.triton.tensors import Tensor


@cache
def patch_triton() -> None:
    if versions.UNLOADS_MODULES:
        _unload_only_real_modules()
    _refuse_targets_that_it_lacks()
    _cache_by_file()
    _leave_torch_unimported()
    _tune_for_each_target()
    _benchmark_after_earlier_work()
    if not versions.IS_TESTED:
        _name_the_release_in_failures()


def _name_the_release_in_failures() -> None:
    """Inductor loads and launches its kernels without `run`."""
    entries = (JITFunction, "run"), (Autotuner, "run"), (CompiledKernel, "_init_handles"), (Launcher, "__call__")
    for owner, name in entries:
        setattr(owner, name, versions.naming_an_untested_release()(getattr(owner, name)))


def _unload_only_real_modules() -> None:
    """Triton hands a dying kernel's module to whichever driver is active by then, if any."""
    unload = CompiledKernel.__del__

    def unload_if_real(kernel: Any) -> None:
        if not isinstance(getattr(kernel, "module", None), LoadedModule):
            unload(kernel)

    CompiledKernel.__del__ = unload_if_real


def _refuse_targets_that_it_lacks() -> None:
    """Only as a kernel is compiled, since many programs import Triton and never use it."""
    add_stages = HIPBackend.add_stages

    @wraps(add_stages)
    def add_stages_if_able(*arguments: object, **keywords: object) -> None:
        if emulation := current_emulation():
            versions.require_compiler(emulation.target)
        add_stages(*arguments, **keywords)

    HIPBackend.add_stages = add_stages_if_able


def _cache_by_file() -> None:
    """Triton's cache is keyed by a kernel's text, so findings in a copied or moved file would name the first one."""
    key_of = compiler.get_cache_key

    @wraps(key_of)
    def key_with_file(source: Any, *arguments: object, **keywords: object) -> str:
        is_ours = current_emulation() and isinstance(source, compiler.ASTSource)
        return f"{key_of(source, *arguments, **keywords)}{source.fn.fn.__code__.co_filename if is_ours else ''}"

    compiler.get_cache_key = key_with_file


def _leave_torch_unimported() -> None:
    """Triton imports torch to ask any array's size, which takes a program that uses only NumPy a second or two."""
    if is_within_2gb := getattr(HIPBackend, "is_within_2gb", None):

        def is_small(argument: Any) -> Any:
            return argument.ptr_range() < 1 << 31 if isinstance(argument, Tensor) else is_within_2gb(argument)

        HIPBackend.is_within_2gb = staticmethod(is_small)


def _benchmark_after_earlier_work() -> None:
    """These warm up on a new stream without waiting for the caller's, which a timing can live with."""

    def after_a_wait(benchmark: Any, *arguments: object, **keywords: object) -> object:
        if current_emulation():
            ordering.host_waits_for()
        return benchmark(*arguments, **keywords)

    for name, benchmark in list(vars(testing).items()):
        if name.startswith("do_bench_cudagraph"):
            setattr(testing, name, wraps(benchmark)(partial(after_a_wait, benchmark)))


def _tune_for_each_target() -> None:
    """A config chosen for one target may not even fit another, and the emulator's choices must not reach a real GPU."""
    run = Autotuner.run

    @wraps(run)
    def run_with_own_results(tuner: Any, *arguments: object, **keywords: object) -> object:
        emulation = current_emulation()
        most = (emulation and emulation.chosen_configs()) or ALL
        _switch_results(tuner, f"{emulation.target.name} {most}" if emulation else None)
        if emulation is None:
            return run(tuner, *arguments, **keywords)
        settings: dict[str, object] = {"cache_results": False}
        if most < len(tuner.configs):
            settings["prune_configs"] = partial(_first_that_fit, tuner, most, arguments)
        if tuner._do_bench is None or tuner.use_cuda_graph or tuner.num_warmups or tuner.num_reps:
            settings["do_bench"] = drivers.active.get_benchmarker()
        before = {name: vars(tuner)[name] for name in settings if name in vars(tuner)}
        vars(tuner).update(settings)
        try:
            return run(tuner, *arguments, **keywords)
        finally:
            for name in settings:
                vars(tuner).pop(name, None)
            vars(tuner).update(before)

    Autotuner.run = run_with_own_results


def _first_that_fit(tuner: Any, most: int, arguments: tuple[object, ...], keywords: dict[str, object]) -> list[Any]:
    def fits(config: Any) -> bool:
        given = {**keywords, **config.all_kwargs()}
        if config.pre_hook:  # it may set a tensor descriptor's block, which is part of the kernel's type
            config.pre_hook({**tuner.nargs, **given})
        try:
            tuner.fn.run(*arguments, **given | {"warmup": True})._init_handles()
        except (OutOfResources, CompileTimeAssertionFailure):
            return False
        return True

    configs = type(tuner).prune_configs(tuner, keywords)
    return list(islice(filter(fits, configs), most)) or configs[:1]  # which then says why it does not fit


def _switch_results(tuner: Any, target: str | None) -> None:
    """None stands for a real GPU."""
    previous = vars(tuner).get("wavetank_target")
    if target != previous:
        results = vars(tuner).setdefault("wavetank_results", {})
        results[previous] = tuner.cache
        tuner.cache, tuner.wavetank_target = results.get(target, {}), target
