import json
from dataclasses import replace

import pytest

import wavetank as wt
from wavetank.checks.findings import Finding, FindingLog, Site
from wavetank.checks.kinds import STATIC_KINDS, chosen_kinds
from wavetank.checks.suppressions import Suppressions

EXAMPLE = Finding(
    "missing-wait",
    "v4 is read while a load into it may be in flight",
    0x1A14,
    "v_mul_f32_e32 v5, s2, v4",
    "scale.hip:13",
    kernel="_Z5scalePf",
    other=Site(0x1A08, "global_load_dword v4, v[2:3], off", "scale.hip:12"),
    fix="s_waitcnt vmcnt(0) before 0x1a14",
    count=64,
    first="workgroup 0, wave 1",
)


def test_text_and_json():
    assert str(EXAMPLE) == (
        "missing-wait: v4 is read while a load into it may be in flight          (64 times; first in workgroup 0, wave 1)\n"  # noqa: E501
        "  scale.hip:12  0x1a08  global_load_dword v4, v[2:3], off\n"
        "  scale.hip:13  0x1a14  v_mul_f32_e32 v5, s2, v4\n"
        "  fix: s_waitcnt vmcnt(0) before 0x1a14"
    )
    assert str(Finding("hazard", "too soon", 16, "v_nop")) == "hazard: too soon\n  0x10  v_nop"
    assert json.loads(json.dumps(EXAMPLE.as_json()))["other"]["address"] == 0x1A08


def test_one_finding_a_site_and_true_totals():
    log = FindingLog(limit=2)
    for address in (4, 4, 8, 12, 12, 16):
        log.add(replace(EXAMPLE, address=address, source=f"scale.hip:{address}"))
    found = log.findings()
    assert [(each.address, each.count) for each in found] == [(4, 128), (8, 64)]
    assert found.summary() == "4 findings: 4 missing-wait; the first 2 are listed"
    assert FindingLog().findings() == []


def test_choosing_kinds():
    assert chosen_kinds(["Hazard, lds_race", "barrier"]) == {"hazard", "lds-race", "barrier"}
    log = FindingLog(chosen_kinds("hazard"))
    log.add(EXAMPLE)
    log.add(replace(EXAMPLE, kind="not-analysed"))
    assert log.findings().totals == {"not-analysed": 1}
    for choice, message in (("hazzard", "not a kind"), ("lds-race", "not available"), ("", "no check"), (3, "by 3")):
        with pytest.raises(wt.InputError, match=message):
            chosen_kinds(choice, STATIC_KINDS)


@pytest.mark.parametrize(
    ("rule", "covers"),
    [
        ("missing-wait", True),
        ("hazard", False),
        ("* scale", True),
        ("* _Z5sc*", True),
        ("* other", False),
        ("Missing-Wait:\t*  scale.hip:12  # known", True),
        ("* * scale.hip", True),
        ("* * scale.hip:1", False),
        ("* * 0x00001A14", True),
        ("* * v_mul_f32", True),
        ("* * global_load_dword v4, v[2:3], *", True),
        ("* * src/scale.hip:13", True),
        ("* * scale.hip:13 & scale.hip:12", True),
        ("* * 0x1a08&v_mul_f32", True),
        ("* * scale.hip:13 & scale.hip:11", False),
        ("* * scale.hip:13 & scale.hip:13", False),
        ("# missing-wait", False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_suppression_rules(tmp_path, rule, covers, encoding):
    path = tmp_path / "known.txt"
    path.write_bytes(f"{rule}\r\n\r\n".encode(encoding))
    log = FindingLog(suppressions=Suppressions(path))
    log.add(EXAMPLE)
    assert (log.findings().suppressed, log.findings().total) == (covers, not covers)


def test_bad_suppression_files(tmp_path):
    path = tmp_path / "known.txt"
    with pytest.raises(wt.InputError, match="cannot read"):
        Suppressions(path)
    path.write_text("hazard\nmissing wait\n")
    with pytest.raises(wt.InputError, match=r"known.txt:2: 'missing' is not a kind"):
        Suppressions(path)
    path.write_text("lds-race * a.hip:4 &")
    with pytest.raises(wt.InputError, match="& goes between two places"):
        Suppressions(path)
    path.write_text("hazard\n" * 200_000)
    with pytest.raises(wt.InputError, match="1 MiB"):
        Suppressions(path)
