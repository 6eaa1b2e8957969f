"""wavetank exec"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.checks.findings import Finding
from wavetank.cli import options, profile_options
from wavetank.cli.debug import Dap
from wavetank.cli.finding_options import Outcome, finding_flags
from wavetank.cli.launch_flags import launch_flags
from wavetank.cli.output import FAULT, counted, progress, show_json
from wavetank.errors import InputError, UnsupportedError
from wavetank.profile.overrides import product_for
from wavetank.runtime.autotuning import configs_to_try
from wavetank.runtime.dump_choice import DumpChoice
from wavetank.runtime.exec_reports import FOLDER_VARIABLE, ExecReporter, Mailbox, complain
from wavetank.runtime.options import LaunchOptions
from wavetank.support.file_kinds import THROUGHPUT
from wavetank.support.files import make_empty_folder, open_output
from wavetank.support.ulimits import explained, limits_behind
from wavetank.target import target_named
from wavetank.toolchain.rocm import rocm_variables

if TYPE_CHECKING:
    from wavetank.hip.settings import ExecSettings

_STANDARD_ERROR = 2
_MOST_NOTES = 10
_NOTHING_PROFILED = "nothing was profiled: no launch finished, except in the program's own emulate blocks, if any"
_STARTUP = str(Path(__file__).with_name("startup"))
_PROGRAM_HELP = "The program and its arguments. In place of a program, HIP sources, which are built first."


@launch_flags()
@finding_flags
def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- PROGRAM ARG", help=_PROGRAM_HELP)],
    target: options.Gpu,
    flags: options.Flags = None,
    rocm: options.Rocm = None,
    *,
    launch: LaunchOptions,
    outcome: Outcome,
    devices: Annotated[int, typer.Option(metavar="N", help="How many GPUs a HIP program finds.")] = 1,
    profile: profile_options.Profiled = False,
    estimate: profile_options.Estimated = False,
    parameters: profile_options.Parameters = None,
    artifacts: profile_options.Artifacts = None,
    throughput: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a line of JSON here for each HIP dispatch.")
    ] = None,
    dump: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save one dispatch here, for wavetank run DIR.")
    ] = None,
    dump_kernel: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Dump a kernel whose symbol has this in it.")
    ] = None,
    dump_dispatch: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Dump the Nth such dispatch; the first by default.")
    ] = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="Open the first launch that has a finding or a fault in the debugger.")
    ] = False,
    debug_kernel: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Debug a kernel whose symbol has this in it, from its start.")
    ] = None,
    debug_dispatch: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Debug the Nth such dispatch; the first by default.")
    ] = None,
    debug_commands: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run the debugger's commands in this file first.")
    ] = None,
    dap: Dap = False,
    autotune: Annotated[
        str | None, typer.Option(metavar="first|N|all", help="How many configs of an autotuned kernel to try.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run an unmodified HIP or Triton program on the emulator."""
    with _naming_limits(), ExitStack() as stack:
        if sys.platform != "linux":
            raise UnsupportedError("wavetank exec works only on Linux")
        from wavetank.cli.debug_exec import debug_request, run_with_debugger
        from wavetank.hip.settings import MOST_DEVICES, ExecSettings
        from wavetank.hip.supervisor import die_of, run_program

        if not 1 <= devices <= MOST_DEVICES:
            raise InputError(f"--devices must be from 1 to {MOST_DEVICES}, not {devices}")
        debugging = debug_request(debug, debug_kernel, debug_dispatch, debug_commands, dap=dap, as_json=as_json)
        if debugging and estimate:
            raise InputError("an estimate runs only a sample, so it cannot be debugged")
        if debugging and debugging.is_at_fault and not launch.check:
            launch = launch.updated(check=True)
        gpu = target_named(target)
        configs = None if autotune is None else configs_to_try(autotune)
        for_rocm = rocm_variables(rocm)
        choice = _dump_choice(dump, dump_kernel, dump_dispatch)
        folder = os.path.abspath(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        profiled = profile_options.Request(profile, parameters, artifacts=artifacts).prepare()
        launch = launch.updated(profile=profiled, estimate=estimate)
        if not isinstance(profiled, bool) and (product := product_for(gpu, profiled)) is not gpu.product:
            gpu = target_named(product.model)  # so that the program finds the GPU that is modelled
        if estimate:
            complain("under --estimate, kernels write nothing, so the program's results are not to be used")
        profiles = os.path.abspath(artifacts) if artifacts else None
        lines = stack.enter_context(open_output(throughput, THROUGHPUT, command)).fileno() if throughput else None
        mailbox = Mailbox(folder, takes_profiles=as_json)
        settings = ExecSettings(gpu, mailbox, launch, lines, choice, profiles, devices)
        command = _built(command, gpu.name, flags, rocm, stack, is_debugged=bool(debugging))
        # Under these, every Python process passes the settings to emulate_from_now_on once it imports Triton.
        for_triton = {"options": launch.as_json(Path(folder)), "mailbox": mailbox, "artifacts": profiles}
        chosen = {"dump": choice and (choice.folder, choice.kernel, choice.number), "configs": configs}
        debugged = debugging.choice(folder).settings if debugging else None
        for_torch = {"throughput": lines and f"/proc/{os.getpid()}/fd/{lines}"}
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, os.environ.get("PYTHONPATH")])),
            "WAVETANK_TRITON": json.dumps(
                {"target": gpu.gpu, "devices": devices, **for_triton, **for_torch, **chosen, "debug": debugged}
            ),
            FOLDER_VARIABLE: mailbox.folder,
            "HCC_AMDGPU_TARGET": gpu.name,  # what hipcc builds for by default
            **for_rocm,
        }
        output = _STANDARD_ERROR if sys.__stderr__ else subprocess.DEVNULL
        run = partial(run_program, command, environment, settings, output if as_json else None)
        status = run_with_debugger(run, debugging, folder, launch) if debugging else run()
        if settings.lost_throughput:  # so an earlier record stays
            raise InputError(f"{throughput} was not written, since some of its lines were lost")
        was_cut_short = bool(debugging and debugging.has_killed)
        report = _report(settings, as_json=as_json, was_cut_short=was_cut_short)
        outcome.findings, outcome.errors = list(map(Finding.from_json, report["findings"])), report["errors"]
        has_failed = bool(status or settings.failed or report["findings"] or report["errors"])
        if was_cut_short:  # a part of the findings, or of the dispatches, must not pass for them all
            outcome.files = None
            if as_json:
                show_json({"target": gpu.name, "status": status} | report)
            raise typer.Exit(status or FAULT * has_failed)
        stack.close()
        if choice and not choice.is_saved and not has_failed:
            kernels = f" of a kernel with {choice.kernel!r} in its symbol" if choice.kernel else ""
            raise InputError(f"nothing was dumped: the program made no dispatch number {choice.number}{kernels}")
        if as_json:
            show_json({"target": gpu.name, "status": status} | report)
    if status < 0:
        outcome.write()  # nothing runs after this
        die_of(-status)
    if has_failed:
        raise typer.Exit(status or FAULT)


