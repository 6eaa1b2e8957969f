"""Findings as SARIF 2.1.0, which code hosts show beside the lines of a pull request."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from wavetank.binary import plain_name
from wavetank.checks.findings import Finding, Site

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_FAULT = "fault"  # the rule of whatever ended a launch, or kept it from being checked


def sarif_document(findings: Sequence[Finding], errors: Sequence[str], subject: Path | None) -> dict[str, Any]:
    """What has no source line is placed at `subject`, the file that was checked: hosts drop a result with no file."""
    from importlib.metadata import version  # which is slow to import

    places = _Places(subject)
    results = [_result(each, places) for each in findings]
    results += [_located(_FAULT, each, [places.location(None)]) for each in errors]
    rules = [{"id": each, "shortDescription": {"text": each}} for each in sorted({r["ruleId"] for r in results})]
    run = {
        "tool": {"driver": {"name": "wavetank", "version": version("wavetank"), "rules": rules}},
        "invocations": [{"executionSuccessful": not errors}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding, places: "_Places") -> dict[str, Any]:
    sites = sorted(finding.sites, key=lambda site: (not _file_and_line(site), site is finding.other))
    here, *others = (places.location(site) | {"message": _message(site.instruction)} for site in sites)
    if finding.kernel:
        here["logicalLocations"] = [{"name": plain_name(finding.kernel), "decoratedName": finding.kernel}]
    text = str(replace(finding, count=None, first=None))  # which would make it a new alert whenever sizes change
    return _located(finding.kind, text, [here]) | ({"relatedLocations": others} if others else {})


def _located(rule: str, text: str, locations: list[dict[str, Any]]) -> dict[str, Any]:
    return {"ruleId": rule, "level": "error", "message": _message(text), "locations": list(filter(None, locations))}


def _message(text: str) -> dict[str, str]:
    """Brackets would start a link, and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}


def _file_and_line(site: Site) -> re.Match[str] | None:
    """A program with no debug information gives only a function and an offset."""
    return re.fullmatch(r"(.+):(\d+)", site.line or "")


class _Places:
    def __init__(self, subject: Path | None) -> None:
        here = Path.cwd().resolve()
        self._subject, self._root = subject, next((d for d in (here, *here.parents) if (d / ".git").exists()), here)

    def location(self, site: Site | None) -> dict[str, Any]:
        if site and (found := _file_and_line(site)):
            name, line = found.groups()
            # Assembly is built with no trace of its folder.
            path = self._subject if self._subject and self._subject.name == name else Path(name)
            return {"physicalLocation": self._file(path) | {"region": {"startLine": int(line)}}}
        return {"physicalLocation": self._file(self._subject) | {"region": {"startLine": 1}}} if self._subject else {}

    def _file(self, path: Path) -> dict[str, Any]:
        path = path.resolve()
        is_inside = path.is_relative_to(self._root)
        return {"artifactLocation": {"uri": quote(bytes(path.relative_to(self._root))) if is_inside else path.as_uri()}}
