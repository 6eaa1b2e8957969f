"""The files that a command or a test run leaves of its findings: SARIF, and suppression rules to start from."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from wavetank.checks.findings import RACES, Finding, grouped_by
from wavetank.checks.sarif import sarif_document
from wavetank.checks.source_lines import without_folder
from wavetank.checks.suppressions import LARGEST_FILE, Suppressions
from wavetank.errors import InputError
from wavetank.support import file_kinds
from wavetank.support.files import Output, check_output, write_files

_BY_THE_HOST = "the host"  # stands for the instruction of its own loads and stores
_RULES = file_kinds.FileKind("a suppression file", lambda *_: True)  # reading its rules refuses any other


class FindingFiles:
    """Made before the work starts, so that a file which cannot be written is refused at once."""

    def __init__(self, sarif: Path | None, suppressions: Path | None, inputs: Iterable[str] = ()) -> None:
        self._sarif, self._suppressions = sarif, suppressions
        if sarif and suppressions and sarif.resolve() == suppressions.resolve():
            raise InputError(f"{sarif} cannot hold both SARIF and suppression rules")
        if sarif:
            check_output(sarif, file_kinds.SARIF, inputs)
        if suppressions:
            check_output(suppressions, _RULES, inputs)
            _rules_so_far(suppressions)

    def write(self, findings: Sequence[Finding], errors: Sequence[str], subject: Path | None) -> None:
        outputs = []
        if self._sarif:
            text = json.dumps(sarif_document(findings, errors, subject), indent=1)
            outputs.append(Output(self._sarif, file_kinds.SARIF, text + "\n"))
        if self._suppressions:
            outputs.append(Output(self._suppressions, _RULES, _with_rules(self._suppressions, findings)))
        write_files(outputs)


def _rules_so_far(path: Path) -> list[str]:
    return Suppressions(path).text.splitlines() if path.is_file() else []


def _with_rules(path: Path, findings: Sequence[Finding]) -> str:
    """The file's own lines stay, with the user's comments on them."""
    lines = _rules_so_far(path)
    present = {tuple(line.partition("#")[0].split()) for line in lines}
    added = {_rule(each): each.message.splitlines()[0] for each in reversed(findings)}
    lines += [f"{rule}  # {why}" for rule, why in sorted(added.items()) if tuple(rule.split()) not in present]
    text = "".join(f"{line}\n" for line in lines)
    if len(text.encode(errors="backslashreplace")) > LARGEST_FILE:
        raise InputError(f"{path}: rules for {len(added):,} findings are more than the 1 MiB that the file may be")
    return text


def _rule(finding: Finding) -> str:
    """As narrow as what the finding groups."""
    name, places = grouped_by(finding)
    words = [_word(without_folder(each)) for each in places if each] or ["*"]
    if finding.kind == "stream-race" and _BY_THE_HOST in finding.instruction:
        words[-1] = f"*{_BY_THE_HOST}*"  # its own line is known only where a watchpoint can be had
    elif finding.kind in RACES and not finding.other and any(places):
        words *= 2  # an instruction that races with itself
    return "  ".join([finding.kind, _word(name) or "*", " & ".join(words)])


def _word(text: str) -> str:
    return re.sub(r"[\s#*&]", "?", text)
