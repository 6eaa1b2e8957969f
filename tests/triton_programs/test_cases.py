"""Each kernel against NumPy, on each of its targets."""

import pytest
from ecosystem.known import assert_only
from triton_programs.cases import CASES
from triton_programs.releases import COMPILED_SINCE, MISCOMPILED, SWAPPED_FORMATS, needs

from wavetank.triton import emulate


@pytest.mark.parametrize(("name", "target"), [(name, each) for name, case in CASES.items() for each in case.targets])
def test_through_triton_and_as_a_code_object(name, target):
    if (name, target) in COMPILED_SINCE:
        needs(*COMPILED_SINCE[name, target])
    case, bug = CASES[name], MISCOMPILED.get((name, target))
    first = case.arguments()
    with emulate(target):
        case.launch(first)

    built, second = case.build(target), case.arguments()
    assert built.kernel.unsupported == []
    findings = built.launch(*second, grid=case.grid, check=True).findings
    assert_only([bug] if bug else [], findings.as_json()["findings"])
    for arguments in (first, second):
        if bug is SWAPPED_FORMATS:
            pytest.raises(AssertionError, case.verify, arguments)
        else:
            case.verify(arguments)
