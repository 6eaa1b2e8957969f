"""The default order wins the races that a GPU always wins, and a seed shuffles it."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cli.commands import refusal, wavetank
from runtime.building import assembled, assembly
from semantics.test_tensors import Descriptor

import wavetank as wt

SOURCE = Path(__file__).with_name("schedule.hip")
SEEDS = range(12)
each_target = pytest.mark.parametrize("target", ["gfx942", "gfx1201"])


@cache
def module(target="gfx942"):
    return wt.compile(SOURCE, target)


def zeros(count):
    return np.zeros(count, np.int32)


def through_lds(name, target, **options):
    out = zeros(256)
    run = module(target)[name].launch(out, zeros(256), grid=1, block=256, **options)
    return run, (out == 7).all()


def divide(grid, target, **options):
    values = np.arange(1, 1 + 128 * grid, dtype=np.int32) * 3
    run = module(target)["divide_by_the_first"].launch(values, grid=grid, block=128, **options)
    return run, (values == np.arange(1, 1 + 128 * grid)).all()


def split_sum(grid, target, **options):
    sums = np.full(grid, -1000, np.int32)
    run = module(target)["split_sum"].launch(sums, zeros(2), 20, grid=grid, block=256, **options)
    return run, (sums == grid).all()


RACES = {
    "LDS is overwritten long after the reads": (through_lds, "overwrite_lds", "lds-race"),
    "LDS is read long after the write": (through_lds, "read_lds_late", "lds-race"),
    "a wave overwrites what the others read first": (divide, 1, "global-race"),
    "a workgroup overwrites what the others read first": (divide, 8, "global-race"),
    "a few workgroups clear what all add to": (split_sum, 3, "global-race"),
    "many workgroups clear what all add to": (split_sum, 100, "global-race"),
}


@each_target
@pytest.mark.parametrize("name", RACES)
def test_a_race_is_won_by_default_and_lost_under_some_seed(name, target):
    race, which, _ = RACES[name]
    assert all(race(which, target, threads=threads)[1] for threads in (1, 2, 5))
    assert not all(race(which, target, schedule=seed)[1] for seed in SEEDS)


@pytest.mark.parametrize("name", RACES)
def test_the_checks_report_it_in_any_order(name):
    race, which, kind = RACES[name]
    run, is_right = race(which, "gfx942", check=True)
    assert is_right and kind in run.findings.totals
    assert kind in race(which, "gfx942", check=True, schedule=1)[0].findings.totals


@each_target
@pytest.mark.parametrize("schedule", [None, *range(5)])
def test_correct_kernels_give_the_same_bytes_under_every_seed(schedule, target):
    values = np.random.default_rng(0).integers(-99, 99, (700, 256), np.int32)
    total, partial = zeros(1), zeros(700)
    module(target)["reduce"].launch(total, partial, values, grid=700, block=256, schedule=schedule)
    assert total == values.sum() and (partial == values.sum(1)).all()

    counts, out = np.eye(1, 41, dtype=np.int32)[0], zeros((40, 64))
    module(target)["chain"].launch(counts, out, grid=40, block=128, schedule=schedule, max_instructions=10**8)
    assert (np.arange(1, 41) == out.T).all()


def tickets(grid, **options):
    out = zeros(1 + grid)
    module()["draw_tickets"].launch(out, grid=grid, block=1024, **options)
    return out[1:]


def test_a_seed_fixes_the_order_and_only_resident_workgroups_change_places():
    first, again, other = (tickets(2000, schedule=seed, threads=threads) for seed, threads in ((0, 1), (0, 4), (1, 4)))
    assert (first == again).all() and (first != other).any()
    assert sorted(first) == tickets(2000, threads=1).tolist() == list(range(2000))
    assert 100 < abs(first - np.arange(2000)).max() < 700  # an MI300X holds 608 of these


def test_a_shuffled_launch_is_counted_and_modelled_alike():
    def profile(**options):
        arrays = zeros(1), zeros(40), zeros((40, 256))
        return module()["reduce"].launch(*arrays, grid=40, block=256, profile=True, **options)

    plain, shuffled = profile(), profile(schedule=3)
    assert plain.instructions == shuffled.instructions
    assert plain.profile.modelled.cycles == pytest.approx(shuffled.profile.modelled.cycles, rel=0.1)


@pytest.mark.parametrize(
    ("value", "words"), [(-1, "from 0 to"), (1 << 64, "from 0 to"), (True, "whole"), ("7", "whole")]
)
def test_a_bad_seed_is_refused(value, words):
    with pytest.raises(wt.InputError, match=f"schedule .*{words}"):
        tickets(1, schedule=value)


def test_commands_take_the_seed(tmp_path):
    line = f"run {SOURCE} draw_tickets {tmp_path}/out.npy=i32:51 --grid 50 --block 1024 --target gfx942 --schedule"
    wavetank(f"{line} 5")
    assert (np.load(tmp_path / "out.npy")[1:] == tickets(50, schedule=5)).all()
    assert "schedule is -5" in refusal(f"{line} -5")


# Copies to LDS. Each kernel has 1 in LDS, copies 2 over it, does something, and stores what it then finds there.

_GFX9 = (
    "s_mov_b32 m0, 0\ns_nop 0\nglobal_load_{} v0, s[4:5] {}",
    "global_load_dword v3, v0, s[4:5]",
    "s_waitcnt vmcnt({})",
)
_ASYNC = "global_load_async_to_lds_b32 v{}, v0, s[4:5]"
_TENSOR = "tensor_load_to_lds s[{0}:{1}], s[24:31]"
# The target, the copy, a later operation on its counter, and the wait.
COPIES = {
    "gfx90a": ("gfx90a", _GFX9[0].format("dword", "lds"), *_GFX9[1:]),
    "gfx950": ("gfx950", _GFX9[0].format("lds_dword", ""), *_GFX9[1:]),
    "async": ("gfx1250", _ASYNC.format(0), _ASYNC.format(4), "s_wait_asynccnt {}"),
    "tensor": ("gfx1250", _TENSOR.format(20, 23), _TENSOR.format(32, 35), "s_wait_tensorcnt {}"),
}


@cache
def copying_kernel(name, between):
    target, copy, later, wait = COPIES[name]
    between = between.format(later=later, wait_0=wait.format(0), wait_1=wait.format(1))
    if target == "gfx1250":
        load, write, read, store, idle = "s_load_b128", "ds_store_b32", "ds_load_b32", "global_store_b32", "s_wait_idle"
        words = Descriptor((32, 1), (32, 1), (32,), lds=0).words(0)[0][:12]
        setup = [f"s_mov_b32 s{20 + number}, {word}" for number, word in enumerate(words)]
        setup += ["s_mov_b32 s22, s4", "s_or_b32 s23, s23, s5", "s_mov_b64 s[34:35], s[22:23]", "s_mov_b32 s32, s20"]
        setup += ["s_mov_b32 s33, 512", "v_add_nc_u32 v4, 512, v0"]
    else:
        load, write, read, store = "s_load_dwordx4", "ds_write_b32", "ds_read_b32", "global_store_dword"
        idle, setup = "s_waitcnt lgkmcnt(0)", []
    lds_wait = "s_wait_dscnt 0" if target == "gfx1250" else idle
    lines = [f"{load} s[4:7], s[0:1], 0", "v_lshlrev_b32 v0, 2, v0", "v_mov_b32 v1, 1", f"{write} v0, v1", idle, *setup]
    lines += [copy, between, f"{read} v2, v0", lds_wait, f"{store} v0, v2, s[6:7]"]
    return assembled("\n".join(lines), target, group_segment_fixed_size=1024)


def found_in_lds(name, between, **options):
    out = zeros(32)
    copying_kernel(name, between).launch(np.full(32, 2, np.int32), out, grid=1, block=32, **options)
    (value,) = set(out.tolist())
    return value


LONG = "s_mov_b32 s8, 300\nagain:\ns_sub_u32 s8, s8, 1\ns_cbranch_scc0 again"


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_lands_at_its_wait_or_after_a_while(name):
    def under_seeds(between):
        return {found_in_lds(name, between, schedule=seed) for seed in SEEDS}

    for too_soon in ("s_nop 0", "{wait_1}", "s_branch next\nnext:"):
        assert found_in_lds(name, too_soon) == 1
    for enough in ("{wait_0}", "{later}\n{wait_1}", "s_branch next\nnext:\n{later}\ns_branch last\nlast:\n{wait_1}"):
        assert found_in_lds(name, enough) == 2 and under_seeds(enough) == {2}
    assert found_in_lds(name, LONG) == 2 and under_seeds(LONG) == {1, 2}


def test_a_full_counter_lands_the_oldest_copy():
    many = ".rept 63\n{later}\n.endr"
    assert {found_in_lds("gfx950", many, schedule=seed) for seed in [None, *SEEDS]} == {2}


def test_opt_verifies_a_kernel_that_lacks_the_wait_for_its_copy(tmp_path):
    lines = ["s_load_dwordx4 s[4:7], s[0:1], 0", "v_lshlrev_b32 v0, 2, v0", COPIES["gfx950"][1], "ds_read_b32 v2, v0"]
    text = assembly("\n".join([*lines, "global_store_dword v0, v2, s[6:7]"]), "gfx950", group_segment_fixed_size=256)
    (tmp_path / "k.s").write_text(text)
    np.save(tmp_path / "in.npy", np.arange(64, dtype=np.int32))
    line = f"opt {tmp_path}/k.s --target gfx950 -O0 --json --verify {tmp_path}/in.npy {tmp_path}/out.npy=i32:64"
    for options in ("", "--schedule 3"):
        assert wavetank(f"{line} --grid 1 --block 64 {options}").json["verified"]
