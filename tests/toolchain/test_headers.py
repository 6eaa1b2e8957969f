"""Runs kernels that use the HIP and OpenCL headers, and compares them with NumPy."""

from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal
from toolchain.device import module_of

import wavetank as wt

HERE = Path(__file__).parent
# Between them: three code object versions, both wave sizes, and the RDNA3 wave64 that shuffles differently.
BUILDS = [
    ("gfx90a", "-mcode-object-version=4"),
    ("gfx1100", "-mcode-object-version=5", "-mwavefrontsize64"),
    ("gfx1201",),
]


def compiled(name, build):
    return module_of((HERE / name).read_text(), name, *build)


@pytest.fixture(params=BUILDS, ids=" ".join)
def build(request):
    return request.param


@pytest.fixture
def hip(build):
    return compiled("kernels.hip", build)


@pytest.fixture(params=[BUILDS[0], BUILDS[2]], ids=" ".join)
def opencl(request):
    return compiled("kernels.cl", request.param)


@pytest.fixture
def wave_size(build):
    return 32 if build == ("gfx1201",) else 64


@pytest.fixture
def random():
    return np.random.default_rng(7)


def assert_columns(out, columns):
    assert len(columns) == out.shape[1]
    for number, column in enumerate(columns):
        assert_array_equal(out[:, number], column, err_msg=f"column {number}")


def test_hip_indices(hip, wave_size):
    out = np.zeros((24 * 30, 8), np.uint32)
    hip["indices"].launch(out, grid=(2, 3, 4), block=(5, 3, 2))
    assert_columns(out, [*np.indices((4, 3, 2, 2, 3, 5)).reshape(6, -1), 4, wave_size])


def test_only_the_lane_that_a_shuffle_reads_needs_a_value(hip, wave_size):
    count, out = np.array([5], np.int32), np.zeros((2, wave_size), np.int32)
    hip["broadcasts"].launch(count, out, grid=1, block=wave_size)
    assert count[0] == 7 and (out == [[5], [6]]).all()


def test_shuffles_reach_across_a_wave64_on_rdna2():
    test_hip_shuffles(compiled("kernels.hip", ("gfx1030", "-mwavefrontsize64")), 64)


