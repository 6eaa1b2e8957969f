"""The timing model, against published rates and times and against cycles counted by hand."""

import numpy as np
import pytest
from runtime.building import assembled

from benchmarks.accuracy import micro, packed
from tests.profile.building import ONE_UNIT, copied, profiled, words
from wavetank.profile.observer import TraceLimits
from wavetank.profile.profiler import ProfileSettings


def cycles_each(text, target, waves=1, **directives):
    """Of further repetitions, in one workgroup."""
    block = waves * (64 if target.startswith("gfx9") else 32)
    kernels = (assembled(f".rept {count}\n{text}\n.endr", target, **directives) for count in (16, 48))
    few, many = (each.launch(grid=1, block=block, profile=True).profile.modelled.cycles for each in kernels)
    return (many - few) / 32


WIDE = {"next_free_vgpr": 64}
WIDE_CDNA = WIDE | {"accum_offset": 64}


@pytest.mark.parametrize(
    ("target", "text", "cycles"),
    [
        ("gfx90a", "v_mfma_f32_32x32x8f16 v[16:31], v[0:1], v[2:3], v[16:31]", 64),
        ("gfx942", "v_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[2:3], v[16:31]", 32),
        ("gfx942", "v_mfma_f64_16x16x4_f64 v[16:23], v[0:1], v[2:3], v[16:23]", 32),
        ("gfx950", "v_mfma_f32_16x16x32_f16 v[16:19], v[0:3], v[4:7], v[16:19]", 16),
        ("gfx1100", "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]", 32),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[4:7], v[16:23]", 16),
        ("gfx1201", "v_wmma_i32_16x16x32_iu4 v[16:23], v[0:1], v[4:5], v[16:23]", 8),
        ("gfx1250", "v_wmma_f32_16x16x32_f16 v[16:23], v[0:7], v[8:15], v[16:23]", 8),
    ],
)
def test_matrix_instructions_take_their_published_cycles(target, text, cycles):
    assert cycles_each(text, target, **(WIDE_CDNA if target.startswith("gfx9") else WIDE)) == cycles


def test_vector_work_hides_behind_an_mfma_but_not_behind_a_wmma():
    mfma = "v_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[2:3], v[16:31]\n" + "v_mov_b32 v40, 0\n" * 4
    wmma = "v_wmma_f32_16x16x16_f16 v[16:23], v[0:7], v[8:15], v[16:23]\n" + "v_mov_b32 v40, 0\n" * 4
    assert (cycles_each(mfma, "gfx942", **WIDE_CDNA), cycles_each(wmma, "gfx1100", **WIDE)) == (32, 36)


def test_other_waves_fill_the_gaps_of_a_dependent_chain():
    chain = "v_add_f32 v1, v1, v1"
    assert cycles_each("v_add_f32 v1, v2, v2", "gfx1100") == 1
    assert [cycles_each(chain, "gfx1100", waves, workgroup_processor_mode=1) for waves in (1, 16, 32)] == [5, 5, 8]


def test_a_wait_exposes_the_latency_of_lds():
    load, lds = "ds_load_b32 v1, v2\n", {"group_segment_fixed_size": 64}
    assert cycles_each(load + "s_waitcnt lgkmcnt(0)", "gfx1100", **lds) == 32 + 1
    assert cycles_each(load + "s_waitcnt lgkmcnt(3)", "gfx1100", **lds) == pytest.approx(33 / 4, abs=0.5)


def test_lds_stores_take_their_published_cycles():
    texts, lds = ("ds_write_b32 v2, v4", "ds_write_b128 v2, v[4:7]"), {"group_segment_fixed_size": 64}
    assert [cycles_each(text, "gfx942", **lds) for text in texts] == [8, 20]


@pytest.mark.parametrize(
    ("size", "is_warm", "published"), [(8 << 10, True, 119), (1 << 20, True, 213), (1 << 20, False, 885)]
)
def test_latencies_of_mi300x(size, is_warm, published):
    assert micro.latency("gfx942", size, is_warm=is_warm) == pytest.approx(published, rel=0.05)


def test_a_stream_is_bound_by_dram():
    profile = copied(4096, target="gfx90a")
    assert "DRAM" in profile.bottleneck
    assert 2 * 4096 * 4096 / profile.seconds == pytest.approx(1370e9, rel=0.1)
    assert copied(4096, target="gfx90a", profile={"dram_gb_per_second": 819}).seconds == pytest.approx(
        2 * profile.seconds, rel=0.1
    )


