"""Each kernel against NumPy, on each of its targets."""

import pytest
from triton_programs.cases import CASES

from wavetank.triton import emulate


@pytest.mark.parametrize(("name", "target"), [(name, each) for name, case in CASES.items() for each in case.targets])
def test_through_triton_and_as_a_code_object(name, target):
    case = CASES[name]
    arguments = case.arguments()
    with emulate(target):
        case.launch(arguments)
    case.verify(arguments)

    built, arguments = case.build(target), case.arguments()
    assert built.kernel.unsupported == []
    assert built.launch(*arguments, grid=case.grid, check=True).findings == []
    case.verify(arguments)
