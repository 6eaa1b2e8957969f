"""wavetank check"""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from wavetank.checks.findings import FindingLog
from wavetank.cli import options, workers
from wavetank.cli.finding_options import Outcome, finding_flags
from wavetank.cli.output import FAULT, counted, progress, progress_bar, show, show_json
from wavetank.errors import InputError
from wavetank.runtime.module import LoadedKernel
from wavetank.target import target_named

_LARGE = 1 << 20  # bytes of code that are worth starting processes for


@finding_flags
def check(
    file: options.File,
    kernel: options.KernelName = None,
    target: options.TargetName = None,
    checks: Annotated[
        list[str] | None,
        typer.Option("--checks", metavar="KINDS", help="Any of missing-wait, hazard and descriptor; all by default."),
    ] = None,
    suppressions: Annotated[str | None, typer.Option(metavar="FILE", help="Rules for findings to leave out.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Add the hazards that only LLVM guards against, and those of XNACK replay.")
    ] = False,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="List at most this many findings; 0 for all.")] = 100,
    jobs: workers.Jobs = None,
    scheduler: workers.Scheduler = None,
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    rocm: options.Rocm = None,
    as_json: options.Json = False,
    *,
    outcome: Outcome,
) -> None:
    """Find missing waits, hazards and descriptor faults on every path, without running anything.

    Assembly with no kernel descriptor is checked as a fragment. Any other file with no kernel is an error.
    """
    from wavetank.api.fragments import check_fragment, may_have_kernels
    from wavetank.checks.static.run import check_kernel, static_log

    log = static_log(checks or True, suppressions, limit or None)
    path, words = Path(file), options.flag_words(flags)
    is_text = path.suffix.lower() in (".s", ".stir")
    if is_text and target is None:
        raise InputError(f"{file} is a source file, so name the GPU to compile it for, as in --target gfx942")
    kernels, named = list[LoadedKernel](), target
    if not is_text or may_have_kernels(path, words):
        module = options.open_module(file, target, options.with_rocm(flags, rocm), compiler)
        kernels, target = options.chosen_kernels(module, kernel), module.target
    if kernels:
        instructions = _check_kernels(kernels, log, jobs, scheduler, partial(check_kernel, strict=strict, target=named))
        if not instructions:
            which = f"{kernel} in {file}" if kernel else f"every kernel in {file}"
            raise InputError(f"{which} is empty for {target}, as one that is meant for another GPU is")
    elif not (is_text and target):
        raise InputError(f"{file} has no kernel for {target}, so nothing was checked{_advice(file)}")
    elif kernel or compiler:
        unused = f"kernel called {kernel!r}" if kernel else "use for --compiler"
        raise InputError(f"{file} has no kernel descriptor and is read as a fragment, which has no {unused}")
    else:
        with progress("checking"):
            instructions = check_fragment(path, target, words, log, strict=strict)
        target = target_named(target).name
    findings = log.findings()
    outcome.findings = findings.every()
    if as_json:
        checked = {"target": target, "kernels": len(kernels), "instructions": instructions}
        show_json(checked | findings.as_json())
    else:
        for name, group in groupby(findings, key=lambda finding: finding.kernel):
            show("\n\n".join([f"in {name}:", *map(str, group)]) + "\n")
        what = counted(len(kernels), "kernel") if kernels else "a fragment"
        show(f"{target}: {what}, {instructions:,} instructions, {findings.summary()}")
    if findings.total:
        raise typer.Exit(FAULT)


def _check_kernels(
    kernels: list[LoadedKernel], log: FindingLog, jobs: int | None, scheduler: str | None, check: Callable[..., int]
) -> int:
    is_large = sum(each.info.code_size for each in kernels) > _LARGE
    with progress_bar("checking", len(kernels)) as advance:
        if scheduler is not None or (jobs > 1 if jobs else is_large):
            from wavetank.cli.check_batches import check_in_batches

            return check_in_batches(kernels, log, workers.chosen_workers(jobs, scheduler), advance, check)
        instructions = 0
        for each in kernels:
            instructions += check(each.code, each.info, log)
            advance(1)
        return instructions


def _advice(file: str) -> str:
    if Path(file).suffix.lower() == ".hip":
        return "; a __global__ template gives code only where it is instantiated or launched"
    return "; functions that no kernel calls are not checked"
