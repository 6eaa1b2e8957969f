"""What is public stays for good, so nothing is public that the docs do not name."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest
from runtime.building import from_file

import wavetank as wt
from wavetank.checks import findings
from wavetank.profile import report, schema
from wavetank.runtime import plugins

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {
    "running": (wt.Module, wt.Kernel, wt.Run),
    "plugins": (wt.Plugin, plugins.Dispatch, plugins.Batch, plugins.Site),
    "findings": (findings.Finding, findings.Findings, findings.Site),
    "profile-format": [each for each in (vars(schema) | vars(report)).values() if is_dataclass(each)],
}


def members(kind):
    examples = {wt.Module: from_file("arguments.hip"), findings.Findings: findings.Findings()}
    examples[wt.Kernel] = examples[wt.Module]["scale"]
    names = {*vars(kind), *(vars(examples[kind]) if kind in examples else ())}
    names |= {field.name for field in fields(kind)} if is_dataclass(kind) else set()
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("page", PAGES)
def test_every_public_member_is_documented(page):
    code = " ".join(re.findall(r"`([^`\n]+)`", (DOCS / f"{page}.md").read_text("utf-8")))
    public = {name for kind in PAGES[page] for name in members(kind)}
    assert public - set(re.findall(r"\w+", code)) == set()
