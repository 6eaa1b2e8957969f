"""Every instruction can be modelled, and any well-formed saved profile can be shown."""

import json
import random
from contextlib import suppress

import pytest
from isa.samples import ISAS, Sampler

import wavetank as wt
from tests.profile.building import copied, profiled, words
from wavetank.isa import Encoding, decode
from wavetank.isa.properties import ExecutionUnit
from wavetank.profile.comparison import Side, explanations, figures
from wavetank.profile.loader import load
from wavetank.profile.model.sites import TimedSites
from wavetank.profile.rocprof_counters import counted_as
from wavetank.profile.trace.format import Datapath
from wavetank.profile.views import files
from wavetank.target.timing_values import machine_for


@pytest.mark.parametrize("target", ISAS, ids=str)
def test_every_opcode_has_a_cost_and_a_kind(target):
    wave_size = target.wave_sizes[0]
    sampler = Sampler(target, wave_size)
    forms = {row.mnemonic: (layout, row) for layout, row in sampler.forms()}
    decoded = (decode(sampler.encode(*form), 0, 0, target, wave_size) for form in forms.values())
    instructions = [each for each in decoded if each.encoding is not Encoding.UNKNOWN]
    sites = TimedSites(target, wave_size, machine_for(target))
    sites.catch_up(instructions)
    assert len(instructions) > 0.8 * len(forms)
    for instruction, site in zip(instructions, sites.table, strict=False):
        kind = counted_as(instruction, target, wave_size)
        assert site.path != Datapath.ALU or 1 <= site.busy <= site.latency <= 128, instruction.mnemonic
        assert kind.unit is not ExecutionUnit.MATRIX or kind.operations >= 512
        assert not kind.direction or site.path not in (Datapath.NONE, Datapath.ALU), instruction.mnemonic


def _entries(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document[:3]):
        yield document, key
        if isinstance(value, dict | list):
            yield from _entries(value)


def test_an_edited_profile_is_shown_or_refused(tmp_path):
    profile, chance, path = (
        profiled("strided", words(4096), words(64), 32, block=64),
        random.Random(0),
        tmp_path / "p.json",
    )
    other, text, shown = Side.of("A", copied(1)), json.dumps(files.as_json(profile)), 0
    for _ in range(60):
        document = json.loads(text)
        for holder, key in chance.sample(list(_entries(document)), 2):
            values = (0, 0, 1, 10**30, -1, 10**400) if type(holder[key]) in (int, float) else (type(holder[key])(),)
            holder[key] = chance.choice(values)
        path.write_text(json.dumps(document))
        with suppress(wt.InputError):
            edited = load(path)
            for name in ("page.html", "p.trace.json"):
                edited.save(tmp_path / name)
            sides = other, Side.of("B", edited)
            shown += bool(str(edited) and figures(*sides) and explanations(*sides))
    assert shown > 10


def test_absurd_parameters_are_refused():
    slowest = {"clock_mhz": 100_000, "dram_gb_per_second": 0.01, "dram_efficiency": 0.01}
    with pytest.raises(wt.InputError, match="would take over"):
        copied(256, profile=slowest)
