"""The emulator's layouts, and the tests' own, against tables from AMD's matrix instruction calculator."""

import json
from pathlib import Path

import numpy as np
import pytest
from semantics.matrix_model import Operation, matrix_mnemonics

from wavetank.isa import Encoding, File, Instruction, Operand
from wavetank.isa.matrix import matrix_shape
from wavetank.target import target_named

TABLES = Path(__file__).parents[3] / "shared" / "data" / "layouts"
FILES = {"gfx942": "gfx942.json", "gfx1100": "gfx11.json", "gfx1201": "gfx12.json"}

pytestmark = pytest.mark.skipif(not TABLES.is_dir(), reason="the calculator's tables are not beside the checkout")


def _published(layout, *, transposed=False):
    arrays = [np.reshape(layout[name], layout["shape"]) for name in ("lane", "bit")]
    return np.swapaxes(arrays, 2, 3) if transposed else np.array(arrays)


def _tabulate(place, shape, width):
    lane, slot = np.vectorize(place)(*np.indices(shape))
    return np.array([lane, slot * width])


@pytest.mark.parametrize(
    ("target", "wave_size"), [(name, size) for name in FILES for size in target_named(name).wave_sizes]
)
def test_layouts_match_the_calculator(target, wave_size):
    tables = json.loads((TABLES / FILES[target]).read_text())
    assert set(tables["instructions"]) == {name for name in matrix_mnemonics(target) if "mac_" not in name}
    for mnemonic, facts in tables["instructions"].items():
        a, b, d = (tables["layouts"][facts[f"wave{wave_size}"][name]] for name in "ABD")
        result = Operand("dst", File.VECTOR, 0, (max(d["bit"]) + d["bits"] + 31) // 32)
        shape = matrix_shape(Instruction(0, b"", mnemonic, Encoding.VOP3P, (result,)), target_named(target), wave_size)
        assert [shape.blocks, shape.rows, shape.columns, shape.k] == [facts[n] for n in ("blocks", "m", "n", "k")]

        model = Operation(target, wave_size, mnemonic)
        assert list(model.copies) == a["copies"] == b["copies"]
        for published, place, width, modelled in (
            (_published(a), shape.a_location, a["bits"], model.factor_layout(0)),
            (_published(b, transposed=True), shape.b_location, b["bits"], model.factor_layout(1)),
            (_published(d), shape.result_location, shape.result_slot_width, model.result_layout()),
        ):
            np.testing.assert_array_equal(_tabulate(place, published.shape[1:], width), published, err_msg=mnemonic)
            np.testing.assert_array_equal(modelled, published, err_msg=mnemonic)
