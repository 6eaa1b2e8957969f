"""The options for profiles that commands share, and the commands `show` and `parameters`."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.binary import CodeObject, KernelInfo
from wavetank.cli import options
from wavetank.cli.output import FAULT, complain, reporting_errors, show, show_json
from wavetank.errors import InputError

if TYPE_CHECKING:
    from wavetank.profile.report import Profile

_PANEL = "Profiling"
Profiled = Annotated[
    bool, typer.Option("--profile", help="Count what runs, and model the time.", rich_help_panel=_PANEL)
]
Parameters = Annotated[
    Path | None,
    typer.Option(
        "--parameters", metavar="FILE", help="Override some of the model's parameters.", rich_help_panel=_PANEL
    ),
]
SaveProfile = Annotated[
    list[Path] | None,
    typer.Option(
        "--save-profile",
        metavar="FILE",
        help="Save it as .json, as .html, or for Perfetto as .trace.json.",
        rich_help_panel=_PANEL,
    ),
]
Artifacts = Annotated[
    Path | None,
    typer.Option(
        "--artifacts", metavar="DIR", help="Collect what a compiler bug report needs.", rich_help_panel=_PANEL
    ),
]
Baseline = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="FILE", help="A saved profile, for --fail-on.", rich_help_panel=_PANEL),
]
FailOn = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="KINDS",
        help="Exit with 1 on a regression in spills, occupancy or time (by 5%, or as in time=10%).",
        rich_help_panel=_PANEL,
    ),
]


@dataclass
class Request:
    """What `wavetank run` is asked to do with a profile. Any one of the options asks for a profile."""

    profile: bool
    parameters: Path | None
    save: list[Path] | None
    artifacts: Path | None
    baseline: Path | None
    fail_on: list[str] | None

    def prepare(self) -> Any:
        """Refuses bad options before the launch, and returns the value for its `profile=`."""
        if not any(vars(self).values()):
            return False
        from wavetank.api.artifacts import make_folder
        from wavetank.profile.comparison import parse_limits
        from wavetank.profile.parameters import read_overrides
        from wavetank.profile.views.files import check_name, load

        if bool(self.baseline) != bool(self.fail_on):
            raise InputError("--fail-on and --baseline go together; the baseline is a file from --save-profile")
        self._limits, self._before = parse_limits(self.fail_on or ()), load(self.baseline) if self.baseline else None
        for path in self.save or ():
            check_name(path)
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


def show_profile(
    file: Annotated[Path, typer.Argument(metavar="PROFILE", help="A .json file from --save-profile.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Convert it to .html, or to .trace.json.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show a saved profile, or convert it to a page or a Perfetto trace."""
    from wavetank.profile.views import files

    with reporting_errors(as_json):
        profile = files.load(file)
        if output:
            profile.save(output)
        if as_json:
            show_json(files.as_json(profile))
        else:
            show(f"wrote {output}" if output else str(profile))


def parameters(
    target: Annotated[str, typer.Option("--target", metavar="GFX", help="The GPU.")], as_json: options.Json = False
) -> None:
    """List the timing model's parameters and their sources, as a file that --parameters reads."""
    from wavetank.target import target_named
    from wavetank.target.machine import Machine
    from wavetank.target.machines import sourced_parameters

    with reporting_errors(as_json):
        sourced = sourced_parameters(target_named(target))
        rows = {
            each.name: sourced[each.name]._asdict() | {"meaning": each.metadata["meaning"]} for each in fields(Machine)
        }
        if as_json:
            show_json(rows)
        else:
            entries = (
                f"# {row['meaning']}\n{name} = {json.dumps(row['value'])}  # {row['basis']}: {row['source']}"
                for name, row in rows.items()
            )
            show("\n".join(entries))
