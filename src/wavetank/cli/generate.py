"""wavetank gemm and wavetank conv"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.checks.findings import Finding, merged
from wavetank.cli import options, profile_options
from wavetank.cli.finding_options import Outcome, finding_flags
from wavetank.cli.launch_flags import launch_flags
from wavetank.cli.output import FAULT, complain, progress, show, show_json
from wavetank.codegen import Conv, generate
from wavetank.errors import InputError
from wavetank.runtime.options import LaunchOptions
from wavetank.support import file_kinds
from wavetank.support.files import Output, make_folder, write_files

if TYPE_CHECKING:
    from wavetank.codegen.bench_flags import BenchRequest
    from wavetank.codegen.kernel import GeneratedKernel
    from wavetank.codegen.trials import Trial

_GEMM_HELP = """Generate a GEMM, run it, and give its modelled time.

The flags are hipblaslt-bench's, such as -m -n -k --batch_count --transA --transB --lda --stride_a --alpha --beta \
--precision --a_type --initialization --bias_vector --activation_type --scaleA --splitk --wgm and --verify. \
A rocmlir-gen line works too."""
_CONV_HELP = """Generate a convolution, run it, verify it, and give its modelled time.

The flags are MIOpenDriver's, such as convfp16 -n -c -H -W -k -y -x -p -q -u -v -l -j -g -F -V -b and --in_layout, \
with --activation_type added. A fused CBAInfer line works too, as does a rocmlir-gen line."""


def _command(operation: str, description: str) -> Callable[..., None]:
    @launch_flags("threads", "numerics", "schedule", "check")
    @finding_flags
    def command(
        words: Annotated[list[str] | None, typer.Argument(metavar="FLAG...", help="A pasted command line.")] = None,
        target: Annotated[str | None, typer.Option("--target", metavar="GFX", help="The GPU to generate for.")] = None,
        param: Annotated[
            list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A parameter, such as DepthU=64.")
        ] = None,
        perf_config: Annotated[
            str | None, typer.Option("--perf_config", metavar="TEXT", help="rocMLIR's tuning parameters.")
        ] = None,
        table: Annotated[
            Path | None, typer.Option(metavar="FILE", help="Take parameters from a selection table of wavetank tune.")
        ] = None,
        emit: Annotated[
            Path | None, typer.Option(metavar="DIR", help="Write the assembly, the code object, and how to launch it.")
        ] = None,
        no_run: Annotated[bool, typer.Option("--no-run", help="Only generate the kernel, as for --emit.")] = False,
        *,
        launch: LaunchOptions,
        outcome: Outcome,
        profile: profile_options.Profiled = False,
        parameters: profile_options.Parameters = None,
        save_profile: profile_options.SaveProfile = None,
        as_json: options.Json = False,
    ) -> None:
        requests = _requests(operation, words or [], target)
        given = [*(param or ()), *([f"PerfConfig={perf_config}"] if perf_config else [])]
        profiled = profile_options.Request(profile, parameters, save_profile, None, None, None).prepare()
        if no_run and (requests[0].verify or profiled):
            raise InputError("--no-run leaves nothing to verify or to profile")
        if save_profile and len(requests) > 1:
            raise InputError("--save-profile takes one direction; choose it with -F 1, 2 or 4")
        job = _Job(given, table, emit, not no_run, launch.updated(profile=profiled), save_profile or [])
        reports = [job.do(each) for each in requests]
        outcome.findings = [finding for each in reports for finding in each.findings]
        if as_json:
            documents = [each.document for each in reports]
            show_json({"kernels": documents} if operation == "conv" else documents[0])
        else:
            show("\n\n".join("\n".join(each.lines) for each in reports))
        for wrong in filter(None, (each.wrong for each in reports)):
            complain(f"wrong result: {wrong:,} elements are outside their bounds, or inexact on small integers")
        if any(each.wrong or each.findings for each in reports):
            raise typer.Exit(FAULT)

    command.__name__, command.__doc__ = operation, description
    return command


gemm, conv = _command("gemm", _GEMM_HELP), _command("conv", _CONV_HELP)


def _requests(operation: str, words: list[str], target: str | None) -> list["BenchRequest"]:
    from wavetank.codegen.bench_flags import read_command_line

    requests = read_command_line(" ".join(words), target, operation)
    if (found := "conv" if isinstance(requests[0].problem, Conv) else "gemm") != operation:
        raise InputError(f"this line is for wavetank {found}")
    if not requests[0].target:
        raise InputError("name the GPU to generate for, as in --target gfx942")
    return requests


