"""Files that version 1 of tuning's formats wrote. They must always open, so they are never written again."""

import shutil
from pathlib import Path

import pytest
from cli.commands import wavetank

from wavetank.cli.tune_folder import claimed

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "line",
    [
        "gemm -m 32 -n 16 -k 64 --transA T --bias_vector --activation_type relu",
        "conv convfp16 -n 1 -c 16 -H 4 -W 4 -k 16 -y 3 -x 3 -p 1 -q 1 -F 1 -I NHWC -f NHWC -O NHWC",
    ],
)
def test_a_selection_table_of_version_1_gives_its_kernels(line):
    output = wavetank(f"{line} --target gfx942 --no-run --table {HERE}/selection-1.json").output
    assert "_MT16x16x32_" in output and "_WGM3_" in output and "note: the parameters are the table's" in output


def test_a_journal_of_version_1_opens(tmp_path):
    shutil.copy(HERE / "journal-1.sqlite", tmp_path / "journal.sqlite")
    with claimed(tmp_path) as journal:
        assert journal.fact("target") == "gfx942"
        assert journal.fact("files") == "problem-1/winner.hsaco\nresults.csv"
        assert journal.result(["0.1.0", "a case"], {"DepthU": 16}) == b"a result"
