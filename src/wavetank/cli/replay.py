"""wavetank run, on a folder that wavetank exec --dump has written."""

from hashlib import sha256
from pathlib import Path

from wavetank.cli import profile_options
from wavetank.cli.launch_report import report_launch
from wavetank.cli.output import progress
from wavetank.cli.verdict import FAULTED, has_faulted
from wavetank.errors import InputError
from wavetank.runtime.dump import load_dump
from wavetank.runtime.options import LaunchOptions
from wavetank.support import file_kinds
from wavetank.support.files import Output, about, write_files


def replay(
    folder: Path, output: Path | None, launch: LaunchOptions, request: profile_options.Request, as_json: bool
) -> None:
    """The dump is left as it is, so that it can be replayed again."""
    if output and (output / "dispatch.json").exists():
        raise InputError(f"--output must not be a dump's own folder, as {output} is")
    with progress("running"):
        dump = load_dump(folder)
        code, kernel, shape = dump.call.image.code_object, dump.call.kernel, dump.call.shape
        profiled = request.prepare(profile_options.Launch(code, kernel, shape.grid, shape.block))
        contents = {name: each.pages[: each.size].data for name, each in dump.files.items()}
        before = {name: sha256(data).digest() for name, data in contents.items()}
        run = dump.device.launch(dump.call, launch.updated(profile=profiled))
        changed = [name for name, data in contents.items() if sha256(data).digest() != before[name]]
    withheld = FAULTED if has_faulted(run.findings) else None
    output = None if withheld else output
    # What an earlier run left in the folder must not pass for this run's result.
    kept = {output / name: name for name in contents if name in changed or (output / name).exists()} if output else {}
    if output:
        with about(output):
            output.mkdir(parents=True, exist_ok=True)
        write_files(Output(path, file_kinds.BUFFER, contents[name]) for path, name in kept.items())
    worse = request.deliver(run, code, kernel, {})
    files = {"changed": changed, "written": list(map(str, kept))}
    report_launch(code, kernel, run, files, worse, checked=bool(launch.check), as_json=as_json, withheld=withheld)
