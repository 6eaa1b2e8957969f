"""The `wavetank` command. Commands import NumPy, the engine and rich only once they need them.

Each command has a file of its name, with helpers beside it (`replay`, `arrays`, `npy` and `kernel_arguments` serve
`run`). They share `options`, `launch_flags`, `profile_options` and `workers` for their flags, and `output` to print.
"""

import os
import signal
import sys
from itertools import takewhile
from typing import Annotated

import typer

from wavetank.cli import check, compare, disasm, exec_command, generate, info, model, opt, run, tune
from wavetank.cli.output import BAD_INPUT, INTERRUPTED, report, show
from wavetank.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
# Negative numbers look like options, so `run` sorts out the unknown ones itself.
app.command(context_settings={"ignore_unknown_options": True})(run.run)
app.command("exec", context_settings={"allow_interspersed_args": False})(exec_command.execute)
app.command()(info.info)
app.command()(disasm.disasm)
app.command()(check.check)
app.command()(compare.compare)
app.command()(model.model)
app.command(cls=opt.OptCommand, context_settings={"ignore_unknown_options": True})(opt.opt)
app.command(context_settings={"ignore_unknown_options": True})(generate.gemm)
app.command(context_settings={"ignore_unknown_options": True})(generate.conv)
app.command()(tune.tune)
for _each in app.registered_commands:  # or the list would cut each summary short
    _each.short_help = str(_each.callback.__doc__).partition("\n")[0]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"wavetank {version('wavetank')}")
        raise typer.Exit


@app.callback()
def wavetank(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Run real AMD GPU machine code on the CPU."""


def main() -> None:
    # A stream that the caller closed is None.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when the reader goes, as other tools do
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="wavetank", standalone_mode=False)
    except typer.TyperException as error:
        own_words = takewhile(lambda word: word != "--", sys.argv)
        report(InputError(f"{error.format_message()} (see --help)"), as_json="--json" in own_words)
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    sys.exit(status)