@dataclass
class _Report:
    document: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    wrong: int = 0
    findings: list[Finding] = field(default_factory=list)

    def add(self, fields: dict[str, Any], *lines: str) -> None:
        self.document |= fields
        self.lines += lines


@dataclass(frozen=True)
class _Job:
    params: list[str]
    table: Path | None
    emit: Path | None
    runs: bool
    launch: LaunchOptions
    save_profile: list[Path]

    def do(self, request: "BenchRequest") -> _Report:
        assert request.target
        params = _params(request, self.params)
        with progress("generating"):
            params = params if self.table else request.with_defaults(params)
            kernel = generate(request.problem, request.target.gpu, params, table=self.table)
        kernel.notes += request.notes
        report, written = _Report(), _write(kernel, self.emit) if self.emit else []
        report.add({"kernel": kernel.name, "target": kernel.target, "params": kernel.params}, f"kernel: {kernel.name}")
        report.add({"notes": kernel.notes}, *(f"note: {each}" for each in kernel.notes))
        report.add({"written": written}, *(f"wrote {each}" for each in written))
        with progress("running"):
            trial = self._try_out(kernel, request) if self.runs else None
        if trial:
            _add_results(report, request, trial)
        if self.launch.check:
            findings = merged([kernel.check(), *([trial.run.findings] if trial else [])])
            report.add(findings.as_json(), str(findings))
            report.findings = findings.every()
        if trial and trial.run.profile and self.launch.profile:
            for path in self.save_profile:
                trial.run.profile.save(path)
            report.add(profile_options.profile_json(trial.run.profile, []), f"\n{trial.run.profile}")
        return report

    def _try_out(self, kernel: "GeneratedKernel", request: "BenchRequest") -> "Trial":
        """Unless a whole profile is wanted, the time comes from a sample of the workgroups, in a launch of its own."""
        from wavetank.codegen.trials import try_out
        from wavetank.profile.profiler import ProfileSettings

        trial, verify = None, request.verify is not False
        if verify or self.launch.check or self.launch.profile:
            trial = try_out(kernel, request.operands, verify=verify, **self.launch.keywords())
            if trial.run.profile:
                return trial
        zeros = replace(request.operands, initialization="zero")
        sample = try_out(kernel, zeros, verify=False, threads=self.launch.threads, profile=ProfileSettings(sample=True))
        return trial._replace(run=replace(trial.run, profile=sample.run.profile)) if trial else sample


def _params(request: "BenchRequest", texts: list[str]) -> dict[str, object]:
    params = dict(request.params)
    for text in texts:
        name, is_pair, value = (each.strip("\ufeff\r\n\t ") for each in text.partition("="))
        if not is_pair:
            raise InputError(f"--param takes NAME=VALUE, as in DepthU=64, not {text!r}")
        if str(params.setdefault(name, value)) != value:
            raise InputError(f"{name} is given twice, as {params[name]} and as {value}")
    return params


def _add_results(report: _Report, request: "BenchRequest", trial: "Trial") -> None:
    from wavetank.codegen.trials import modelled_seconds

    verdict, is_conv = trial.verdict, isinstance(request.problem, Conv)
    row = request.columns(modelled_seconds(trial.run))
    if verdict and not is_conv:
        row |= {"CPU-Gflops": request.problem.operations / verdict.seconds / 1e9, "CPU-us": verdict.seconds * 1e6}
    if verdict:
        row |= {"norm_error": verdict.norm_error, "atol": verdict.atol, "rtol": verdict.rtol}
    row["timing"] = "modelled"
    values = [f"{each:g}" if isinstance(each, float) else str(each) for each in row.values()]
    table = [f"[0]:{','.join(row)}", f"    {','.join(values)}"]
    if is_conv:
        table = [f"stats: {', '.join(each)}" for each in (row, values)]
    results = {name: None if isinstance(each, float) and not isfinite(each) else each for name, each in row.items()}
    fields = {"results": results, "verified": verdict.passed if verdict else None}
    report.add(fields, "The time and the rates are modelled: no GPU ran this.", *table)
    if verdict and verdict.passed:
        report.add({}, "verified: every element is within its bound, and exact on small integers")
    report.wrong = verdict.wrong if verdict else 0


def _write(kernel: "GeneratedKernel", folder: Path) -> list[str]:
    from wavetank.codegen.kernel import files_of

    files = {folder / name: data for name, data in files_of(kernel).items()}
    make_folder(folder)
    write_files(Output(path, file_kinds.KERNEL_FILES[path.suffix], data) for path, data in files.items())
    return list(map(str, files))