@pytest.mark.parametrize("target", ["gfx942", "gfx1201", "gfx1250"])
def test_a_barrier_makes_one_wave_wait_for_another(target):
    first, last, apart, together = (
        profiled("relay", words(256), *arguments, target=target)
        for arguments in ((4000, 0, 0), (0, 4000, 0), (4000, 4000, 0), (4000, 4000, 1))
    )
    assert apart.seconds == pytest.approx(max(first.seconds, last.seconds), rel=0.05)
    assert together.seconds == pytest.approx(first.seconds + last.seconds, rel=0.05)
    assert "barrier" in together.modelled.stalls and "barrier" not in apart.modelled.stalls


def test_atomics_on_one_address_take_turns():
    one, spread = (profiled("count", words(1 << 16), mask, grid=256, target="gfx90a") for mask in (0, 0xFFFF))
    assert one.modelled.cycles > 1 << 16 > 4 * spread.modelled.cycles


def test_a_pair_of_simds_shares_a_data_mover():
    group0 = "s_mov_b32 s8, 1\ns_mov_b32 s9, 0\ns_or_b32 s11, s11, 0x80000000\n"
    # 64 rows of 1,024 bytes.
    values = (0, 1024 << 16, 64 << 16, 1024 << 16, 64, 1024, 0, 0)
    group1 = "".join(f"s_mov_b32 s{12 + place}, {value}\n" for place, value in enumerate(values))
    body = f"s_load_b64 s[10:11], s[0:1], 0\ns_wait_kmcnt 0\n{group0}{group1}"
    body += "tensor_load_to_lds s[8:11], s[12:19]\ns_wait_tensorcnt 0"
    kernel = assembled(body, "gfx1250", kernarg_size=8, group_segment_fixed_size=65536)
    slow, data = {"mover_bytes_per_cycle": 4}, np.zeros(65536, np.uint8)
    profiles = [kernel.launch(data, grid=1, block=32 * waves, profile=slow).profile for waves in (1, 2, 4)]
    assert [round(each.modelled.cycles / (65536 / 4)) for each in profiles] == [1, 2, 2]
    assert (profiles[0].load_lines, profiles[0].bottleneck) == (512, "tensor data mover")


def test_the_gap_between_the_two_orders_of_loads_is_on_gfx1151_alone():
    rounds, profiles = 8, {}
    for (target, order), published in packed.PUBLISHED.items():
        profiles[target, order] = profile = packed.profile(target, order, "q8", rounds=rounds)
        assert 1 / 1.35 < 1e6 * profile.seconds * packed.ROUNDS / rounds / published[0] < 1.35
    gaps = [profiles[target, "LLVM"].seconds / profiles[target, "ACO"].seconds for target in ("gfx1151", "gfx1100")]
    assert gaps[0] > 2 and gaps[1] < 1.3
    top = profiles["gfx1151", "LLVM"].diagnoses[0]
    assert top.kind == "cache-refetching" and "evicted from L2" in top.message and len(top.addresses) >= 16


def worked(profile, groups=203):
    return profiled("work", words(256 * groups), 64, grid=groups, profile=profile)


def test_a_large_grid_is_sampled_by_whole_resident_sets():
    whole, sampled = worked(ONE_UNIT), worked(ProfileSettings(ONE_UNIT, limits=TraceLimits(enough_work=30_000)))
    assert whole.modelled.sampled_workgroups == 203 and "replayed" not in str(whole)
    assert sampled.modelled.sampled_workgroups in (19, 27) and "of 203 workgroups" in str(sampled)
    assert sampled.exact == whole.exact
    assert sampled.seconds == pytest.approx(whole.seconds, rel=0.1)


def test_a_full_trace_says_what_it_dropped():
    limits = TraceLimits(most_work=6000)
    whole, cut = (
        profiled("relay", words(2048), 2000, 2000, 1, grid=8, profile=each)
        for each in (True, ProfileSettings(limits=limits))
    )
    assert any("dropped the later" in note for note in cut.notes)
    assert cut.exact == whole.exact and cut.seconds > whole.seconds / 4


def test_a_sample_of_one_die_stands_for_the_whole_launch():
    machine, out = {"units": 16}, words(256 * 1024)
    sampled = profiled("work", out, 64, grid=1024, profile=ProfileSettings(machine, sample=True))
    assert np.flatnonzero(out.reshape(1024, 256).any(1)).tolist() == list(range(0, 256, 8))
    assert sampled.seconds == pytest.approx(worked(machine, 1024).seconds, rel=0.15)
    assert "Only 32 of 128 workgroups ran" in str(sampled)


def test_the_time_alone_is_that_of_a_whole_profile():
    whole, brief = (copied(40, profile=ProfileSettings(sample=True, time_only=flag)) for flag in (False, True))
    assert (brief.seconds, brief.bottleneck) == (whole.seconds, whole.bottleneck)
    assert brief.exact.resources == whole.exact.resources and whole.instructions and not brief.instructions
