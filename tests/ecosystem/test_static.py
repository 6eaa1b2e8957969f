"""AMD's own assembly kernels under the default static checks.

Each finding that remains breaks a rule that the manual, or a report of a wrong result, gives. Most of the kernels
presumably pass on hardware, where a load lands, or an instruction issues, with time to spare; nothing promises that.
"""

import pytest
from ecosystem.known import Bug, assert_only

from tools.shipped_kernels import TENSILE_TARGETS, aiter_kernels, tensile_kernels
from wavetank.checks.static.run import check_kernel, static_log

READ, OVERWRITTEN = "* is read while a load *", "* is overwritten while a load *"
AFTER_VALU, AFTER_MFMA = "too soon after a vector instruction writes it*", "too soon after an MFMA writes it*"
SHORT_OF_MFMA = "the manual's table of MFMA distances asks for more wait states than there are"

AITER = [
    Bug("missing-wait", "fmoe_*", "the results are added to global memory with no wait for their LDS reads", READ),
    Bug("missing-wait", "fmoe_*_192", "v44 is reused with no wait for the load into it", OVERWRITTEN),
    Bug("missing-wait", "fmoe_*_32x192", "v44 is reused with no wait for the load into it", OVERWRITTEN),
    Bug("missing-wait", "fmoe_*_atm_inlv_*", "vmcnt(30) follows only 29 later loads, in straight code", READ),
    Bug("missing-wait", "fmoe_int4fp8_*", "round the main loop, vmcnt(21) follows only 20 later loads", READ),
    Bug("missing-wait", "mla_*", "a loaded index is scaled after a vmcnt that is too high for it", READ),
    Bug("missing-wait", "mla_a8w8_*_gqaratio16*", "lgkmcnt leaves an MFMA's operand in flight, round the loop", READ),
    Bug("missing-wait", "mla_a8w8_*_gqaratio16", "if the main loop is skipped, a load is still pending", OVERWRITTEN),
    Bug("missing-wait", "pa_*_noquant_*", "a loaded index is scaled after vmcnt(24), with 23 later loads", READ),
    Bug("missing-wait", "pa_*_pertoken*", "MFMAs take operands from LDS with no wait, in straight code", READ),
    Bug(
        "hazard",
        "pa_*_pertoken*",
        "DPP permutes a v_cndmask's result after 1 wait state, where the manual asks for 2",
        f"DPP reads * {AFTER_VALU}",
    ),
    Bug(
        "hazard",
        "topksoftmax_*",
        "v_readlane's SGPR is the next instruction's constant, where the manual asks for 2 wait states",
        f"s* is read {AFTER_VALU}",
    ),
    Bug(
        "hazard",
        "allreduce_rmsnorm_*",
        "a store's descriptor comes from v_readlane after 2 wait states, where the manual asks for 5",
        f"a memory instruction reads * {AFTER_VALU}",
    ),
    *(
        Bug(
            "hazard",
            kernel,
            "one lane swap follows another after 1 wait state, where the CDNA4 manual asks for 2",
            f"the lanes of * are permuted {AFTER_VALU}",
        )
        for kernel in ("fmha_fwd_*", "mla_a8w8_*")
    ),
    Bug(
        "hazard",
        "fmha_bwd_hd128_*",
        "an MFMA reads a lane swap's result after 1 wait state, where the manual asks for 2",
        f"an MFMA reads * {AFTER_VALU}",
    ),
    *(
        Bug("hazard", kernel, SHORT_OF_MFMA, f"* is read {AFTER_MFMA}")
        for kernel in ("fmha_fwd_hd128_*", "fmha_bwd_hd192_*", "fmoe_stage1_*_blockscale_*", "fmoe_*_smf_*", "mla_*")
    ),
    Bug(
        "hazard",
        "fmoe_*MXfp4_*",
        "two conversions fill bytes of one register back to back, which the CDNA4 manual forbids",
        "* too soon after a part of it is written*",
    ),
    Bug(
        "hazard",
        "f4gemm_*_noBpreShuffle_*",
        "a 16-byte store's data is overwritten at once, which gfx950 is reported to get wrong (LLVM 197267)",
        "* before a wide store has read it*",
    ),
]
TENSILE = {
    ("rocblas", "gfx90a"): [
        Bug(
            "missing-wait", "Cijk_*_DB_*", "accumulators are zeroed by LDS reads, and with K = 0 no wait follows", READ
        ),
    ],
    ("hipblaslt", "gfx90a"): [
        Bug("hazard", "Cijk_*", "the last MFMA's result is read one wait state early", f"* is read {AFTER_MFMA}"),
    ],
    ("hipblaslt", "gfx1201"): [
        Bug(
            "hazard",
            "Cijk_*",
            "the RDNA4 manual (5.7) requires s_wait_alu once a vector instruction has read the SGPR, and there is none",
            "* may be read before it has its new value*",
        ),
    ],
}


def findings_of(kernels):
    log = static_log(True, None, None)
    assert all(check_kernel(kernel._loaded.code, kernel._loaded.info, log) for kernel in kernels)
    return log.findings().as_json()["findings"]


def test_aiter():
    kernels = aiter_kernels(200)
    assert len(kernels) == 200
    assert_only(AITER, findings_of(kernels))


@pytest.mark.parametrize(
    ("library", "target"), [(library, target) for library, targets in TENSILE_TARGETS.items() for target in targets]
)
def test_tensile(library, target):
    kernels = tensile_kernels(library, target, 40 if target == "gfx90a" else 20)
    assert len(kernels) >= 20
    assert_only(TENSILE.get((library, target), []), findings_of(kernels))
