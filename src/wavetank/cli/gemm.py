"""wavetank gemm"""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.cli import gemm_flags, options, profiling
from wavetank.cli.files import write_file
from wavetank.cli.output import FAULT, complain, progress, reporting_errors, show, show_json
from wavetank.codegen import generate
from wavetank.errors import InputError

if TYPE_CHECKING:
    from wavetank.api import Run
    from wavetank.codegen.kernel import GemmKernel
    from wavetank.codegen.reference import Verdict

_LONGEST_STEM = 240  # file systems allow 255 bytes


def gemm(
    target: Annotated[str, typer.Option("--target", metavar="GFX", help="The GPU to generate for.")],
    words: Annotated[list[str] | None, typer.Argument(metavar="FLAG...", help=gemm_flags.HELP)] = None,
    param: Annotated[
        list[str] | None,
        typer.Option("--param", metavar="NAME=VALUE", help="A TensileLite parameter, such as DepthU=64."),
    ] = None,
    emit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the assembly, the code object, and how to launch it.")
    ] = None,
    no_run: Annotated[bool, typer.Option("--no-run", help="Only generate the kernel, as for --emit.")] = False,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Host threads; all cores by default.")] = None,
    check: options.Check = False,
    profile: profiling.Profiled = False,
    parameters: profiling.Parameters = None,
    save_profile: profiling.SaveProfile = None,
    as_json: options.Json = False,
) -> None:
    """Generate a GEMM, run it, and print hipblaslt-bench's columns with a modelled time."""
    from wavetank.codegen.kernel import merged

    with reporting_errors(as_json):
        flags = gemm_flags.parse(words or ())
        problem = gemm_flags.problem_of(flags)
        strides = gemm_flags.strides_of(flags, problem)
        profiled = profiling.Request(profile, parameters, save_profile, None, None, None).prepare()
        if no_run and (flags.verify or profiled):
            raise InputError("--no-run leaves nothing to verify or to profile")
        with progress("generating"):
            kernel = generate(problem, target, parse_params(param or [], flags))
        written = write_kernel(kernel, emit) if emit else []
        document: dict[str, Any] = {"kernel": kernel.name, "target": kernel.target, "params": kernel.params}
        document |= {"notes": kernel.notes, "written": written}
        lines = [
            f"kernel: {kernel.name}",
            *(f"note: {each}" for each in kernel.notes),
            *(f"wrote {each}" for each in written),
        ]
        logs, run, verdict = [kernel.check()] if check else [], None, None
        if not no_run:
            with progress("running"):
                run, verdict = _run(kernel, flags, strides, {"threads": threads, "check": check, "profile": profiled})
            logs += [run.findings] * check
        if run and run.profile:
            row = _row(kernel, flags, strides, run.profile.seconds, verdict)
            document |= {"results": row, "verified": verdict.passed if verdict else None}
            values = (f"{each:g}" if isinstance(each, float) else str(each) for each in row.values())
            lines += [
                "us, Gflops and GB/s are modelled: no GPU ran this.",
                f"[0]:{','.join(row)}",
                f"    {','.join(values)}",
            ]
        if verdict and verdict.passed:
            lines.append("verified: every element is within its bound")
        findings = merged(logs)
        if check:
            document |= findings.as_json()
            lines.append(str(findings))
        if run and run.profile and profiled:
            for path in save_profile or ():
                run.profile.save(path)
            document |= profiling.profile_json(run.profile, [])
            lines.append(f"\n{run.profile}")
        if as_json:
            show_json(document)
        else:
            show("\n".join(lines))
    if verdict and not verdict.passed:
        complain(f"wrong result: {verdict.wrong:,} elements are outside the bound that the types and K allow")
    if findings.total or (verdict and not verdict.passed):
        raise typer.Exit(FAULT)


def parse_params(texts: list[str], flags: Namespace) -> dict[str, object]:
    pairs = [
        (name, str(value)) for name, value in (("GlobalSplitU", flags.splitk), ("WorkGroupMapping", flags.wgm)) if value
    ]
    params: dict[str, object] = dict(pairs)
    for text in texts:
        name, is_pair, value = (each.strip("\ufeff\r\n\t ") for each in text.partition("="))
        if not is_pair:
            raise InputError(f"--param takes NAME=VALUE, as in DepthU=64, not {text!r}")
        if params.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {params[name]} and as {value}")
    return params


def write_kernel(kernel: "GemmKernel", folder: Path) -> list[str]:
    """The files have the kernel's name, so that different kernels can share a folder."""
    from hashlib import sha256

    stem = kernel.name
    if len(stem) > _LONGEST_STEM:
        stem = f"{stem[: _LONGEST_STEM - 17]}_{sha256(stem.encode()).hexdigest()[:16]}"
    description = json.dumps(kernel.description(), indent=2) + "\n"
    files = {"s": kernel.assembly.encode(), "hsaco": kernel.code_object, "json": description.encode()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write to {folder}: {getattr(error, 'strerror', error)}") from None
    for suffix, data in files.items():
        write_file(folder / f"{stem}.{suffix}", data)
    return [str(folder / f"{stem}.{suffix}") for suffix in files]


def _run(
    kernel: "GemmKernel", flags: Namespace, strides: dict[str, tuple[int, int]], chosen: dict[str, Any]
) -> tuple["Run", "Verdict | None"]:
    """Unless a whole profile is wanted, the time comes from a sample of the workgroups, in a launch of its own."""
    from dataclasses import replace

    from wavetank.api.profiling import Settings
    from wavetank.codegen import reference

    if flags.initialization not in reference.INITIALIZATIONS:
        listed = ", ".join(reference.INITIALIZATIONS)
        raise InputError(f"--initialization {flags.initialization} is not implemented; choose from {listed}")
    inputs = reference.make_arrays(kernel.problem, flags.initialization, strides)
    arrays, scalars = dict(inputs), {"alpha": flags.alpha, "beta": flags.beta}
    if flags.c_equal_d:
        arrays["out"][...] = inputs["c"]
        arrays["c"] = arrays["out"]
    run, verdict = None, None
    if flags.verify or chosen["check"] or chosen["profile"]:
        run = kernel.launch(**arrays, **scalars, **chosen)
        verdict = reference.verify(kernel.problem, inputs, **scalars) if flags.verify else None
    if not (run and run.profile):
        sample = kernel.launch(**arrays, **scalars, threads=chosen["threads"], profile=Settings(sample=True))
        run = replace(run or sample, profile=sample.profile)
    return run, verdict


def _row(
    kernel: "GemmKernel",
    flags: Namespace,
    strides: dict[str, tuple[int, int]],
    seconds: float,
    verdict: "Verdict | None",
) -> dict[str, Any]:
    row = gemm_flags.columns_of(flags, kernel.problem, strides, seconds)
    if verdict:
        row |= {
            "CPU-Gflops": gemm_flags.operations(kernel.problem) / verdict.seconds / 1e9,
            "CPU-us": verdict.seconds * 1e6,
        }
        row |= {"norm_error": verdict.norm_error, "atol": verdict.atol, "rtol": verdict.rtol}
    return row | {"timing": "modelled"}
