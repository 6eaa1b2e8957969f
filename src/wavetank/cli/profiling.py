"""The options for profiles that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.binary import CodeObject, KernelInfo
from wavetank.cli import options
from wavetank.cli.output import FAULT, complain
from wavetank.errors import InputError
from wavetank.support.files import check_output

if TYPE_CHECKING:
    from wavetank.profile.report import Profile

Profiled = Annotated[bool, typer.Option("--profile", help="Count what runs, and model the time.")]
Parameters = Annotated[
    Path | None,
    typer.Option("--model", metavar="FILE", help="Override some of the parameters that wavetank model lists."),
]
SaveProfile = Annotated[
    list[Path] | None,
    typer.Option(
        "--save-profile", metavar="FILE", help="Save the profile as .json, as .html, or for Perfetto as .trace.json."
    ),
]
Artifacts = Annotated[
    Path | None,
    typer.Option("--artifacts", metavar="DIR", help="Collect what a compiler bug report needs."),
]
Baseline = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="FILE", help="A saved profile, for --fail-on."),
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="KINDS",
        help="Exit with 1 on a regression in spills, occupancy or time (by 5%, or as in time=10%).",
    ),
]


@dataclass
class Request:
    """What a command is asked to do with a profile. Any one of the options asks for a profile."""

    profile: bool
    parameters: Path | None
    save: list[Path] | None = None
    artifacts: Path | None = None
    baseline: Path | None = None
    fail_on: list[str] | None = None

    def prepare(self) -> Any:
        """Refuses bad options before the launch, and returns the value for its `profile=`."""
        if not any(vars(self).values()):
            return False
        from wavetank.api.artifacts import make_folder
        from wavetank.profile.comparison import parse_limits
        from wavetank.profile.parameters import read_overrides
        from wavetank.profile.views.files import kind_of, load

        if bool(self.baseline) != bool(self.fail_on):
            raise InputError("--fail-on and --baseline go together; the baseline is a file from --save-profile")
        self._limits, self._before = parse_limits(self.fail_on or ()), load(self.baseline) if self.baseline else None
        for path in self.save or ():
            check_output(path, kind_of(path))
        overrides = read_overrides(self.parameters) if self.parameters else {}
        if self.artifacts:
            make_folder(self.artifacts)
        return overrides or True

    def deliver(self, profile: "Profile", code: CodeObject, kernel: KernelInfo, stages: dict[str, bytes]) -> list[str]:
        """Writes the files, and returns the regressions."""
        from wavetank.api.artifacts import write_artifacts
        from wavetank.profile.comparison import Side, regressions

        if self.artifacts:
            write_artifacts(self.artifacts, code, kernel, profile.exact.resources, stages, profile)
        for path in self.save or ():
            profile.save(path)
        return regressions(Side.of("", self._before), Side.of("", profile), self._limits) if self._before else []


def compiler_stages(file: str, target: str | None, flags: list[str] | None, compiler: str | None) -> dict[str, bytes]:
    from wavetank.binary.compiler import compiler_stages

    return (
        compiler_stages(file, target, options.flag_words(flags), compiler) if target and options.is_source(file) else {}
    )


def profile_json(profile: "Profile | None", regressions: list[str]) -> dict[str, object]:
    if profile is None:
        return {}
    from wavetank.profile.views.files import as_json

    return {"profile": as_json(profile), "regressions": regressions}


def fail_on(regressions: list[str]) -> None:
    for regression in regressions:
        complain(f"regression in {regression}")
    if regressions:
        raise typer.Exit(FAULT)
