"""Host threads, atomics between them, and workgroups that wait for each other."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from runtime.building import HERE, assembled, from_file, output_of, python, zeros

import wavetank as wt

# A scheduler that starves a workgroup then fails its test, and does not hang it.
LIMIT = {"max_instructions": 2_000_000_000}


@pytest.fixture(params=["gfx942", "gfx1201"])
def module(request):
    return from_file("threads.hip", request.param)


def scrambled(x, rounds):
    for _ in range(rounds):
        x = x * np.uint32(1664525) + x[:, ::-1]
    return x


def test_atomics_lose_nothing(module):
    items = 4000 * 70
    counter, wide, real, tickets = zeros(1), np.zeros(1, np.uint64), np.zeros(1, np.float32), zeros(items)
    module["count"].launch(counter, wide, real, tickets, grid=4000, block=70, threads=4)
    assert (counter[0], wide[0], real[0]) == (items, items << 31, items)
    assert (tickets == 1).all()


@pytest.mark.parametrize("threads", [1, 4])
def test_a_lock_excludes(module, threads):
    total = zeros(1)
    module["locked"].launch(zeros(1), total, grid=20_000, block=1, threads=threads, **LIMIT)
    assert total[0] == 20_000


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("polling", range(4), ids=["volatile", "acquire", "atomic", "sleeping"])
def test_workgroups_may_wait_for_later_ones(module, polling, threads):
    groups = 304 if polling == 3 else 40  # an MI300X holds one on each of its 304 CUs
    sums = zeros(groups, 256)
    module["chain"].launch(zeros(groups), sums, polling, grid=groups, block=256, lds=65536, threads=threads, **LIMIT)
    np.testing.assert_array_equal(sums, np.arange(groups, 0, -1)[:, None] * np.arange(256))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_barrier_across_the_grid(module, threads):
    values = zeros(4, 1201)
    values[0] = np.arange(1201)
    module["grid_barriers"].launch(zeros(1), values, 3, grid=1201, block=1, threads=threads, **LIMIT)
    np.testing.assert_array_equal(values[3], np.roll(values[0], -3))


@pytest.mark.parametrize("threads", [1, 48])
def test_workgroups_that_fill_an_mi300x_are_resident_together(threads):
    """Each takes all of a CU's registers and LDS, and waits for all the others."""
    body = """
        s_load_dwordx2 s[0:1], s[0:1], 0
        v_mov_b32 v0, 0
        v_mov_b32 v1, 1
        s_waitcnt 0
        global_atomic_add v0, v1, s[0:1]
     1: s_sleep 1
        s_load_dword s2, s[0:1], 0 glc
        s_waitcnt 0
        s_cmp_lt_u32 s2, 304 * 256
        s_cbranch_scc1 1b"""
    kernel, arrived = assembled(body, next_free_vgpr=512, accum_offset=256), zeros(1)
    kernel.launch(arrived, grid=304, block=256, lds=65536, threads=threads, **LIMIT)
    assert arrived[0] == 304 * 256


def test_a_wave_may_wait_for_a_later_one(module):
    out = zeros(5)
    module["first_wave_awaits_last"].launch(out, grid=5, block=256, **LIMIT)
    assert out.tolist() == [1, 2, 3, 4, 5]


def test_any_number_of_threads_gives_the_same_result_and_count(module):
    start, counts = np.random.default_rng(0).integers(0, 2**32, (301, 128), np.uint32), set()
    for threads in (1, 2, 3, 16, 1024, None):
        x = start.copy()
        counts.add(module["scramble"].launch(x, 20, grid=301, block=128, threads=threads).instructions)
        np.testing.assert_array_equal(x, scrambled(start, 20))
    assert len(counts) == 1
    assert not [thread for thread in threading.enumerate() if thread.name == "wavetank"]


@pytest.mark.parametrize("threads", [1, 3])
def test_unwritten_lds_holds_nothing_from_other_workgroups(module, threads):
    out = np.ones(5000, np.uint32)
    module["read_unwritten"].launch(out, 9, grid=out.size, block=1, threads=threads)
    assert not out.any()


def test_python_threads_share_a_kernel_from_its_first_launch():
    module = wt.compile(HERE / "threads.hip", "gfx1100")
    together = threading.Barrier(6)

    def work(seed):
        together.wait()
        for groups in range(1, 30, 4):
            x = np.random.default_rng(seed).integers(0, 2**32, (groups, 128), np.uint32)
            expected = scrambled(x, 300)
            if seed == 0:
                with pytest.raises(wt.KernelFault):
                    module["scramble"].launch(x.copy(), 300, grid=groups + 1, block=128)
            module["scramble"].launch(x, 300, grid=groups, block=128, threads=1 + seed % 2)
            np.testing.assert_array_equal(x, expected)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_python_threads_check_and_profile_a_kernel_from_its_first_launch():
    start = np.random.default_rng(0).integers(0, 2**32, (3, 128), np.uint32)

    def observed(module, check):
        x = start.copy()
        run = module["scramble"].launch(x, 20, grid=3, block=128, check=check, profile=True)
        return x.tolist(), run.findings, run.profile

    expected = scrambled(start, 20).tolist(), [], observed(from_file("threads.hip"), False)[2]
    module, interval = wt.load(from_file("threads.hip")["scramble"]._loaded.code.data), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(observed, [module] * 6, [True, False] * 3)) == [expected] * 6
    finally:
        sys.setswitchinterval(interval)


def test_a_kernel_sees_what_python_stores_while_it_runs():
    arrived, values = np.array([2**32 - 1], np.uint32), zeros(2)  # its own arrival makes this 0, so it waits
    with ThreadPoolExecutor(1) as pool:
        launch = pool.submit(from_file("threads.hip")["grid_barriers"].launch, arrived, values, 1, grid=1, block=1)
        while arrived[0] and not launch.done():
            pass
        assert not launch.done()
        arrived[0] = 1
        assert launch.result(60).instructions > 0


def test_ctrl_c_while_a_thread_starts_stops_that_thread(monkeypatch):
    start, started = threading.Thread.start, []

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    kernel, flag = from_file("faults.hip")["endless"], np.zeros(1, np.int32)
    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        kernel.launch(flag, grid=8, block=64, threads=2)
    running, flag[0] = [thread.is_alive() for thread in started], 1
    assert running == [False]


def test_a_forked_process_can_launch():
    code = """
import multiprocessing
from runtime.building import from_file, zeros

def total(groups):
    out = zeros(1)
    from_file("threads.hip")["locked"].launch(zeros(1), out, grid=groups, block=1, threads=2)
    return int(out[0])

total(5000)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(total, [3000, 4000, 5000]))"""
    assert output_of(python(code)).strip() == "[3000, 4000, 5000]"
