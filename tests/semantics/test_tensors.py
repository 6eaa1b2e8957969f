"""gfx1250's tensor and asynchronous copies, against element-by-element models."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from semantics.harness import run

import wavetank as wt

LDS = 2048


@dataclass(frozen=True)
class Descriptor:
    tile: tuple
    extents: tuple
    strides: tuple = ()
    element: int = 4
    lds: int = 16
    pad: tuple | None = None  # bytes between gaps, bytes in a gap
    iterate: tuple | None = None  # repeats, LDS step, global step
    rows: tuple | None = None
    index_bits: int = 16
    barrier: int | None = None
    flip: int = 0  # bits to get wrong

    def words(self, address):
        tile, extents, strides = ((*each, 0, 0, 0, 0, 0) for each in (self.tile, self.extents, self.strides))
        fields = {0: 1, 32: self.lds, 64: address, 126: 2}
        second = {16: self.element.bit_length() - 1, 48: extents[0], 80: extents[1], 160: strides[0], 208: strides[1]}
        second |= {112: tile[0], 128: tile[1], 144: tile[2]}
        rest = {0: extents[2], 32: extents[3], 64: strides[2], 112: tile[3]}
        rest |= {128: strides[3], 176: extents[4], 208: tile[4]}
        if self.pad:
            second |= {20: 1, 22: self.pad[0].bit_length() - 4, 25: self.pad[1] // 4 - 1}
        if self.barrier is not None:
            second |= {18: 1, 32: self.barrier // 8}
        if self.iterate:
            second[19] = 1
            rest |= {112: self.iterate[0] - 1, 32: self.iterate[1], 64: self.iterate[2]}
        if self.rows:
            fields |= {31: 1, 30: self.index_bits == 32}
            rest = {n * self.index_bits: row for n, row in enumerate(self.rows)}
        fields |= {128 + at: value for at, value in second.items()} | {384 + at: value for at, value in rest.items()}
        bits = sum(value << at for at, value in fields.items()) ^ self.flip
        return np.frombuffer(bits.to_bytes(80, "little"), np.uint32)[None]

    def elements(self, *, padded):
        """For each element: its byte in LDS, and its byte in memory or None."""
        repeats, lds_step, global_step = self.iterate or (1, 0, 0)
        for repeat in range(repeats):
            for number, backwards in enumerate(itertools.product(*map(range, reversed(self.tile)))):
                place = list(reversed(backwards))
                if self.rows:
                    place[1] = self.rows[place[1]]
                offset = (number + repeat * lds_step) * self.element
                offset += offset // self.pad[0] * self.pad[1] if self.pad and padded else 0
                element = repeat * global_step + np.dot(place, (1, *self.strides))
                inside = all(at < extent for at, extent in zip(place, self.extents, strict=True))
                yield self.lds + offset, element * self.element if inside else None


def with_lds(snippet, inputs, lds, buffers=(), outputs=()):
    """Runs a snippet with LDS holding `lds`, and gives its outputs and LDS afterwards."""
    after = np.zeros_like(lds)
    first = 64 + 2 * len(buffers)
    fill, drain = [], []
    for at in range(0, LDS, 512):
        fill += [f"global_load_b128 v[100:103], v99, s[{first}:{first + 1}] offset:{at}", "s_wait_idle"]
        fill += [f"ds_store_b128 v99, v[100:103] offset:{at}"]
        drain += [f"ds_load_b128 v[100:103], v99 offset:{at}", "s_wait_idle"]
        drain += [f"global_store_b128 v99, v[100:103], s[{first + 2}:{first + 3}] offset:{at}"]
    text = "\n".join([*fill, "s_wait_idle", snippet, "s_wait_idle", "s_mov_b32 exec_lo, -1", *drain])
    inputs = inputs | {"v99": 16 * np.arange(32)}
    (registers,) = run("gfx1250", [text], inputs, ["v0", *outputs], lds=LDS, buffers=[*buffers, lds, after])
    return registers, after


def move(mnemonic, descriptor, memory, lds):
    is_short = len(descriptor.tile) <= 2 and not descriptor.rows and not descriptor.iterate
    groups = "s[0:3], s[4:11]" + ("" if is_short else ", s[12:15], s[16:19]")
    inputs = {"s[0:19]": descriptor.words(wt.address(memory))}
    return with_lds(f"s_mov_b32 exec_lo, 0\n{mnemonic} {groups}", inputs, lds, [memory])[1]


def random_bytes(size, seed):
    return np.random.default_rng(seed).integers(1, 256, size, np.uint8)


PLAIN = Descriptor((8, 4), (8, 4), (20,))
CASES = {
    "rank 1": Descriptor((33,), (30,), element=1),
    "rank 2": PLAIN,
    "rank 2, both edges": Descriptor((8, 6), (5, 3), (11,), element=2),
    "rank 3": Descriptor((4, 3, 2), (4, 2, 2), (6, 40), element=8),
    "rank 4": Descriptor((3, 2, 2, 3), (2, 2, 2, 2), (4, 10, 30)),
    "rank 5": Descriptor((2, 3, 2, 2, 3), (2, 3, 1, 2, 2), (3, 10, 25, 70), element=2),
    "empty tensor": Descriptor((4, 4), (4, 0), (4,)),
    "gaps between rows": replace(PLAIN, pad=(32, 8)),
    "gaps within rows": Descriptor((12, 5), (10, 4), (16,), pad=(16, 4)),
    "gaps after several rows": Descriptor((4, 9), (4, 9), (7,), pad=(64, 16)),
    "past the end of LDS": replace(PLAIN, lds=LDS - 52),
    "iterated": Descriptor((4, 2), (3, 2), (16,), iterate=(3, 12, 4), pad=(32, 4)),
    "iterated, rank 3": Descriptor((2, 2, 2), (2, 2, 2), (8, 32), iterate=(2, 8, 2)),
    "gathered": Descriptor((6, 16), (5, 20), (8,), rows=(3, 0, 7, 9, 1, 2, 4, 5, 6, 8, 10, 11, 13, 19, 20, 300)),
    "gathered, wide": Descriptor((4, 5), (4, 9), (5,), rows=(8, 2, 5, 9, 65_537), index_bits=32),
}


@pytest.mark.parametrize("descriptor", CASES.values(), ids=CASES)
def test_tensor_load(descriptor):
    memory, lds, size = random_bytes(1024, 0), random_bytes(LDS, 1), descriptor.element
    expected = lds.copy()
    for in_lds, in_memory in descriptor.elements(padded=True):
        if in_lds < LDS:
            expected[in_lds : in_lds + size] = 0 if in_memory is None else memory[in_memory : in_memory + size]
    np.testing.assert_array_equal(move("tensor_load_to_lds", descriptor, memory, lds), expected)


@pytest.mark.parametrize("descriptor", CASES.values(), ids=CASES)
def test_tensor_store(descriptor):
    memory, lds, size = random_bytes(1024, 0), random_bytes(LDS, 1), descriptor.element
    expected = memory.copy()
    for in_lds, in_memory in descriptor.elements(padded=False):
        if in_memory is not None:
            expected[in_memory : in_memory + size] = lds[in_lds : in_lds + size] if in_lds < LDS else 0
    np.testing.assert_array_equal(move("tensor_store_from_lds", descriptor, memory, lds), lds)
    np.testing.assert_array_equal(memory, expected)


def test_a_count_of_zero_does_nothing_whatever_the_rest_says():
    lds = random_bytes(LDS, 1)
    after = move("tensor_load_to_lds", replace(PLAIN, flip=1 | 3 << 126, barrier=512), random_bytes(4, 0), lds)
    np.testing.assert_array_equal(after, lds)


@pytest.mark.parametrize(
    ("descriptor", "field"),
    [
        (replace(PLAIN, flip=1 << 127), "type"),
        (replace(PLAIN, flip=2), "count"),
        (replace(PLAIN, flip=1 << 12), "reserved"),
        (replace(PLAIN, flip=3 << 128), "workgroup_mask"),
        (Descriptor((4, 9), (4, 9), (4,), rows=(0,), index_bits=32), "tile_dim1"),
        (replace(PLAIN, rows=(0, 1, 2, 3), flip=1 << 128 + 19), "iterate_enable"),
        (Descriptor((3, 2), (3, 2), (4,), element=2, pad=(8, 4)), "tile_dim0"),
        (Descriptor((60_000,) * 5, (1,) * 5, (0,) * 4), "tile_dim fields"),
    ],
)
def test_a_malformed_descriptor_is_a_fault_that_names_the_field(descriptor, field):
    with pytest.raises(wt.KernelFault, match=f"malformed tensor descriptor: .*{field}.*\n.*tensor_load_to_lds"):
        move("tensor_load_to_lds", descriptor, random_bytes(1024, 0), random_bytes(LDS, 1))


@pytest.mark.parametrize("mnemonic", ["tensor_load_to_lds", "tensor_store_from_lds"])
def test_a_tile_one_byte_past_its_array_is_a_fault(mnemonic):
    with pytest.raises(wt.KernelFault, match="ends 1 byte past"):
        move(mnemonic, PLAIN, random_bytes(4 * (3 * 20 + 8) - 1, 0), random_bytes(LDS, 1))


def barrier_cell(pending, phase, restart):
    return restart << 32 | phase << 29 | pending


@pytest.mark.parametrize(("before", "after"), [((2, 0, 5), (1, 0, 5)), ((0, 0, 5), (5, 7, 5))])
def test_a_tensor_load_arrives_at_its_barrier(before, after):
    lds = np.zeros(LDS, np.uint8)
    lds.view(np.uint64)[64] = barrier_cell(*before)
    result = move("tensor_load_to_lds", replace(PLAIN, barrier=512), random_bytes(1024, 0), lds)
    assert result.view(np.uint64)[64] == barrier_cell(*after)


def test_lanes_arrive_at_a_barrier_in_lds():
    lds = np.zeros(LDS, np.uint8)
    lds.view(np.uint64)[1:3] = barrier_cell(2, 3, 9), barrier_cell(7, 1, 7)
    snippet = """s_mov_b32 exec_lo, 31
        ds_atomic_async_barrier_arrive_b64 v1 offset:8
        s_mov_b32 exec_lo, 3
        ds_atomic_barrier_arrive_rtn_b64 v[2:3], v1, v[4:5] offset:16"""
    registers, after = with_lds(snippet, {"v1": 0, "v[4:5]": 4}, lds, outputs=["v[2:3]"])
    assert list(after.view(np.uint64)[1:3]) == [barrier_cell(7, 2, 9), barrier_cell(7, 0, 7)]
    assert list(registers["v[2:3]"][0, :2]) == [barrier_cell(7, 1, 7), barrier_cell(3, 1, 7)]


@pytest.mark.parametrize("size", [1, 4, 8, 16])
@pytest.mark.parametrize(
    "stem", ["global_load_async_to_lds", "cluster_load_async_to_lds", "global_store_async_from_lds"]
)
def test_asynchronous_copies(stem, size):
    rng, memory, lds = np.random.default_rng(size), random_bytes(1024, 0), random_bytes(LDS, 1)
    in_memory, in_lds, mask = 16 * rng.permutation(32), 32 * rng.permutation(32), 0x7FF0FF5A
    in_lds[1] = LDS  # how Triton masks a lane off
    expected_memory, expected_lds = memory.copy(), np.pad(lds, (0, 64))
    for lane in (lane for lane in range(32) if mask >> lane & 1):
        there, here = (slice(at[lane] + 16, at[lane] + 16 + size) for at in (in_memory, in_lds))
        if "load" in stem:
            expected_lds[here] = memory[there]
        else:
            expected_memory[there] = expected_lds[here]
    if "load" in stem:
        in_memory[1] = 1 << 20  # the masked lane must not fetch
    operands = "v2, v1" if "load" in stem else "v1, v2"
    snippet = f"s_mov_b32 exec_lo, {mask}\n{stem}_b{8 * size} {operands}, s[64:65] offset:16\ns_wait_asynccnt 0"
    _, after = with_lds(snippet, {"v1": in_memory, "v2": in_lds}, lds, [memory])
    np.testing.assert_array_equal(after, expected_lds[:LDS])
    np.testing.assert_array_equal(memory, expected_memory)


@pytest.mark.parametrize("dwords", [1, 2, 4])
def test_cluster_loads(dwords):
    memory = random_bytes(512, 0).view(np.uint32).reshape(32, 4)
    registers = f"v[4:{3 + dwords}]" if dwords > 1 else "v4"
    snippet = f"cluster_load_b{32 * dwords} {registers}, v1, s[64:65]"
    (after,) = run("gfx1250", [snippet], {"v1": 16 * np.arange(32)}, ["v[4:7]"], buffers=[memory])
    np.testing.assert_array_equal(after["v[4:7]"][0, :, :dwords], memory[:, :dwords])
