"""What older releases of Triton lack, and what they miscompile. tests/ecosystem runs these tests on each."""

from importlib import import_module

import pytest
import triton
from ecosystem.known import Bug

from wavetank.triton.versions import RELEASE

_GFX1250 = "cdna5" if RELEASE >= (3, 8) else "gfx1250"
cdna5 = import_module(f"triton.experimental.gluon.language.amd.{_GFX1250}")
cdna5_host = import_module(f"triton.experimental.gluon.amd.{_GFX1250}")
TWO_BY_TWO_WAVES = triton.language.constexpr([[0, 1], [1, 0]] if RELEASE >= (3, 7) else [2, 2])

_SHORT_LOOP = Bug(
    "hazard",
    "attention",
    "The loop ends in s_cbranch and s_branch. Its next turn is one wait state short, since it skips the s_branch",
    "a* is read too soon after an MFMA writes it*",
)
_NO_WAIT = Bug(
    "lds-race",
    "scan",
    "The fence before the loop's first barrier has lost its wait for the LDS read that ended the last turn",
    "LDS at * is overwritten while the read by wave * may be in flight",
)
_EARLY_MOVE = Bug(
    "hazard",
    "scaled_matmul",
    "The loop ends with a WMMA, and the first instruction after it overwrites one of its sources",
    "* is overwritten before a WMMA has read it*",
)
SWAPPED_FORMATS = Bug(
    "type-mismatch",
    "matmul",
    "The MFMA's operands are swapped but its opcode is not, so the result is wrong (mended by Triton's 9567)",
    "float8_* is decoded as float8_*",
)
# By case and target.
MISCOMPILED = {
    (3, 6): {
        ("attention", "gfx90a"): _SHORT_LOOP,
        ("causal-attention", "gfx942"): _SHORT_LOOP,
        **{("scan", target): _NO_WAIT for target in ("gfx1100", "gfx1151", "gfx1201", "gfx1250")},
        ("scaled-matmul", "gfx1250"): _EARLY_MOVE,
        ("fnuz-fp8-matmul", "gfx942"): SWAPPED_FORMATS,
    },
}.get(RELEASE, {})
# The first release that compiles each, and what the earlier ones lack.
COMPILED_SINCE = {
    ("fp8-matmul", "gfx1201"): ((3, 7), "products of e4m3 and e5m2 on gfx1201"),
    **{("scaled-matmul", target): ((3, 7), f"this dot_scaled on {target}") for target in ("gfx90a", "gfx942")},
}


def needs(release, feature):
    if release > RELEASE:
        pytest.skip(f"Triton {triton.__version__} lacks {feature}")
