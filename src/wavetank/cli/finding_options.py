"""The flags that keep a command's findings in files."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from wavetank.checks.finding_files import FindingFiles
from wavetank.checks.findings import Finding
from wavetank.cli.launch_flags import flag, in_place_of
from wavetank.errors import InputError, KernelFault

_FLAGS = [
    flag("sarif", None, Path | None, "FILE", "Write the findings here as SARIF."),
    flag("save_suppressions", None, Path | None, "FILE", "Add a rule here for each finding."),
]


@dataclass
class Outcome:
    files: FindingFiles | None
    inputs: Sequence[str]
    findings: list[Finding] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def write(self) -> None:
        # A script or a source says more than the interpreter that runs it.
        paths = (Path(each) for each in self.inputs if os.path.isfile(each))
        subject = next((each for each in paths if not each.name.startswith(("python", "ld-linux"))), None)
        if self.files:
            self.files.write(self.findings, self.errors, subject)


def finding_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags in place of its parameter `outcome`, which it fills."""

    @wraps(command)
    def with_flags(sarif: Path | None, save_suppressions: Path | None, **values: Any) -> None:
        inputs = values.get("command") or ([values["file"]] if "file" in values else [])
        outcome = Outcome(None, inputs)
        if sarif or save_suppressions:
            if "launch" in values and not values["launch"].check:
                raise InputError(f"{'--sarif' if sarif else '--save-suppressions'} needs findings; add --check")
            outcome.files = FindingFiles(sarif, save_suppressions, inputs)
        try:  # bad input leaves the files as they were
            command(outcome=outcome, **values)
        except (KernelFault, typer.Exit) as ending:
            outcome.errors += [str(ending)] * isinstance(ending, KernelFault)
            outcome.write()
            raise
        outcome.write()

    return in_place_of("outcome", _FLAGS, with_flags)
