"""What a checked launch's findings say of its results."""

from wavetank.checks.findings import Findings

# Without the checks, an out-of-bounds access or a deadlock ends the launch.
_FAULTS = {"out-of-bounds", "barrier"}
FAULTED = "the kernel has a fault"


def has_faulted(findings: Findings) -> bool:
    return not _FAULTS.isdisjoint(findings.totals)


def is_in_doubt(findings: Findings) -> bool:
    """A suppressed race gives what a plain launch would, but a suppressed out-of-bounds load has made up its value."""
    return bool(findings.total) or "out-of-bounds" in findings.suppressed_kinds
