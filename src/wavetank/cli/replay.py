"""wavetank run, on a folder that wavetank exec --dump has written."""

from hashlib import sha256
from pathlib import Path

import typer

from wavetank.api.dispatching import launch_options
from wavetank.api.dumps import load_dump
from wavetank.api.resident import dispatch
from wavetank.checks.findings import FindingLog
from wavetank.cli import profiling
from wavetank.cli.output import FAULT, progress, show, show_json
from wavetank.errors import InputError


def replay(
    folder: Path,
    output: Path | None,
    threads: int | None,
    max_instructions: int | None,
    log: FindingLog | None,
    request: profiling.Request,
    as_json: bool,
) -> None:
    """The dump is left as it is, so that it can be replayed again."""
    options = launch_options(threads, max_instructions)
    if output and output.resolve() == folder.resolve():
        raise InputError("--output must not be the dump's own folder")
    with progress("running"):
        dump = load_dump(folder)
        contents = {name: each.pages[: each.size].data for name, each in dump.files.items()}
        before = {name: sha256(data).digest() for name, data in contents.items()}
        result = dispatch(dump.call, dump.memory, options, log=log, profile=request.prepare())
        changed = [name for name, data in contents.items() if sha256(data).digest() != before[name]]
    written = []
    if output:
        try:
            output.mkdir(parents=True, exist_ok=True)
            for name in changed:
                (output / name).write_bytes(contents[name])
                written.append(str(output / name))
        except OSError as error:
            raise InputError(f"cannot write to {output}: {error.strerror}") from None
    worse = request.deliver(result.profile, dump.call.image.code_object, dump.call.kernel, {}) if result.profile else []

    kernel, target = dump.call.kernel.name, dump.call.image.code_object.target.name
    if as_json:
        figures = {"instructions": result.instructions, "seconds": result.seconds}
        show_json(
            {
                "kernel": kernel,
                "target": target,
                **figures,
                "changed": changed,
                "written": written,
                **(log.findings().as_json() if log else {}),
                **profiling.profile_json(result.profile, worse),
            }
        )
    else:
        show(f"{kernel} on {target}: {result.instructions:,} instructions in {result.seconds:.3f} s")
        lines = [f"wrote {name}" for name in written] or [f"changed {name}; -o DIR would keep it" for name in changed]
        show("\n".join(lines) or "no buffer changed")
        if log:
            show(str(log.findings()))
        if result.profile:
            show(f"\n{result.profile}")
    profiling.fail_on(worse)
    if log and log.findings().total:
        raise typer.Exit(FAULT)