@contextmanager
def _naming_limits() -> Iterator[None]:
    try:
        yield
    except typer.Exit:
        raise
    except OSError as error:
        raise InputError(f"cannot run the program: {error}{limits_behind()}") from None
    except MemoryError as error:
        raise InputError(f"cannot run the program: {explained(error)}") from None
    except (ImportError, RuntimeError) as error:  # a library that cannot be mapped, or a thread that cannot start
        if not limits_behind():
            raise
        raise InputError(f"cannot run the program: {explained(error)}") from None


def _report(settings: "ExecSettings", *, as_json: bool, was_cut_short: bool) -> dict[str, Any]:
    """What the program's processes have posted. Under --check, whatever escaped the checks is an error too."""
    mailbox = settings.mailbox
    ExecReporter(mailbox, None).report_held()
    findings, errors = mailbox.read("findings"), mailbox.read("errors")
    report: dict[str, Any] = {"findings": findings, "errors": errors, "profiles": mailbox.read("profiles")}
    if was_cut_short:
        return report
    is_empty_profile = settings.options.profile and not (mailbox.total("profiled") or errors)
    gaps = [_NOTHING_PROFILED] if is_empty_profile else []
    if not settings.options.check:
        for message in gaps:
            complain(message)
        return report | {"errors": errors + gaps}
    checked, unchecked = mailbox.total("checked"), mailbox.read("unchecked")
    gaps += [
        f"process {each} had no device, so its kernels were not checked" for each in mailbox.processes_without_device()
    ]
    unfinished = mailbox.total("queued") - checked
    has_faulted = bool(errors and unfinished)
    if unfinished and not errors:
        gaps.append(f"{counted(unfinished, 'launch')} had not finished when the program ended")
    if not (checked or errors or gaps):
        gaps.append("no kernel was launched on the emulator, so nothing was checked")
    errors += gaps
    found, failed = counted(len(findings), "finding"), counted(len(errors), "error")
    summary = f"checked {counted(checked, 'launch')}{', in part' * bool(unchecked)}: {found}, {failed}"
    if has_faulted:  # a count of no findings would read like a pass
        summary = f"failed with {failed}{f' and {found}' * bool(findings)}: {counted(unfinished, 'launch')} "
        summary += f"did not finish, and {checked:,} did"
    notes = [f"not checked: {each}" for each in unchecked[:_MOST_NOTES]]
    notes += [f"not checked: {len(unchecked) - _MOST_NOTES:,} more, which --json lists"] * (
        len(unchecked) > _MOST_NOTES
    )
    for message in gaps if as_json else [*notes, *gaps, summary]:
        complain(message)
    return report | {"checked_launches": checked, "unchecked": unchecked}


def _built(
    command: list[str], target: str, flags: list[str] | None, rocm: str | None, stack: ExitStack, *, is_debugged: bool
) -> list[str]:
    """The command, with the sources that it starts with, if any, made into a program. A second -- can end them."""
    from wavetank.hip.build_program import build_program
    from wavetank.hip.command_line import HIP_SUFFIXES
    from wavetank.hip.shim.build import executable_folder

    sources = list(takewhile(lambda path: path.suffix.lower() in HIP_SUFFIXES, map(Path, command)))
    if not sources:
        if flags:
            raise InputError(f"--flags is for sources ({' '.join(HIP_SUFFIXES)}), and {command[0]} is not one")
        return command
    with progress("building"):
        words, folder = options.flag_words(options.with_rocm(flags, rocm)), stack.enter_context(executable_folder())
        program = build_program(sources, target, words, folder, wants_variables=is_debugged)
    arguments = command[len(sources) :]
    return [str(program), *arguments[arguments[:1] == ["--"] :]]


def _dump_choice(folder: Path | None, kernel: str | None, number: int | None) -> DumpChoice | None:
    if folder is None:
        if kernel is not None or number is not None:
            raise InputError("--dump-kernel and --dump-dispatch need --dump DIR")
        return None
    make_empty_folder(folder, "--dump")
    return DumpChoice(os.path.abspath(folder), kernel or "", number or 1)
