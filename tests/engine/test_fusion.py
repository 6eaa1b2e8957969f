"""Fused code computes what the separate handlers do."""

import random

import numpy as np
import pytest
from engine.fusing import fuse_everything
from engine.tour import SPEED_KERNELS
from programs.compare import Build, describe_difference, run_on_emulator, run_on_host
from programs.generator import generate
from semantics.harness import run

import wavetank as wt
from wavetank.engine.lowering.handlers import Handlers

# {v} is any of a few VGPRs, {w} a pair of them, {s} an SGPR, and {m} a lane mask, so that results feed each other.
_EVERYWHERE = [
    "v_mov_b32 {v}, {v}",
    "v_mov_b32 {v}, {s}",
    "v_xor_b32 {v}, 0x9e3779b9, {v}",
    "v_add3_u32 {v}, {v}, {s}, 7",
    "v_mul_lo_u32 {v}, {v}, {v}",
    "v_lshlrev_b64 {w}, {v}, {w}",
    "v_add_co_u32 {v}, {m}, {v}, {v}",
    "v_cmp_lt_u32_e64 {m}, {v}, {v}",
    "v_cmp_gt_i64_e64 {m}, {w}, {w}",
    "v_cndmask_b32_e64 {v}, {v}, {v}, {m}",
    "v_readfirstlane_b32 {s}, {v}",
    "v_writelane_b32 {v}, {s}, 5",
    "v_mbcnt_lo_u32_b32 {v}, {s}, {v}",
    "v_mov_b32_dpp {v}, {v} row_shr:3 bank_mask:0xd",
    "v_xor_b32_dpp {v}, {v}, {v} quad_perm:[2,0,3,1] bound_ctrl:1",
    "s_add_u32 {s}, {s}, {s}",
    "s_cselect_b32 {s}, {s}, 0x1234",
    "s_xor_b{bits} {m}, {m}, {m}",
    "s_or_b{bits} {exec}, {exec}, {m}",
    "s_or_b{bits} {exec}, {exec}, {m}",
    "s_mov_b{bits} {exec}, -1",
    "s_mov_b{bits} {m}, {exec}",
    "s_and_saveexec_b{bits} {m}, {m}",
    "s_bcnt1_i32_b{bits} {s}, {m}",
]
_BY_TARGET = {
    "gfx942": [
        "v_addc_co_u32_e64 {v}, {m}, {v}, {v}, {m}",
        "v_cmpx_ne_u32_e64 {m}, {v}, {v}",
        "v_mov_b32_dpp {v}, {v} row_bcast:31",
    ],
    "gfx1201": [
        "v_add_co_ci_u32_e64 {v}, {m}, {v}, {v}, {m}",
        "v_cmpx_gt_u32_e64 {v}, {v}",
        "v_mov_b32_dpp {v}, {v} row_mirror fi:1",
    ],
}


def random_snippet(rng, target, wave_size):
    wide = wave_size == 64
    choices = {
        "{v}": [f"v{n}" for n in range(4)],
        "{w}": ["v[0:1]", "v[2:3]"],
        "{s}": ["s0", "s1", "s2"],
        "{m}": ["vcc", "s[2:3]", "s[4:5]"] if wide else ["vcc_lo", "s2", "s4"],
        "{exec}": ["exec" if wide else "exec_lo"],
        "{bits}": [str(wave_size)],
    }
    text = "\n".join(rng.choices(_EVERYWHERE + _BY_TARGET[target], k=25))
    for hole, names in choices.items():
        while hole in text:
            text = text.replace(hole, rng.choice(names), 1)
    return f"s_branch 1f\n1:\n{text}\ns_branch 2f\n2:"


@pytest.mark.parametrize(("target", "wave_size"), [("gfx942", 64), ("gfx1201", 32), ("gfx1201", 64)])
def test_random_runs_of_dependent_instructions(target, wave_size, monkeypatch):
    rng, numbers = random.Random(wave_size), np.random.default_rng(1)
    snippets = [random_snippet(rng, target, wave_size) for _ in range(8)]
    inputs = {f"v{n}": numbers.integers(0, 2**32, (8, wave_size), np.uint32) for n in range(4)}
    inputs |= {f"s{n}": numbers.integers(0, 2**32, 8, np.uint32) for n in range(6)}
    inputs["exec"] = numbers.integers(0, 2**wave_size, 8, np.uint64)
    inputs["exec"][:4] = 2**wave_size - 1
    outputs = [*inputs, "vcc", "scc"]
    separate = run(target, snippets, inputs, outputs, wave_size=wave_size)
    fuse_everything(monkeypatch)
    fused = run(target, snippets, inputs, outputs, wave_size=wave_size)
    for snippet, expected, actual in zip(snippets, separate, fused, strict=True):
        for name in outputs:
            np.testing.assert_array_equal(actual[name], expected[name], f"{name} after\n{snippet}")


@pytest.mark.parametrize("build", [Build("gfx942", 64, False, 2), Build("gfx1201", 32, True, 2)], ids=str)
def test_a_fused_program_matches_the_host(build, tmp_path, monkeypatch):
    program, path = generate(0), tmp_path / "program.c"
    path.write_text(program.source)
    fuse_everything(monkeypatch)
    assert describe_difference(program, run_on_host(program, path), run_on_emulator(program, path, build)) is None


def test_a_loop_is_fused_once_it_is_hot_and_keeps_its_count(monkeypatch):
    runs, fused = [], Handlers.fused
    monkeypatch.setattr(Handlers, "fused", lambda self, run: runs.append(run) or fused(self, run))
    kernel, out = wt.compile(SPEED_KERNELS, "gfx1100")["alu"], np.zeros(256, np.uint32)
    counts = [kernel.launch(out, rounds, grid=1, block=256).instructions for rounds in (4, 8)]
    assert not runs

    rounds = 20_000
    count = kernel.launch(out, rounds, grid=1, block=256).instructions
    assert runs
    assert count == counts[0] + (counts[1] - counts[0]) * (rounds // 4 - 1)
    expected = np.arange(1, 257, dtype=np.uint32)
    for k in range(rounds):
        expected ^= expected << 13
        expected ^= expected >> 17
        expected ^= expected << 5
        expected += k
    np.testing.assert_array_equal(out, expected)
