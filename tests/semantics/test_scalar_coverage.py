"""Every scalar, control and cross-lane instruction has a meaning and a test, or is listed here as having neither."""

import re
from pathlib import Path

from semantics import test_scalar_floats, test_scalar_integers
from semantics.harness import TARGETS

from wavetank.isa import mnemonics
from wavetank.semantics import SEMANTICS
from wavetank.semantics.registry import expand
from wavetank.target import target_named

ALSO_IN_SCOPE = re.compile(
    r"s_mem(real)?time|s_prefetch_inst|ds_(swizzle|b?permute)"
    r"|v_(\w*lane|mbcnt|swap|movrel|accvgpr|s_|nop|pipeflush|clrexcp|illegal)"
)
UNSUPPORTED = {
    *expand("s_rfe{,_restore}_b64"),  # only a trap handler may use them
    *expand("s_cbranch_{g_fork,i_fork,join}", "s_setvskip", "s_subvector_loop_{begin,end}"),
    "s_alloc_vgpr",
}
IN_SCOPE = {
    mnemonic
    for target in TARGETS[:-1]
    for mnemonic, encodings in mnemonics(target_named(target)).items()
    if encodings[0].name.startswith("SOP") or ALSO_IN_SCOPE.match(mnemonic)
}


def test_every_instruction_has_a_meaning():
    assert IN_SCOPE - set(SEMANTICS) == UNSUPPORTED


def test_every_meaning_has_a_case():
    names = ["scalar_integers", "scalar_floats", "scalar_state", "control", "crosslane"]
    text = "".join(Path(__file__).with_name(f"test_{name}.py").read_text() for name in names)
    spelled_out = set(re.findall(r"\w+", text.replace(r"\n", " ")))
    tested = spelled_out | set(test_scalar_integers.CASES) | test_scalar_floats.CASES
    tested |= set(expand("s_barrier_{init,join,leave}", "s_get_barrier_state"))  # in clusters.hip
    assert IN_SCOPE & set(SEMANTICS) - tested == set()
