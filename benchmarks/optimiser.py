"""How the optimiser's time grows with the size of a kernel."""

import random
import resource
import time

import wavetank as wt
from benchmarks.timing import verdict

_SMALL, _LARGE = 2_000, 20_000
_MOST_SECONDS, _MOST_RATIO = 5, 15
_SPELLINGS = {
    "gfx942": (
        "global_load_dwordx2 v[{0}:{1}], v2, s[{2}:{3}] offset:{4}",
        "ds_read_b64 v[{0}:{1}], v1 offset:{2} ; tokens: {3}",
        "v_mfma_f32_16x16x16_f16 a[{0}:{1}], v[{2}:{3}], v[10:11], a[{0}:{1}]",
        "s_barrier ; tokens: {0}",
    ),
    "gfx1250": (
        "global_load_b64 v[{0}:{1}], v2, s[{2}:{3}] offset:{4}",
        "ds_load_b64 v[{0}:{1}], v1 offset:{2} ; tokens: {3}",
        "v_wmma_f32_16x16x4_f32 v[{0}:{1}], v[{2}:{3}], v[10:11], v[{0}:{1}]",
        "s_barrier_signal -1 ; tokens: {0}\ns_barrier_wait -1\n"
        "tensor_load_to_lds s[8:11], s[12:19] ; tokens: {0}\ntensor_load_to_lds s[8:11], s[12:19] ; tokens: 2",
    ),
}


def kernel(target: str, size: int, *, loops: bool) -> str:
    """Stages of loads, products and arithmetic, with no waits: each a loop, or all of them one block."""
    load, read, product, barrier = _SPELLINGS[target]
    first_sum, width = (0, 4) if target == "gfx942" else (256, 8)
    chance, lines = random.Random(0), []
    while len(lines) < size:
        stage = len(lines)
        lines += [f"stage{stage}:"] * loops + barrier.format(stage % 2).split("\n")
        for step in range(16):
            factor, total = 20 + 2 * step, first_sum + width * chance.randrange(32)
            lines.append(read.format(factor, factor + 1, 8 * chance.randrange(4096), stage % 2))
            lines.append(product.format(total, total + width - 1, factor, factor + 1))
        lines += [f"s_cbranch_scc1 stage{stage}"] * loops
        for step in range(16):
            value, base = 60 + 2 * (step % 4), 2 * (step % 2)
            lines.append(f"v_xor_b32 v2, {chance.randrange(1 << 16)}, v3")
            lines.append(load.format(value, value + 1, base, base + 1, 8 * step))
            lines += [f"v_mov_b32 v4, v{value}", f"v_fma_f32 v5, v4, v{value + 1}, v5", "s_add_u32 s20, s20, 1"]
        lines.append("global_store_dword v3, v5, s[4:5]")
    return "\n".join(lines) + "\n"


def _cpu_seconds(text: str, target: str) -> float:
    """The assembler's are counted too."""

    def used() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started = used()
    wt.optimize(text, target, ["O2"], waves=4)
    return used() - started


def scaling() -> None:
    """wavetank opt -O2, in CPU time"""
    for target in _SPELLINGS:
        for loops in (True, False):
            small = min(_cpu_seconds(kernel(target, _SMALL, loops=loops), target) for _ in range(3))
            large = _cpu_seconds(kernel(target, _LARGE, loops=loops), target)
            print(
                f"  {target:<8}{'many loops' if loops else 'one block':<11}{_LARGE:,} instructions {large:5.2f} s "
                f"{verdict(large < _MOST_SECONDS, f'under {_MOST_SECONDS}')}, {large / small:4.1f} times {_SMALL:,} "
                f"{verdict(large / small <= _MOST_RATIO, f'at most {_MOST_RATIO}')}"
            )
