"""What wavetank run says of a launch, whether of a file's kernel or of a dump."""

from collections.abc import Mapping

import typer

from wavetank.api import Run
from wavetank.binary import CodeObject, KernelInfo, plain_name
from wavetank.cli import profile_options
from wavetank.cli.output import FAULT, show, show_json


def report_launch(
    code: CodeObject,
    kernel: KernelInfo,
    run: Run,
    files: Mapping[str, list[str]],
    regressions: list[str],
    *,
    checked: bool,
    as_json: bool,
    withheld: str | None,
) -> None:
    """`files` has those that were "written" and, for a dump, those that "changed". This sets the exit status too.

    `withheld` is why the results were not written, if they were not.
    """
    if as_json:
        document: dict[str, object] = {"kernel": kernel.name, "target": code.target.name}
        document |= {"instructions": run.instructions, "seconds": run.seconds, **files, "withheld": withheld}
        found = run.findings.as_json() if checked else {}
        show_json(document | found | profile_options.profile_json(run.profile, regressions))
    else:
        figures = f"{run.instructions:,} instructions in {run.seconds:.3f} s on the host"
        show(f"{plain_name(kernel.name)} on {code.target.name}: {figures}")
        unkept = [f"changed {name}; -o DIR would keep it" for name in files.get("changed", ())]
        outcome = "\n".join([f"wrote {name}" for name in files["written"]] or unkept) or "no array changed"
        show(f"nothing was written: {withheld}" if withheld else outcome)
        if checked:
            show(f"\n{run.findings}" if run.findings else str(run.findings))
        if run.profile:
            show(f"\n{run.profile}")
    profile_options.fail_on(regressions)
    if run.findings.total or withheld:
        raise typer.Exit(FAULT)
