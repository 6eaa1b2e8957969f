"""Buffer descriptors: addressing, range checks and formats."""

import numpy as np
import pytest
from semantics.harness import FILL, run
from semantics.memory_cases import (
    DESCRIPTOR,
    defined,
    describe,
    gather,
    generation,
    lanes_of,
    plain,
    random_dwords,
    raw_flags,
    span,
)

import wavetank as wt

FORMATTED = r"t?buffer_(load|store)_format_[xyzw]+"
ONE_OF_EACH = ("gfx90a", "gfx942", "gfx1100", "gfx1201")
_ADDS_LANE = 1 << 23
_IDENTITY_SELECTS = 0o7654


def with_check(check):
    return raw_flags("gfx1100") & ~(3 << 28) | check << 28


def check_access(target, descriptor, inputs, operands, positions, in_range, dwords=1):
    """Loads and then stores. `positions` and `in_range` say, for each lane and dword, where it goes and whether."""
    rng, count = np.random.default_rng(6), len(lanes_of(target))
    memory, data = random_dwords(rng, 4096), random_dwords(rng, count, 4)
    expected = memory.copy()
    in_range = np.broadcast_to(np.reshape(in_range, (count, -1)), (count, dwords))
    places = np.where(in_range, np.reshape(positions, (count, dwords)), 0) // 4
    load, store = (plain(target, "buffer", action, 4 * dwords) for action in ("load", "store"))
    snippet = f"{descriptor}{load} {span(8, dwords)}, {operands}\n{store} {span(4, dwords)}, {operands}"
    (outcome,) = run(target, [snippet], {"s0": 0, "v[4:7]": data} | inputs, ["v[8:11]"], buffers=[memory])
    np.testing.assert_array_equal(outcome["v[8:11]"][0, :, :dwords], np.where(in_range, expected[places], 0))
    expected[places[in_range]] = data[:, :dwords][in_range]
    np.testing.assert_array_equal(memory, expected)


_BY_OFFSET = f"v0, {DESCRIPTOR}, s0 offen offset:16"
_BY_INDEX = f"v[0:1], {DESCRIPTOR}, s0 idxen offen offset:4"


@pytest.mark.parametrize("target", ONE_OF_EACH)
@pytest.mark.parametrize(
    ("records", "scalar"), [(2**31 - 2, 64), (272, 0), (280, 0), (282, 0), (344, 64), (32, 64), (0, 0)]
)
def test_each_dword_must_end_inside_a_raw_buffer(target, records, scalar):
    offsets = lanes_of(target) * 16
    # Marks for lanes to leave out. Only the sum of the two vector offsets wraps.
    offsets[[1, 2, 3, 0]] = 2**31, 2**32 - 20, 2**32 - 17 - 2**20, 2**32 - 16
    positions = (offsets[:, None] + 16) % 2**32 + scalar + np.arange(0, 16, 4)
    inputs = {"v0": offsets, "s0": scalar}
    check_access(target, describe(target, records), inputs, _BY_OFFSET, positions, positions + 4 <= records, dwords=4)


@pytest.mark.parametrize("target", ONE_OF_EACH)
@pytest.mark.parametrize(
    "descriptor", ["s_mov_b64 s[8:9], 0\ns_mov_b64 s[10:11], 0\n", None], ids=["zeros", "no format"]
)
def test_an_unbound_descriptor_reaches_nothing(target, descriptor):
    descriptor = descriptor or describe(target, 4096, flags=raw_flags(target) & ~0x7F000)
    offsets = lanes_of(target) * 4
    check_access(target, descriptor, {"v0": offsets}, _BY_OFFSET, offsets, offsets < 0)


def test_a_stride_for_cache_swizzling_leaves_a_buffer_raw():
    offsets = lanes_of("gfx942") * 4
    descriptor = describe("gfx942", 100, high=(1 << 14 | 512) << 16)
    check_access("gfx942", descriptor, {"v0": offsets}, _BY_OFFSET, offsets + 16, offsets + 20 <= 100)


@pytest.mark.parametrize(
    ("target", "flags", "stride", "checks_index", "checks_offset"),
    [
        ("gfx942", 0x27000, 24, True, False),
        ("gfx1100", with_check(0), 24, True, True),
        ("gfx1100", with_check(1), 24, True, False),
        ("gfx1100", with_check(2), 24, False, False),
        ("gfx1201", 0x20000 | 1 << 18, 6, True, True),  # the stride is scaled by four
    ],
)
def test_structured_buffers(target, flags, stride, checks_index, checks_offset):
    index = lanes_of(target)[::-1] * 2
    offset = index % 7 * 4
    in_range = ((index < 40) | (not checks_index)) & ((offset + 8 <= 24) | (not checks_offset))
    descriptor, inputs = describe(target, 40, flags=flags, high=stride << 16), {"v0": index, "v1": offset, "s0": 8}
    check_access(target, descriptor, inputs, _BY_INDEX, index * 24 + offset + 12, in_range)


