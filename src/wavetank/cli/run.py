"""wavetank run"""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from wavetank.cli import options, profile_options
from wavetank.cli.launch_flags import launch_flags
from wavetank.cli.launch_report import report_launch
from wavetank.cli.output import progress, reporting_errors
from wavetank.cli.verdict import FAULTED, has_faulted, is_in_doubt
from wavetank.errors import InputError, KernelFault, ReadOnlyFault
from wavetank.runtime.options import LaunchOptions

_WORDS_HELP = (
    "The kernel's name, if there are several, and then its arguments: an array (a.npy), a new array of zeros "
    "(out.npy=f32:64x64), a number (3, -1, 2.0, f16:0.5), a struct's bytes (hex:00ff), or null."
)


@launch_flags()
def run(
    file: options.File,
    grid: options.Grid = None,
    block: options.Block = None,
    words: Annotated[list[str] | None, typer.Argument(metavar="[KERNEL] ARG", help=_WORDS_HELP)] = None,
    lds: options.DynamicLds = 0,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write results here, and leave the inputs as they are."),
    ] = None,
    order: Annotated[
        Literal["C", "stored"] | None,
        typer.Option(help="How the kernel sees a Fortran-ordered file: row-major (C), or as it is stored."),
    ] = None,
    *,
    launch: LaunchOptions,
    profile: profile_options.Profiled = False,
    parameters: profile_options.Parameters = None,
    save_profile: profile_options.SaveProfile = None,
    artifacts: profile_options.Artifacts = None,
    baseline: profile_options.Baseline = None,
    fail_on: profile_options.FailOn = None,
    target: options.TargetName = None,
    flags: options.Flags = None,
    compiler: options.Compiler = None,
    as_json: options.Json = False,
) -> None:
    """Launch one kernel on .npy files, or replay a dump.

    Arrays that the kernel changes are written back to their files. FILE may be a folder from wavetank exec --dump.
    """
    from wavetank.cli.arrays import Arrays
    from wavetank.cli.kernel_arguments import is_number, kernel_name, parse_value

    with reporting_errors(as_json):
        words = words or []
        for word in (file, *words):
            if word.startswith("-") and not is_number(word):
                hint = "; compiler flags go in --flags" if re.match("-[DIOfm]", word) else " (see --help)"
                raise InputError(f"there is no option {word}{hint}")
        request = profile_options.Request(profile, parameters, save_profile, artifacts, baseline, fail_on)
        if (Path(file) / "dispatch.json").exists():
            from wavetank.cli.replay import replay

            if words or grid or block or lds or order or target or flags or compiler:
                raise InputError(f"{file} is a dump, which has its own kernel, sizes and arguments")
            return replay(Path(file), output, launch, request, as_json)
        if grid is None or block is None:
            raise InputError(f"give --grid and --block, unless {file} is a folder from wavetank exec --dump")
        groups, items = options.dimensions("--grid", grid), options.dimensions("--block", block)
        module = options.open_module(file, target, flags, compiler)
        kernel = module.find(kernel_name(module, words))
        code, info, arrays = kernel.code, kernel.info, Arrays(output, order)
        launch = launch.updated(profile=request.prepare(profile_options.Launch(code, info, groups, items)))
        with progress("running"):
            values = [parse_value(word, arrays) for word in words]
            arrays.prepare()
            try:
                result = kernel.launch(values, launch, grid=groups, block=items, lds=lds)
            except ReadOnlyFault as fault:
                raise KernelFault("\n".join([str(fault), *arrays.read_only_notes()])) from None
            results, withheld = arrays.results(), FAULTED if has_faulted(result.findings) else None
            if not withheld and is_in_doubt(result.findings) and (inputs := arrays.inputs_among(results)):
                withheld = f"results that are in doubt would replace {', '.join(inputs)}; -o DIR puts them elsewhere"
            written = [] if withheld else arrays.write(results)
            stages = profile_options.compiler_stages(file, target, flags, compiler) if artifacts else {}
            worse = request.deliver(result, code, info, stages)
        files, checked = {"written": written}, bool(launch.check)
        report_launch(code, info, result, files, worse, checked=checked, as_json=as_json, withheld=withheld)
