"""The table of instruction facts, against what LLVM says of the same instructions."""

import re
import shutil
import subprocess

import pytest
from asm.building import decoded, instructions
from isa.samples import ISAS, Sampler

import wavetank as wt
from wavetank.isa import Encoding, decode, families, mnemonics
from wavetank.isa.cache_policy import Scope, cache_policy
from wavetank.isa.properties import Direction, ExecutionUnit, Flow, properties_of
from wavetank.target import CacheBits, target_named


def memory_instructions(target):
    """Random instructions of each row of the memory formats, by mnemonic."""
    wave_size = target.wave_sizes[0]
    sampler = Sampler(target, wave_size)
    found = {}
    for layout, row in sampler.forms():
        if layout.encoding.name.startswith(("VOP", "SOP")):
            continue
        for _ in range(12):
            instruction = decode(sampler.encode(layout, row), 0, 0, target, wave_size)
            if instruction.encoding is not Encoding.UNKNOWN and not instruction.modifier("tfe"):
                found.setdefault(row.mnemonic, []).append(instruction)
    return found


@pytest.mark.parametrize("target", [each for each in ISAS if each.cache_bits is CacheBits.SCOPE_TH], ids=str)
def test_directions_are_those_by_which_llvm_names_temporal_hints(target):
    if not shutil.which("llvm-mc-22"):
        pytest.skip("needs llvm-mc-22")
    samples = memory_instructions(target)
    codes = "\n".join(str(list(each.code)) for some in samples.values() for each in some)
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target.name}", "--disassemble"]
    listing = subprocess.run(command, input=codes, capture_output=True, text=True).stdout
    theirs = dict(re.findall(r"^\s*(\w+) .* th:TH_(LOAD|STORE|ATOMIC)_", listing, re.MULTILINE))
    ours = {name: memory.direction.name for name in theirs if (memory := properties_of(samples[name][0]).memory)}
    assert len(ours) > 200
    assert ours == {name: theirs[name] for name in ours}


@pytest.mark.parametrize("target", ISAS, ids=str)
def test_widths_fill_the_registers_of_llvms_operands(target):
    for mnemonic, some in memory_instructions(target).items():
        for instruction in some:
            memory = properties_of(instruction).memory
            if memory and not (memory.is_copy or memory.is_atomic):
                moved = filter(None, map(instruction.operand, ("dst", "data", "data1")))
                assert -(-memory.lane_bytes // 4) == sum(each.dwords for each in moved), mnemonic


@pytest.mark.parametrize("target", ISAS, ids=str)
def test_scopes_are_those_that_clang_was_asked_for(target, tmp_path):
    scopes = ("WVFRNT", "DEVICE", "SYSTEM")
    load = "__scoped_atomic_load_n(x + __builtin_amdgcn_workitem_id_x(), __ATOMIC_RELAXED, __MEMORY_SCOPE_{})"
    loads = {scope: load.format(scope) for scope in scopes}
    loads["streaming"] = "__builtin_nontemporal_load(x + __builtin_amdgcn_workitem_id_x())"
    source = tmp_path / "loads.c"
    source.write_text(
        "".join(
            f"__attribute__((amdgpu_kernel)) void {name}(int *x, int *y) {{ y[0] = {value}; }}\n"
            for name, value in loads.items()
        )
    )
    policies = {}
    for name, kernel in wt.compile(source, target.name).kernels.items():
        accesses = ((each, properties_of(each)) for each in decoded(kernel))
        (policies[name],) = (
            cache_policy(each, target)
            for each, found in accesses
            if found.unit is ExecutionUnit.GLOBAL and found.memory and found.memory.direction is Direction.LOAD
        )
    assert policies["WVFRNT"].scope is Scope.CU
    assert policies["DEVICE"].scope is Scope.DEVICE
    # Where glc is the only bit, it serves for both.
    assert policies["SYSTEM"].scope is (Scope.DEVICE if "GLC" in target.cache_bits.name else Scope.SYSTEM)
    assert {name for name, policy in policies.items() if policy.is_coherent} == {"DEVICE", "SYSTEM"}
    assert {name for name, policy in policies.items() if policy.non_temporal} == {"streaming"}


@pytest.mark.parametrize(
    ("target", "line", "invalidates", "scope"),
    [
        ("gfx90a", "buffer_wbinvl1_vol", True, Scope.DEVICE),
        ("gfx942", "buffer_inv sc1", True, Scope.DEVICE),
        ("gfx942", "buffer_wbl2 sc0 sc1", False, Scope.SYSTEM),
        ("gfx1100", "buffer_gl0_inv", True, Scope.WORKGROUP),
        ("gfx1201", "global_wb scope:SCOPE_SYS", False, Scope.SYSTEM),
    ],
)
def test_what_a_cache_control_covers(target, line, invalidates, scope):
    (control,) = instructions([line], target)
    assert properties_of(control).invalidates == invalidates
    assert cache_policy(control, target_named(target)).scope is scope


def test_only_the_trap_of_abort_ends_a_wave():
    traps = instructions(["s_trap 2", "s_trap 3"], "gfx942")
    assert [properties_of(each).flow for each in traps] == [Flow.END, Flow.NEXT]


def test_every_family_has_a_member():
    names = {name for target in ISAS for name in mnemonics(target)}
    listed = {name: each for name, each in vars(families).items() if re.fullmatch("[A-Z_0-9]+", name)}
    assert [name for name, family in listed.items() if not any(each in family for each in names)] == []