def test_an_index_can_reach_past_4_gib():
    memory, stride, index = np.arange(4, dtype=np.uint32), 8192, 2**19 + 1
    snippet = describe("gfx942", 2**20, high=stride << 16) + f"s_sub_u32 s8, s8, {stride}\ns_subb_u32 s9, s9, 1\n"
    snippet += f"buffer_load_dword v1, v0, {DESCRIPTOR}, 0 idxen offset:12"
    (outcome,) = run("gfx942", [snippet], {"v0": index}, ["v1"], buffers=[memory])
    assert (outcome["v1"] == 3).all()


@pytest.mark.parametrize(("target", "flags"), [("gfx942", 0), ("gfx1100", with_check(2))])
def test_a_descriptor_can_add_the_lane_to_the_index(target, flags):
    lanes = lanes_of(target)
    descriptor = describe(target, 1, flags=flags | _ADDS_LANE, high=40 << 16)
    check_access(target, descriptor, {"v0": 8}, _BY_OFFSET, lanes * 40 + 24, lanes >= 0)


@pytest.mark.parametrize(
    ("target", "enable", "element"), [("gfx942", 2, 4), ("gfx1100", 1, 4), ("gfx1100", 3, 16), ("gfx1201", 1, 4)]
)
def test_swizzled_buffers(target, enable, element):
    stride, group, scalar = 64, 16, 32
    index = lanes_of(target)[:, None]
    offset = index % 3 * 8 + 8 + np.array([0, 4]) + (scalar if generation(target) == 12 else 0)
    # A group of records is stored as [element][record][byte].
    positions = np.arange(4 * group * stride).reshape(4, stride // element, group, element)
    positions = positions[index // group, offset // element, index % group, offset % element]
    positions += 0 if generation(target) == 12 else scalar
    flags = (0x27000 if generation(target) == 9 else 0x30020000) | 1 << 21
    descriptor = describe(target, 30, flags=flags, high=enable << 30 | stride << 16)
    inputs = {"v0": index.ravel(), "v1": index.ravel() % 3 * 8 + 4, "s0": scalar}
    check_access(target, descriptor, inputs, _BY_INDEX, positions, index < 30, dwords=2)


@pytest.mark.parametrize(("records", "scalar"), [(2**31 - 2, 64), (272, 0), (282, 0), (344, 64), (32, 64), (0, 0)])
def test_offsets_do_not_wrap_in_a_large_buffer(records, scalar):
    offsets = lanes_of("gfx1250") * 16
    offsets[:3] = 2**32 - 16, 2**31, 2**32 - 20
    positions = offsets[:, None] + 16 + scalar + np.arange(0, 16, 4)
    inputs, descriptor = {"v0": offsets, "s0": scalar}, describe("gfx1250", records)
    check_access("gfx1250", descriptor, inputs, _BY_OFFSET, positions, positions + 4 <= records, dwords=4)


@pytest.mark.parametrize(("records", "limit"), [(2**32 + 100, 100), (2**44, 4096)])
def test_a_large_buffer_can_be_longer_than_4_gib(records, limit):
    offsets = lanes_of("gfx1250") * 4
    descriptor = describe("gfx1250", records) + "s_sub_co_u32 s9, s9, 1\n"
    inputs = {"v0": 2**31 + offsets, "s0": 2**31}
    check_access("gfx1250", descriptor, inputs, _BY_OFFSET, offsets + 16, offsets + 20 <= limit)


@pytest.mark.parametrize("checks_stride", [False, True])
def test_a_large_structured_buffer_is_measured_in_bytes(checks_stride):
    index = lanes_of("gfx1250")[::-1] * 2
    offset = index % 7 * 4
    positions = index * 24 + offset + 12
    in_range = (positions + 4 <= 1000) & ((offset + 16 <= 24) | (not checks_stride))
    descriptor = describe("gfx1250", 1000, flags=6 << 12 | 1 << 26 | checks_stride << 29)  # a stride of 6 * 4
    check_access("gfx1250", descriptor, {"v0": index, "v1": offset, "s0": 8}, _BY_INDEX, positions, in_range)


def test_a_large_swizzled_buffer_is_not_checked():
    index = lanes_of("gfx1250") * 3
    offset = index % 7 * 4
    positions = np.arange(3 * 32 * 64).reshape(3, 4, 32, 16)[
        index // 32, (offset + 12) // 16, index % 32, (offset + 12) % 16
    ]
    descriptor = describe("gfx1250", 1, flags=64 << 12 | 1 << 28)
    check_access("gfx1250", descriptor, {"v0": index, "v1": offset, "s0": 8}, _BY_INDEX, positions, index >= 0)


def _format(target, channels, number):
    """The format's name in assembly, and its bits in a descriptor."""
    layout = "_".join(["32"] * channels)
    if generation(target) == 9:
        bits = (4, 11, 13, 14)[channels - 1] << 15 | {"UINT": 4, "SINT": 5, "FLOAT": 7}[number] << 12
        return f"format:[BUF_DATA_FORMAT_{layout},BUF_NUM_FORMAT_{number}]", bits
    code = (20, 48, 58, 61)[channels - 1] + ("UINT", "SINT", "FLOAT").index(number)
    return f"format:[BUF_FMT_{layout}_{number}]", 3 << 28 | code << 12


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_formats_of_whole_dwords(target):
    rng, offsets = np.random.default_rng(7), lanes_of(target) * 16
    names = defined(target, FORMATTED)
    memory, data = random_dwords(rng, len(names), 256), random_dwords(rng, len(offsets), 4)
    expected, snippets = memory.copy(), []
    for n, name in enumerate(names):
        channels = len(name.rpartition("_")[2])
        text, bits = _format(target, channels, ("UINT", "SINT", "FLOAT")[n % 3])
        typed = name.startswith("t")
        descriptor = describe(target, 1024 * n + 104, flags=None if typed else bits | _IDENTITY_SELECTS)
        snippets.append(
            f"{descriptor}s_mov_b32 s0, {1024 * n}\n"
            f"{name} {span(4, channels)}, v0, {DESCRIPTOR}, s0 {text if typed else ''} offen"
        )
    outcomes = run(target, snippets, {"v0": offsets, "v[4:7]": data}, ["v[4:7]"], buffers=[memory])
    for n, (name, outcome) in enumerate(zip(names, outcomes, strict=True)):
        channels = len(name.rpartition("_")[2])
        inside = offsets + 4 * channels <= 104
        if "load" in name:
            loaded = gather(expected[n], offsets, 4 * channels) * inside[:, None]
            np.testing.assert_array_equal(outcome["v[4:7]"][0, :, :channels], loaded, err_msg=name)
        else:
            expected[n].reshape(-1, 4)[np.flatnonzero(inside), :channels] = data[inside, :channels]
    np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize(("number", "one"), [("UINT", 1), ("FLOAT", 0x3F800000)])
def test_a_descriptor_selects_channels_and_constants(number, one):
    descriptor = describe("gfx942", 8, flags=_format("gfx942", 2, number)[1] | 0o4105)
    snippet = f"{descriptor}buffer_load_format_xyzw v[4:7], v0, {DESCRIPTOR}, 0 offen"
    inputs, memory = {"v0": lanes_of("gfx942") * 8, "exec": 3}, np.array([10, 11], np.uint32)
    (outcome,) = run("gfx942", [snippet], inputs, ["v[4:7]"], buffers=[memory])
    assert outcome["v[4:7]"][0, :3].tolist() == [[11, 0, one, 10], [0, 0, one, 0], [FILL] * 4]


@pytest.mark.parametrize(
    ("instruction", "flags", "modifier", "message"),
    [
        ("buffer_load_format_x v1", 10 << 15 | _IDENTITY_SELECTS, "", "buffer format 10"),
        ("buffer_store_format_x v1", _format("gfx90a", 2, "UINT")[1] | _IDENTITY_SELECTS, "", "buffer format"),
        ("buffer_load_format_x", _format("gfx90a", 1, "UINT")[1], "lds", "LDS"),
    ],
)
def test_other_uses_of_formats_are_refused(instruction, flags, modifier, message):
    operands = f"{'' if modifier else ','} v0, {DESCRIPTOR}, 0 offen {modifier}"
    with pytest.raises(wt.UnsupportedError, match=message):
        run(
            "gfx90a",
            [describe("gfx90a", 8, flags=flags) + instruction + operands],
            {"v0": 0},
            ["v1"],
            buffers=[np.zeros(2, np.uint32)],
        )


def test_fault_reporting_loads_are_refused():
    with pytest.raises(wt.UnsupportedError, match="tfe"):
        run("gfx1100", [f"buffer_load_b32 v[0:1], off, {DESCRIPTOR}, 0 tfe"], {}, ["v0"])
