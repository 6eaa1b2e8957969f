"""What gfx1250 adds to addresses: signed and scaled offsets, a scalar base for flat, and flat addresses of scratch."""

import numpy as np
import pytest
from semantics.harness import run
from semantics.memory_cases import gather, random_dwords, span

import wavetank as wt

LANES = np.arange(32)
_TYPES = {1: "u8", 2: "u16", 4: "b32", 8: "b64", 12: "b96", 16: "b128"}


@pytest.fixture
def rng():
    return np.random.default_rng(9)


@pytest.mark.parametrize("space", ["global", "flat"])
@pytest.mark.parametrize("first", [0, -20, 2**31 - 32, -(2**31)])
def test_offsets_are_signed_and_scaled_in_64_bits(space, first, rng):
    memory, steps = random_dwords(rng, 256), rng.permutation(32)
    forms = [(size, size) for size in _TYPES] + [(4, 1)]
    snippets = [
        f"s_mov_b64 s[0:1], {-first * scale % 2**64:#x}\ns_add_nc_u64 s[0:1], s[0:1], s[64:65]\n"
        f"{space}_load_{_TYPES[size]} {span(4, -(-size // 4))}, v0, s[0:1] offset:16 {'scale_offset' * (scale == size)}"
        for size, scale in forms
    ]
    outcomes = run("gfx1250", snippets, {"v0": (first + steps).astype(np.int32)}, ["v[4:7]"], buffers=[memory])
    for (size, scale), outcome in zip(forms, outcomes, strict=True):
        expected = gather(memory, steps * scale + 16, size)
        np.testing.assert_array_equal(outcome["v[4:7]"][0, :, : expected.shape[1]], expected)


@pytest.mark.parametrize("space", ["global", "flat"])
def test_stores_and_atomics_are_scaled_by_the_size_in_memory(space):
    memory = np.zeros(64, np.uint32)
    snippet = f"{space}_store_b32 v0, v3, s[64:65] offset:40 scale_offset\n"
    snippet += f"{space}_atomic_cmpswap_b32 v0, v[2:3], s[64:65] offset:40 scale_offset"
    run("gfx1250", [snippet], {"v0": (LANES - 10).astype(np.int32), "v2": LANES + 1, "v3": 7}, ["v0"], buffers=[memory])
    assert memory.tolist() == [*range(1, 33)] + [0] * 32


def test_scratch_and_scalar_offsets_are_scaled():
    snippet = "scratch_store_b64 v0, v[2:3], s0 scale_offset\nscratch_load_b32 v4, off, off offset:12\n"
    snippet += "s_load_b96 s[4:6], s[64:65], s1 offset:4 scale_offset"
    inputs = {"v0": -2, "v3": LANES, "s0": 24, "s1": 2}
    (outcome,) = run(
        "gfx1250", [snippet], inputs, ["v4", "s[4:6]"], buffers=[np.arange(16, dtype=np.uint32)], scratch=64
    )
    np.testing.assert_array_equal(outcome["v4"][0], LANES)
    assert outcome["s[4:6]"][0].tolist() == [7, 8, 9]


_POINTERS = """
declare i32 @llvm.amdgcn.workitem.id.x()
declare i1 @llvm.amdgcn.is.private(ptr)
@shared = addrspace(3) global [64 x i32] poison
@passed = addrspace(3) global [64 x ptr] poison

define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %spare, i32 %partner) {
  %own = alloca [4 x i32], addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %in_scratch = getelementptr i32, ptr addrspace(5) %own, i32 2
  %in_lds = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  %in_memory = getelementptr i32, ptr addrspace(1) %spare, i32 %id
  store volatile i32 0, ptr addrspace(5) %in_scratch
  store volatile i32 0, ptr addrspace(3) %in_lds
  %first = addrspacecast ptr addrspace(5) %in_scratch to ptr
  %second = addrspacecast ptr addrspace(3) %in_lds to ptr
  %third = addrspacecast ptr addrspace(1) %in_memory to ptr
  %kind = urem i32 %id, 3
  %is_first = icmp eq i32 %kind, 0
  %is_second = icmp eq i32 %kind, 1
  %other = select i1 %is_second, ptr %second, ptr %third
  %chosen = select i1 %is_first, ptr %first, ptr %other
  %slot = getelementptr ptr, ptr addrspace(3) @passed, i32 %id
  store volatile ptr %chosen, ptr addrspace(3) %slot
  call void @llvm.amdgcn.s.barrier()
  %giver = xor i32 %id, %partner
  %given = getelementptr ptr, ptr addrspace(3) @passed, i32 %giver
  %pointer = load volatile ptr, ptr addrspace(3) %given
  %value = add i32 %id, 100
  store volatile i32 %value, ptr %pointer
  %private = call i1 @llvm.amdgcn.is.private(ptr %pointer)
  %back = addrspacecast ptr %pointer to ptr addrspace(5)
  %place = select i1 %private, ptr addrspace(5) %back, ptr addrspace(5) %in_scratch
  %a = load volatile i32, ptr addrspace(5) %place
  %b = load volatile i32, ptr addrspace(3) %in_lds
  %c = zext i1 %private to i32
  %row = getelementptr [3 x i32], ptr addrspace(1) %out, i32 %id
  %with_a = insertelement <3 x i32> poison, i32 %a, i32 0
  %with_b = insertelement <3 x i32> %with_a, i32 %b, i32 1
  %with_c = insertelement <3 x i32> %with_b, i32 %c, i32 2
  store <3 x i32> %with_c, ptr addrspace(1) %row, align 4
  ret void
}
"""


@pytest.fixture(scope="module")
def pointers(tmp_path_factory):
    path = tmp_path_factory.mktemp("pointers") / "pointers.ll"
    path.write_text(_POINTERS)
    return wt.compile(path, target="gfx1250")["k"]


def test_compiled_code_reaches_scratch_lds_and_memory_through_one_pointer(pointers):
    out, spare, ids = np.zeros((64, 3), np.uint32), np.zeros(64, np.uint32), np.arange(64)
    pointers.launch(out, spare, 0, grid=1, block=64)
    for kind, found in enumerate((out[:, 0], out[:, 1], spare)):
        np.testing.assert_array_equal(found, np.where(ids % 3 == kind, ids + 100, 0))
    np.testing.assert_array_equal(out[:, 2], ids % 3 == 0)


@pytest.mark.parametrize("partner", [1, 32], ids=["lane", "wave"])
def test_a_pointer_into_scratch_that_is_not_the_lanes_own_is_a_fault(pointers, partner):
    with pytest.raises(wt.KernelFault, match="flat_store"):
        pointers.launch(np.zeros((64, 3), np.uint32), np.zeros(64, np.uint32), partner, grid=1, block=64)
