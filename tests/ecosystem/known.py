"""The findings that remain in other people's software. Each is listed with why it is a true bug."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from wavetank.binary import plain_name


class Bug(NamedTuple):
    kind: str
    kernel: str  # its name in the source, with wildcards
    why: str
    message: str = "*"

    def explains(self, finding):
        is_here = finding["kind"] == self.kind and fnmatchcase(plain_name(finding["kernel"]), self.kernel)
        return is_here and fnmatchcase(finding["message"], self.message)


def assert_only(bugs, findings):
    """`findings` are as in JSON. A bug that is no longer found fails too: the checks may have gone blind to it."""
    unexplained = [each for each in findings if not any(bug.explains(each) for bug in bugs)]
    assert not unexplained, "\n".join(f"{plain_name(each['kernel'])}: {each}" for each in unexplained[:20])
    assert [bug for bug in bugs if not any(map(bug.explains, findings))] == []


HALF_REGISTER = Bug(
    "missing-wait",
    "*",
    "On gfx11 a load into half a register can disturb a vector instruction's use of the other half. The clang that"
    " built this leaves out the wait; LLVM has added it since (157795), for LDS loads too, so the cure is to build"
    " again",
    "*that is the other half of the register*",
)
