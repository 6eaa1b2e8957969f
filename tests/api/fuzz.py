"""Random instructions and damaged descriptors, run for real: PYTHONPATH=tests python -m api.fuzz FIRST_SEED COUNT

Each case must succeed or raise wt.Error, and leave the memory around its arrays alone. Its seed is printed first, so
that a crash or a hang can be traced to it.
"""

import faulthandler
import random
import sys
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest
from api.building import assembled
from engine.fusing import fuse_everything

import wavetank as wt
from wavetank.api.kernel import origin
from wavetank.isa import Encoding, decode

SETTINGS = [("gfx90a", 64), ("gfx942", 64), ("gfx950", 64), ("gfx1100", 32), ("gfx1151", 64), ("gfx1201", 32)]
SETTINGS += [("gfx1201", 64), ("gfx1250", 32)]
MARK, ROOM, GUARD = b"fuzz", 64, 1 << 16
EDGES = (0, 1, 2, 4, 63, 64, 255, 4095, 4096, 0xFFFF, 0x10000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFC, 0xFFFFFFFF)


@cache
def template(target, wave_size):
    """A code object that fills its registers from its two arguments, and then has room for instructions."""
    vectors = "\n".join(f"global_load_dword v{n}, v0, s[2:3] offset:{4 * n}" for n in range(255, -1, -1))
    scalars = "\n".join(f"s_load_dwordx16 s[{n}:{n + 15}], s[0:1], {4 * n}" for n in range(80, -1, -16))
    body = f"""
        s_load_dwordx4 s[0:3], s[0:1], 0
        v_and_b32 v0, 63, v0
        v_lshlrev_b32 v0, 10, v0
        {vectors}
        {scalars}
        s_mov_b32 m0, s91
        .ascii "{MARK.decode()}"
        .fill {ROOM // 4 - 1}, 4, 0xbf800000"""
    size = {"accum_offset": 256} if target.startswith("gfx9") else {"wavefront_size32": int(wave_size == 32)}
    kernel = assembled(body, target, next_free_vgpr=256, next_free_sgpr=96, private_segment_fixed_size=64, **size)
    return origin(kernel)


@cache
def prefixes(target, wave_size):
    """For each encoding, the top bits that select it. Wholly random words would mostly be of two or three."""
    rng, found = random.Random(0), defaultdict(set)
    for top in range(512):
        for _ in range(12):
            instruction = decode(with_prefix(rng, top), 0, 0, template(target, wave_size)[0].target, wave_size)
            found[instruction.encoding].add(top)
    return [sorted(tops) for encoding, tops in found.items() if encoding is not Encoding.UNKNOWN]


def with_prefix(rng, top):
    bits = rng.getrandbits(160)
    for _ in range(rng.randrange(3)):  # most modifiers and reserved fields must be zero
        bits &= rng.getrandbits(160)
    return (bits & ~(511 << 23) | top << 23).to_bytes(20, "little")


def random_instruction(rng, target, wave_size):
    tops = rng.choice(prefixes(target, wave_size))
    for _ in range(20):
        instruction = decode(with_prefix(rng, rng.choice(tops)), 0, 0, template(target, wave_size)[0].target, wave_size)
        if instruction.encoding is not Encoding.UNKNOWN:
            break
    return instruction.code


def register_values(rng, memory, lanes, count):
    """Pointers into and just around `memory`, small offsets, or edge values."""
    generator, address = np.random.default_rng(rng.getrandbits(32)), wt.address(memory)
    style = rng.choice(["pointers", "pointers", "offsets", "edges", "bits"])
    if style == "edges":
        return generator.choice(EDGES, (lanes, count)).astype(np.uint32)
    if style == "bits":
        return generator.integers(0, 2**32, (lanes, count), np.uint32)
    start = generator.choice([0, 8, 2048, memory.size // 2, memory.size - 256, memory.size - 4], count)
    offsets = start + np.arange(lanes)[:, None] * rng.choice([0, 1, 4, 8, 16, 100, -4])
    if style == "offsets":
        return (offsets // rng.choice([1, 64])).astype(np.uint32)
    return (address + offsets[:, ::2]).astype(np.uint64).view(np.uint32)


def run_case(seed):
    rng = random.Random(seed)
    target, wave_size = rng.choice(SETTINGS)
    code, details = template(target, wave_size)
    data = bytearray(code.data)
    words = b"".join(random_instruction(rng, target, wave_size) for _ in range(rng.randint(1, 3)))
    start = data.index(MARK)
    data[start : start + len(words)] = words
    if rng.random() < 0.25:
        start = data.index(code.read(details.descriptor_address, 64))
        for _ in range(rng.randint(1, 4)):
            data[start + rng.choice([*range(12), 16, 17, *range(44, 60)])] ^= 1 << rng.randrange(8)

    guarded = np.zeros(3 * GUARD, np.uint8)
    memory = guarded[GUARD:-GUARD]
    arguments = register_values(rng, memory, 1, 96), register_values(rng, memory, 64, 256)
    options = {"grid": rng.choice([1, 3]), "block": rng.choice([1, 37, 64, 130]), "lds": rng.choice([0, 4, 4096])}
    try:
        kernel = wt.load(bytes(data))["k"]
        kernel.disassemble()
        kernel.launch(*arguments, **options, buffers=[memory], threads=rng.choice([1, 2]), max_instructions=20_000)
        outcome = "success"
    except wt.Error as error:
        outcome = type(error).__name__
    assert not guarded[:GUARD].any() and not guarded[-GUARD:].any()
    return outcome


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    faulthandler.enable()
    outcomes = Counter()
    for seed in range(first, first + count):
        print(seed, flush=True)
        faulthandler.dump_traceback_later(120, exit=True)
        with pytest.MonkeyPatch.context() as patch:
            if seed % 4 == 0:
                fuse_everything(patch)
            outcomes[run_case(seed)] += 1
    print(dict(outcomes))
