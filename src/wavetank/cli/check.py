"""wavetank check"""

from itertools import groupby
from typing import Annotated

import typer

from wavetank.api.kernel import origin
from wavetank.cli import options, workers
from wavetank.cli.output import FAULT, progress_bar, reporting_errors, show, show_json

_LARGE = 1 << 20  # bytes of code that are worth starting processes for


def check(
    file: options.File,
    kernel: options.KernelName = None,
    target: options.TargetName = None,
    checks: Annotated[
        list[str] | None,
        typer.Option("--checks", metavar="KINDS", help="Any of missing-wait, hazard and descriptor; all by default."),
    ] = None,
    suppressions: options.Suppressions = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Add the hazards that only LLVM guards against, and those of XNACK replay.")
    ] = False,
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="List at most this many findings; 0 for all.")] = 100,
    jobs: workers.Jobs = None,
    scheduler: workers.Scheduler = None,
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    as_json: options.Json = False,
) -> None:
    """Find missing waits, hazards and descriptor faults on every path, without running anything."""
    from wavetank.api.static import check_kernel, static_log

    with reporting_errors(as_json):
        log = static_log(checks or True, suppressions, limit or None)
        module = options.open_module(file, target, flags, compiler)
        kernels = [origin(each) for each in options.chosen_kernels(module, kernel)]
        is_large = sum(info.code_size for _, info in kernels) > _LARGE
        with progress_bar("checking", len(kernels)) as advance:
            if scheduler is not None or (jobs > 1 if jobs else is_large):
                from wavetank.cli.check_batches import check_in_batches

                chosen = workers.chosen_workers(jobs, scheduler)
                instructions = check_in_batches(kernels, log, chosen, advance, strict=strict)
            else:
                instructions = 0
                for each in kernels:
                    instructions += check_kernel(*each, log, strict=strict)
                    advance(1)
        findings = log.findings()
        if as_json:
            checked = {"target": module.target, "kernels": len(kernels), "instructions": instructions}
            show_json(checked | findings.as_json())
        else:
            for name, group in groupby(findings, key=lambda finding: finding.kernel):
                show("\n\n".join([f"in {name}:", *map(str, group)]) + "\n")
            checked_text = f"{len(kernels):,} kernel{'s' * (len(kernels) != 1)}, {instructions:,} instructions"
            show(f"{module.target}: {checked_text}, {findings.summary()}")
    if findings.total:
        raise typer.Exit(FAULT)
