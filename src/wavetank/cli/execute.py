"""wavetank exec"""

import json
import os
import sys
import tempfile
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from wavetank.api.kernel import launch_log
from wavetank.api.limits import instruction_limit, thread_count
from wavetank.api.mailbox import Mailbox, Topic
from wavetank.cli import options, profiling
from wavetank.cli.output import FAULT, progress, reporting_errors, show_json
from wavetank.errors import InputError, UnsupportedError
from wavetank.target import target_named

if TYPE_CHECKING:
    from wavetank.hip.settings import DumpChoice

_STANDARD_ERROR = 2
_PROGRAM_HELP = "The program and its arguments. In place of a program, HIP sources, which are built first."


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- PROGRAM ARG", help=_PROGRAM_HELP)],
    target: options.Gpu,
    threads: options.Threads = None,
    max_instructions: options.MaxInstructions = None,
    flags: options.Flags = None,
    check: options.Check = False,
    checks: options.Checks = None,
    suppressions: options.Suppressions = None,
    profile: profiling.Profiled = False,
    parameters: profiling.Parameters = None,
    artifacts: profiling.Artifacts = None,
    throughput: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a line of JSON here for each HIP dispatch.")
    ] = None,
    dump: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save one HIP dispatch here, for wavetank run DIR.")
    ] = None,
    dump_kernel: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Dump a kernel whose symbol has this in it.")
    ] = None,
    dump_dispatch: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Dump the Nth such dispatch; the first by default.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run an unmodified HIP or Triton program on the emulator."""
    with reporting_errors(as_json), tempfile.TemporaryDirectory() as folder:
        if sys.platform != "linux":
            raise UnsupportedError("wavetank exec works only on Linux")
        from wavetank.hip.settings import Settings
        from wavetank.hip.supervisor import die_of, run_program

        gpu = target_named(target)
        choice = _dump_choice(dump, dump_kernel, dump_dispatch)
        suppressions = suppressions and os.path.abspath(suppressions)  # the program may change its folder
        new_log = partial(launch_log, checks or check, suppressions)
        new_log()  # so that bad choices are refused before the program starts
        thread_count(threads)
        instruction_limit(max_instructions)
        profiled = profiling.Request(profile, parameters, artifacts=artifacts).prepare()
        profiles = os.path.abspath(artifacts) if artifacts else None
        lines = _open_lines(throughput) if throughput else None
        mailbox = Mailbox(tempfile.mkdtemp(dir=folder), takes_profiles=as_json)
        settings = Settings(
            gpu,
            mailbox,
            threads,
            max_instructions,
            lines,
            choice,
            new_log=new_log,
            profile=profiled,
            artifacts=profiles,
        )
        launch = {
            "threads": threads,
            "max_instructions": max_instructions,
            "check": checks or check,
            "suppressions": suppressions,
            "profile": profiled,
        }
        command = _built(command, gpu.name, flags, Path(folder))
        for_triton = _triton_variables(target=gpu.name, options=launch, mailbox=mailbox, artifacts=profiles)
        status = run_program(command, os.environ | for_triton, settings, _STANDARD_ERROR if as_json else None)
        has_failed = bool(status or settings.failed or mailbox.has("findings"))
        if choice and not choice.saved and not has_failed:
            kernels = f" of a kernel with {choice.kernel!r} in its symbol" if choice.kernel else ""
            raise InputError(f"nothing was dumped: the program made no HIP dispatch number {choice.number}{kernels}")
        if as_json:
            show_json({"target": gpu.name, "status": status} | {each: mailbox.read(each) for each in get_args(Topic)})
    if status < 0:
        die_of(-status)
    if has_failed:
        raise typer.Exit(status or FAULT)


def _triton_variables(**settings: object) -> dict[str, str]:
    """Under these, every Python process passes the settings to emulate_from_now_on once it imports Triton."""
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, folders)), "WAVETANK_TRITON": json.dumps(settings)}


def _built(command: list[str], target: str, flags: list[str] | None, folder: Path) -> list[str]:
    """The command, with the sources that it starts with, if any, made into a program. A second -- can end them."""
    from wavetank.hip.building import PROGRAM_SUFFIXES, build_program

    sources = list(takewhile(lambda path: path.suffix.lower() in PROGRAM_SUFFIXES, map(Path, command)))
    if not sources:
        if flags:
            raise InputError(f"--flags is for sources ({' '.join(PROGRAM_SUFFIXES)}), and {command[0]} is not one")
        return command
    with progress("building"):
        program = build_program(sources, target, options.flag_words(flags), folder)
    arguments = command[len(sources) :]
    return [str(program), *arguments[arguments[:1] == ["--"] :]]


def _dump_choice(folder: Path | None, kernel: str | None, number: int | None) -> "DumpChoice | None":
    from wavetank.hip.settings import DumpChoice

    if folder is None:
        if kernel is not None or number is not None:
            raise InputError("--dump-kernel and --dump-dispatch need --dump DIR")
        return None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"--dump needs a new or empty folder, and {folder} is not empty")
    except OSError as error:
        raise InputError(f"cannot dump to {folder}: {error.strerror}") from None
    return DumpChoice(folder, kernel or "", number or 1)


def _open_lines(path: Path) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o666)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
