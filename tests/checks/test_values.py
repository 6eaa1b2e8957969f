"""NaNs, lanes that conflict and shuffles from inactive lanes are traced to their line, and correct twins are silent."""

import re
from pathlib import Path

import numpy as np
import pytest
from runtime.building import from_text

SOURCE = Path(__file__).with_name("values.hip").read_text()
FAULTS = {
    "takes_the_maximum_of_an_empty_row": ("nan", "a NaN is made from an infinity"),
    "divides_by_zero": ("nan", "an infinity is made from finite values"),
    "overflows_before_a_subtraction": ("nan", "an infinity is made from finite values"),
    "sends_a_root_through_lds_lanes_and_scratch": ("nan", "a NaN is made from finite values"),
    "overflows_packed_halves": ("nan", "an infinity is made"),
    "rounds_a_nan_to_bf16": ("nan", "a NaN is made from finite values"),
    "overflows_a_double": ("nan", "an infinity is made"),
    "adds_an_infinity_atomically": ("nan", "an infinity is made"),
    "takes_the_logarithm_of_zero": ("nan", "an infinity is made"),
    "takes_a_power_of_a_negative_number": ("nan", "a NaN is made from finite values"),
    "overflows_an_exponential": ("nan", "an infinity is made"),
    "stores_every_partial_sum": ("lane-conflict", "different values to one address$"),
    "scatters_to_one_lds_slot": ("lane-conflict", "in LDS, and what is left there is stored"),
    "overlaps_wide_stores": ("lane-conflict", "different values to one address$"),
    "shuffles_after_a_return": ("uninitialized", "from an inactive lane is stored"),
    "swizzles_within_a_branch": ("uninitialized", "from an inactive lane is stored"),
    "permutes_within_a_branch": ("uninitialized", "from an inactive lane is stored"),
    "reads_a_lane_that_has_returned": ("uninitialized", "from an inactive lane is stored"),
}
CORRECT = re.findall(r"KERNEL\((fine_\w+)", SOURCE)


@pytest.fixture(scope="module", params=("gfx942", "gfx1201"))
def modules(request):
    return [from_text("values.hip", SOURCE, request.param, "-g", f"-DFIXED={fixed}") for fixed in (0, 1)]


def launch(kernel, check="all"):
    out = np.zeros(256, np.float32)
    run = kernel.launch(1 + np.arange(64, dtype=np.float32) / 64, out, 0.0, 1e30, grid=1, block=64, check=check)
    return run.findings


def test_the_table_covers_the_file():
    assert set(re.findall(r"^KERNEL\((\w+)", SOURCE, re.MULTILINE)) == {*FAULTS, *CORRECT}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_traced_to_its_line_and_its_twin_is_silent(modules, name):
    (finding,), (kind, message) = launch(modules[0][name]), FAULTS[name]
    assert finding.kind == kind
    assert re.search(message, finding.message)
    origin = finding if kind == "nan" else finding.other or finding
    assert "// origin" in SOURCE.splitlines()[int(origin.source.rpartition(":")[2]) - 1], finding
    assert not launch(modules[1][name])


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_is_silent(modules, name):
    assert not launch(modules[0][name])


def test_nan_is_looked_for_only_when_named_and_each_kind_works_alone(modules):
    assert not launch(modules[0]["divides_by_zero"], check=True)
    assert launch(modules[0]["divides_by_zero"], check="nan").totals == {"nan": 1}
    assert launch(modules[0]["overlaps_wide_stores"], check="lane-conflict").totals == {"lane-conflict": 1}
    assert not launch(modules[0]["scatters_to_one_lds_slot"], check="uninitialized")
