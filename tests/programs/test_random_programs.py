"""Random C programs compute on the emulator exactly what the host's build of them computes.

WAVETANK_SEEDS chooses the programs: a count such as 500, or a range such as 120:130.
"""

import os

import pytest
from programs.compare import builds_for, describe_difference, run_on_emulator, run_on_host
from programs.generator import generate

SEEDS = range(*map(int, os.environ.get("WAVETANK_SEEDS", "4").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_emulator_matches_host(seed, tmp_path):
    program = generate(seed)
    path = tmp_path / "program.c"
    path.write_text(program.source)
    expected = run_on_host(program, path)
    assert expected.any()
    differences = [
        f"{path} for {build}: {difference}"
        for build in builds_for(seed)
        if (difference := describe_difference(program, expected, run_on_emulator(program, path, build)))
    ]
    assert not differences, "\n".join(differences)
