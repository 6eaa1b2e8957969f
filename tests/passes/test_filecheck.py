"""Text in and text out. Each RUN line in filecheck/ starts a case, and gives the options of wavetank opt."""

import re
from pathlib import Path

import pytest
from cli.commands import wavetank
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options

CASES = [
    pytest.param(path.suffix, case, id=f"{path.stem}-{number}")
    for path in sorted(Path(__file__).with_name("filecheck").iterdir())
    for number, case in enumerate(re.split(r"(?m)^(?=[;#] RUN:)", path.read_text())[1:], 1)
]


@pytest.mark.parametrize(("suffix", "case"), CASES)
def test_case(suffix, case, tmp_path):
    source, checks, output = (tmp_path / name for name in (f"case{suffix}", "checks", "output"))
    # Comments come out again, so the checks would match themselves.
    source.write_text(re.sub(r"(?m)^[;#] (CHECK|RUN:).*", "", case))
    checks.write_text(case)
    done = wavetank(f"opt {source} {case.splitlines()[0].partition('RUN:')[2]}")
    output.write_text(done.output + done.errors)
    options = parse_argv_options(["filecheck", str(checks), "--input-file", str(output)])
    assert Matcher.from_opts(options).run() == 0, output.read_text()