def test_hip_shuffles(hip, wave_size):
    x = np.arange(128) * 3.25
    out = np.zeros((128, 6))
    hip["shuffles"].launch(x, out, grid=1, block=128)
    i = np.arange(128)
    lane, half = i % wave_size, wave_size // 2
    assert_columns(
        out,
        [
            x[i - lane + wave_size - 3],
            x[np.where(lane >= 3, i - 3, i)],
            x[np.where(i % 16 < 11, i + 5, i)],
            x[i ^ half],
            x[i // 8 * 8 + 2],
            np.trunc(x[np.where(lane < half, i + half, i)]),
        ],
    )


def test_hip_votes(hip, wave_size, random):
    x = np.concatenate([random.integers(0, 2, 64), np.zeros(64), np.ones(64)]).astype(np.int32)
    out = np.zeros((192, 10), np.uint64)
    hip["votes"].launch(x, out, grid=1, block=192)
    waves = x.reshape(-1, wave_size).astype(np.uint64)
    ballots = (waves << np.arange(wave_size, dtype=np.uint64)).sum(axis=1)
    ballot, some, every = (each.repeat(wave_size) for each in (ballots, waves.any(axis=1), waves.all(axis=1)))
    lanes, pairs = np.arange(192, dtype=np.uint64) % wave_size, x.reshape(-1, 2).all(axis=1).repeat(2)
    assert_columns(out, [ballot, ballot & 0xFF << lanes // 8 * 8, some, every, pairs, lanes, x.sum(), 0, 1, 1])


@pytest.mark.parametrize("build", [*BUILDS, ("gfx942", "-O0")], ids=" ".join)
def test_hip_shared_memory_constants_and_calls(hip):
    data = np.arange(128, dtype=np.int32)
    expected = (data * np.tile([4, 6], 64))[::-1]
    hip["reverse"].launch(data, grid=1, block=128, lds=512)
    assert_array_equal(data, expected)


def test_failed_assertion_traps():
    with pytest.raises(wt.KernelFault, match=r"kernels\.hip:\d+"):
        compiled("kernels.hip", BUILDS[2])["reverse"].launch(np.full(128, -1, np.int32), grid=1, block=128, lds=512)


def test_hip_atomics(hip, random):
    x = random.integers(-999, 999, 256, np.int32)
    ints, counters, wide = np.zeros(11, np.int32), np.zeros(2, np.uint32), np.zeros(1, np.uint64)
    floats, doubles = np.zeros(3, np.float32), np.zeros(2)
    ints[6] = -1
    hip["atomics"].launch(x, ints, counters, wide, floats, doubles, grid=2, block=128)
    total = x.sum()
    assert_array_equal(ints[:7], [total, -total, x.min(), x.max(), 0x55, np.bitwise_xor.reduce(x), 0x0F])
    assert (ints[7] + ints[8], ints[9], ints[10]) == (total, 7, 1)
    assert_array_equal([*counters, *wide], [256 % 100, -256 % 100, 256 << 40])
    assert_array_equal([*floats, *doubles], [total, x.max(), total, total, x.min()])


def test_hip_bits(hip, random):
    x = np.array([0, 1, 1 << 31, 0xFFFFFFFF, *random.integers(0, 1 << 32, 60)], np.uint32)
    out = np.zeros((64, 12), np.uint32)
    hip["bits"].launch(x, out, grid=1, block=64)
    for value, signed, row in zip(x.tolist(), x.view(np.int32).tolist(), out.tolist(), strict=True):
        wide, pair = value << 20, (value ^ 0xFFFFFFFF) << 32 | value
        picked = bytes(pair.to_bytes(8, "little")[i] for i in (3, 7, 4, 0))
        expected = [
            *(value.bit_count(), 32 - value.bit_length(), (value & -value).bit_length(), int(f"{value:032b}"[::-1], 2)),
            *(64 - wide.bit_length(), (wide & -wide).bit_length(), value * value >> 32, signed * 77 >> 32),
            *(int.from_bytes(picked, "little"), pair << 4 >> 32, min(value, 1000), max(signed, -5)),
        ]
        assert row == [number & 0xFFFFFFFF for number in expected]


def test_hip_vectors(hip, random):
    x = (random.integers(-99, 99, (64, 4)) / 4).astype(np.float32)
    out = np.zeros((64, 8), np.float32)
    hip["vectors"].launch(x, out, grid=1, block=64)
    moved = x + np.arange(1, 5)
    assert_columns(out, [*(1.75 * moved).T, np.rint(x[:, 0]), np.floor(x[:, 1]), 1, -moved[:, 3]])


def test_hip_half_and_bfloat16(hip, random):
    x = random.normal(size=(64, 2)).astype(np.float32)
    halves, brains, total = np.zeros((64, 6), np.float16), np.zeros((64, 6), bfloat16), np.zeros(64, np.float32)
    hip["narrow"].launch(x, halves, brains, total, grid=1, block=64)
    for out in (halves, brains):
        a, b = x.astype(out.dtype).T
        expected = [a, b, a * a, b * b, a + b, np.maximum(a, b)]
        assert_columns(out.astype(np.float32), [column.astype(np.float32) for column in expected])
    assert_array_equal(total, halves[:, 0].astype(np.float32) + brains[:, 1].astype(np.float32))


def test_opencl_indices(opencl):
    out = np.zeros((8 * 9 * 10, 8), np.uint32)
    opencl["indices"].launch(out, grid=(2, 3, 4), block=(5, 3, 2))
    z, y, x = np.indices((8, 9, 10)).reshape(3, -1)
    assert_columns(out, [z, y, x, y % 3, x // 5, 3, 8, 1])


def test_opencl_local_memory_and_atomics(opencl, random):
    x = random.integers(-999, 999, 128, np.int32)
    data, totals, count = x.copy(), np.zeros(3, np.int32), np.zeros(1, np.uint32)
    opencl["reverse"].launch(data, totals, count, grid=1, block=128)
    assert_array_equal(data, x[::-1])
    assert_array_equal([*totals, *count], [128 * x.max(), 9, 1, 3 * 128])


def test_opencl_float_vectors(opencl, random):
    x = random.uniform(-300, 300, (64, 4)).astype(np.float32)
    out, halves = np.zeros((64, 5, 4), np.float32), np.zeros((64, 4), np.float16)
    opencl["floats"].launch(x, out, halves, grid=1, block=64)
    mixed = np.stack([np.linalg.norm(x, axis=1), (x[:, :2] ** 2).sum(axis=1), x[:, 0] >= 0, x[:, 1] < 0], axis=1)
    expected = [np.exp(x / 100), x.clip(-1, 50), np.where(x < 0, 7, x), np.maximum(x, 2) + 1.5 * x, mixed]
    assert_allclose(out, np.stack(expected, axis=1), rtol=2e-6)
    assert_array_equal(halves, x.astype(np.float16))


def test_opencl_conversions(opencl, random):
    x = (random.integers(-1200, 1200, (64, 4)) / 4).astype(np.float32)
    out = np.zeros((64, 8, 4), np.int32)
    opencl["integers"].launch(x, out, grid=1, block=64)
    whole = x.astype(np.int64)
    assert_columns(
        out,
        [
            *(whole, np.rint(x), whole.clip(0, 255), whole.clip(-128, 127)),
            (x.astype(float) * 2**24).clip(-(2**31), 2**31 - 1),
            x.view(np.int32),
            abs(whole) + np.bitwise_count(whole.astype(np.uint32)),
            (whole + 2**31 - 1) >> 1,
        ],
    )


def test_opencl_1_2_source_that_names_no_vector():
    text = "kernel void k(global float *x) { size_t i = get_global_id(0); x[i] = max(tanh(x[i]), 0.0f); }"
    x = np.linspace(-3, 3, 64, dtype=np.float32)
    expected = np.maximum(np.tanh(x), 0)
    module_of(text, "k.cl", "gfx942", "-cl-std=CL1.2")["k"].launch(x, grid=2, block=32)
    assert_allclose(x, expected, rtol=1e-6)


def test_narrow_floats_are_as_irregular_as_rocms():
    """The values are those of ROCm 7.2's headers. tests/ecosystem compares the two on more inputs."""
    module, out = compiled("irregular.hip", ["gfx942"]), np.zeros((3, 28))
    for name, row in zip(("halves", "bfloat16s", "conversions"), out, strict=True):
        module[name].launch(np.float32([-1.75, 2.75, 1, 2.75 if name == "conversions" else 1]), row, grid=1, block=1)
    assert out[:2, :4].tolist() == [[0, 1, 0, 1], [1, 1, 0, 0]]
    assert out[2, :9].tolist() == [-1, -1, -1, 2048, 2048, 0x8080, 0x7F, 0x44407FFF, 0x46C34640]


def traps(kernel, *arguments, block):
    try:
        kernel.launch(*arguments, grid=1, block=block)
    except wt.KernelFault as fault:
        assert "trapped" in str(fault)
        return True
    return False


def assert_masks_and_flavours_are_checked(module, target):
    """tests/ecosystem holds ROCm's own headers to the same."""
    is_wave32, out = target != "gfx942", np.zeros(64, np.int32)
    for masks in ([15] * 4, [3, 3, 12, 12]):
        assert not traps(module["shuffle"], np.uint64(masks), out, block=4) and out[:4].tolist() == [1, 0, 3, 2]
    for masks in ([31] * 4, [3] * 4, [0] * 4, [3, 3, 15, 15], [12, 12, 3, 3], [3, 3, 12, 0]):
        assert traps(module["shuffle"], np.uint64(masks), out, block=4), masks
    assert traps(module["shuffle"], np.uint64([1 << 40 | 15] * 4), out, block=4) != is_wave32
    assert traps(module["shuffle"], np.uint64([0xFFFFFFFF] * 64), out, block=64) != is_wave32
    assert not traps(module["whole_wave"], out, block=64) and traps(module["whole_wave"], out, block=48)
    assert not traps(module["meet"], 15, block=4) and traps(module["meet"], 2**64 - 1, block=64) == is_wave32
    trapped = [traps(module["flavoured"], kind, 1.0, np.zeros(3, np.float32), block=1) for kind in (0, 2)]
    assert trapped == [target == "gfx942", target == "gfx1201"]  # E4M3, as OCP and as FNUZ
    assert traps(module["ocp"], np.ones(1, np.float32), block=1) == (target == "gfx942")


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_wrong_mask_or_flavour_of_fp8_traps(target):
    assert_masks_and_flavours_are_checked(compiled("irregular.hip", [target]), target)


def assert_unchecked_votes_are_rocms(module):
    """With NDEBUG, in a wave of 4 lanes. tests/ecosystem holds ROCm's own headers to the same."""
    for mask, x, expected in [(15, 1.0, [1, 15, 1]), (2**64 - 1, 1.0, [0, 15, 1]), (3, np.nan, [1, 0, 0])]:
        module["agree"].launch(mask, x, out := np.zeros(3, np.int32), grid=1, block=4)
        assert out.tolist() == expected, mask


def test_with_ndebug_a_lane_that_is_absent_votes_no():
    assert_unchecked_votes_are_rocms(compiled("irregular.hip", ["gfx942", "-DNDEBUG"]))


REFUSED = {
    "*x = __shfl_down_sync(0xffffffff, *x, 1);": "64.bit",
    "*x = *(__hip_fp8_e4m3 *)x;": "__host__ function",
    "*x = __hip_fp8x2_e5m2(make_float2(*x, 1)).__x;": "__host__ function",
}


def assert_refused(statement, folder, rocm):
    text = f"#include <hip/hip_runtime.h>\n#include <hip/hip_fp8.h>\n__global__ void k(float *x) {{ {statement} }}"
    (folder / "k.hip").write_text(text)
    with pytest.raises(wt.InputError, match=REFUSED[statement]):
        wt.compile(folder / "k.hip", "gfx942", rocm=rocm)


@pytest.mark.parametrize("statement", list(REFUSED)[:2])
def test_what_rocm_refuses_does_not_compile(statement, tmp_path):
    assert_refused(statement, tmp_path, "")


OPENCL = """
kernel void lengths(global float2 *x, global float *out) {
  size_t i = get_global_id(0);
  out[i] = length(x[i]), x[i] = normalize(x[i]);
}
kernel void hand_over(global int *data, global atomic_int *arrivals, global int *out) {
  local int is_last;
  data[get_global_id(0)] = get_global_id(0);
  work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
  if (get_local_id(0) == 0) is_last = atomic_fetch_add_explicit(arrivals, 1, memory_order_relaxed) == 1;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
  if (is_last) out[get_local_id(0)] = data[get_local_id(0)] + data[get_local_id(0) + 128];
}
"""


def test_opencl_lengths_neither_overflow_nor_underflow():
    x, out = np.float32([[3e30, -4e30], [3e-30, 4e-30], [0, 0]]), np.zeros(3, np.float32)
    module_of(OPENCL, "k.cl", "gfx942")["lengths"].launch(x, out, grid=1, block=3)
    assert_allclose(out, [5e30, 5e-30, 0], rtol=1e-6)
    assert_allclose(x, [[0.6, -0.8], [0.6, 0.8], [0, 0]], rtol=1e-6)


def test_opencl_fences_have_the_scope_that_they_name():
    data, out = np.zeros(256, np.int32), np.zeros(128, np.int32)
    kernel = module_of(OPENCL, "k.cl", "gfx942")["hand_over"]
    assert not kernel.launch(data, np.zeros(1, np.int32), out, grid=2, block=128, check=True).findings
    assert_array_equal(out, 2 * np.arange(128) + 128)


def test_several_uniform_traps_compile_for_gfx11():
    text = """extern "C" __global__ void k(int *out, int n) {
      assert(n > 0);
      for (int i = 0; i < n; i++) out[i] += i;
      assert(out[0] != 7);
      out[threadIdx.x] = __shfl_sync(~0ull, n, 1);
    }"""
    kernel, out = module_of(text, "k.hip", "gfx1100")["k"], np.zeros(32, np.int32)
    kernel.launch(out, 7, grid=1, block=32)
    with pytest.raises(wt.KernelFault, match=r"k\.hip:4"):
        kernel.launch(out, 7, grid=1, block=32)
