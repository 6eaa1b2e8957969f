"""Every vector ALU instruction against its model, and the float ones again under each mode."""

import numpy as np
import pytest
from semantics import vector_conversion_models as conversions
from semantics import vector_float_models as floats
from semantics import vector_integer_models as integers
from semantics.harness import FloatMode
from semantics.vector_cases import Case, check
from semantics.vector_formats import DOWN, F16, F32, TOWARD_ZERO, UP

from wavetank.semantics.vector.frame import DEFINITIONS

ROUNDED = floats.ROUNDED + conversions.ROUNDED
FLOAT = ROUNDED + floats.EXTREMES + floats.OTHERS + floats.BFLOATS + conversions.ORDINARY
SMALL = conversions.FROM_SMALL + conversions.TO_FP8 + conversions.TO_SMALLER
CASES = integers.ARITHMETIC + integers.BITS + integers.COMPARISONS + FLOAT + SMALL
ZERO_TESTS = [
    Case("v_cmp_{eq,lt}_f{16,32,64}", "mask <- T T", integers.compare),
    Case("v_cmp_class_f32", "mask <- T u32", integers.is_in_class, flushes="never"),
]


def starting_with(*names):
    found = [case for case in CASES if str(case) in names]
    assert {str(case) for case in found} == set(names)
    return found


# RDNA differs in its 16-bit halves, in v_cmpx, in the width of masks, and in the denormals of dot products.
FAMILY_DEPENDENT = starting_with(
    "v_add_f16",
    "v_fma_f16",
    "v_cvt_f16_f32",
    "v_mad_u16",
    "v_sat_pk_u8_i16",
    "v_alignbit_b32",
    "v_cmp_class_f16",
    "v_add_co_u32",
    "v_div_fmas_f32",
    "v_min_f16",
    "v_dot2_f32_f16",
)


def test_every_instruction_has_a_case():
    defined = {name for name, (function, _) in DEFINITIONS.items() if ".vector." in function.__module__}
    assert defined == {mnemonic for case in CASES for mnemonic in case.mnemonics}


def test_the_models_round_as_numpy_does():
    values = np.random.default_rng(1).standard_normal(2000) * 2.0 ** np.linspace(-160, 135, 2000)
    with np.errstate(over="ignore"):
        for kind, dtype in ((F16, np.float16), (F32, np.float32)):
            assert [kind.round(value) for value in values.tolist()] == values.astype(dtype).tolist()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_default_mode(case):
    check(case)


@pytest.mark.parametrize("case", FAMILY_DEPENDENT, ids=str)
def test_rdna_too(case):
    check(case, on_both_families=True)


@pytest.mark.parametrize("case", FLOAT + ZERO_TESTS, ids=str)
def test_flushed_denormals(case):
    check(case, FloatMode(denorm_32=0, denorm_16_64=0))


@pytest.mark.parametrize("settings", [(1, 2), (2, 1)], ids=str)
@pytest.mark.parametrize("case", starting_with("v_mul_f16", "v_cvt_f16_f32", "v_fma_mix_f32", "v_med3_f16"), ids=str)
def test_inputs_and_results_flush_separately(case, settings):
    check(case, FloatMode(denorm_32=settings[0], denorm_16_64=settings[1]))


@pytest.mark.parametrize("case", ROUNDED + starting_with("v_rndne_f16", "v_cvt_pk_f16_f32", "v_pk_fma_bf16"), ids=str)
def test_rounding_down(case):
    check(case, FloatMode(round_32=DOWN, round_16_64=DOWN))


@pytest.mark.parametrize("roundings", [(UP, TOWARD_ZERO), (TOWARD_ZERO, UP)], ids=str)
@pytest.mark.parametrize("case", starting_with("v_fma_f16", "v_cvt_f16_f32", "v_div_fixup_f16"), ids=str)
def test_each_width_has_its_own_rounding(case, roundings):
    check(case, FloatMode(round_32=roundings[0], round_16_64=roundings[1]))


@pytest.mark.parametrize(
    "case",
    [
        Case("v_min_f{16,32,64}", "T <- T T", floats.of_two(min)),
        Case("v_max3_f32", "T <- T T T", floats.of_three(max, max)),
        Case("v_med3_f32", "T <- T T T", floats.median),
    ],
    ids=str,
)
def test_a_signalling_nan_loses_outside_ieee_mode(case):
    check(case, FloatMode(ieee=False))


@pytest.mark.parametrize("case", conversions.TO_FP8, ids=str)
def test_fp16_overflow_saturates_fp8(case):
    check(case, FloatMode(fp16_overflow=True))
