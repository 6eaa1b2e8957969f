"""What real libraries use can run, and the docs say what cannot. executions.py holds that all of it is tested."""

import csv
from pathlib import Path

import pytest
from isa.samples import Sampler

from tools.instruction_page import PAGE, page
from wavetank.engine.lowering.handlers import handlers_for
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.isa import Encoding, decode
from wavetank.semantics.mode import Mode
from wavetank.target import MAIN_TARGETS, target_named

USES = Path(__file__).parents[3] / "shared" / "data" / "mnemonics.tsv"
KEEPING_DENORMALS = Mode(0xF0)
TRIES_PER_FORM = 1000  # most random hardware registers and messages do not exist


def test_the_page_of_instructions_is_current():
    assert PAGE.read_text() == page(), "run python -m tools.instruction_page"


@pytest.mark.skipif(not USES.exists(), reason="the counts of mnemonics in real libraries are not beside the checkout")
@pytest.mark.parametrize("name", MAIN_TARGETS)
def test_what_libraries_use_can_run(name):
    with USES.open() as lines:
        wanted = {row["mnemonic"] for row in csv.DictReader(lines, delimiter="\t") if int(row[name])}
    assert wanted
    target = target_named(name)
    size = target.wave_sizes[0]
    sampler, handlers = Sampler(target, size), handlers_for(HandlerSetting(target, size, KEEPING_DENORMALS))
    for layout, row in sampler.forms():
        if row.mnemonic in wanted and not layout.variant:
            samples = (decode(sampler.encode(layout, row), 0, 0, target, size) for _ in range(TRIES_PER_FORM))
            if any(each.encoding is not Encoding.UNKNOWN and handlers.can_run(each) for each in samples):
                wanted.remove(row.mnemonic)
    assert wanted == set()
