"""wavetank check"""

from itertools import groupby
from typing import Annotated

import typer

from wavetank.api.kernel import origin
from wavetank.cli import options
from wavetank.cli.output import FAULT, counting, reporting_errors, show, show_json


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
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    as_json: options.Json = False,
) -> None:
    """Find missing waits, hazards and descriptor faults on every path, without running anything."""
    from wavetank.api.static import check_kernel, static_log

    with reporting_errors(as_json):
        log = static_log(checks or True, suppressions, limit or None)
        module = options.open_module(file, target, flags, compiler)
        kernels = options.chosen_kernels(module, kernel)
        instructions = sum(check_kernel(*origin(each), log, strict=strict) for each in counting(kernels, "checking"))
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
