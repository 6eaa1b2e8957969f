"""Measure the static checks on real compilers' output.

python -m tools.static_study alarms [LIBRARY]    findings on every kernel, grouped by their message
python -m tools.static_study mutants [LIBRARY]   weaken each wait and nop in a seeded sample, one at a time

For alarms, LIBRARY may also be aiter, rocblas or hipblaslt: a seeded sample of AMD's assembly kernels.
"""

import argparse
import gc
import random
import re
import time
from collections import Counter

import wavetank as wt
from tools.corpus import corpus_library
from tools.shipped_kernels import TENSILE_TARGETS, aiter_kernels, tensile_kernels
from tools.wait_mutants import UNEXPLAINED, is_nop, mutants
from wavetank.asm.cfg.from_binary import kernel_graph
from wavetank.checks.static.run import check_kernel, static_log
from wavetank.isa import format_instruction
from wavetank.target import MAIN_TARGETS

_SMALLEST = 64  # bytes; libraries hold thousands of kernels that were compiled to nothing
_LARGEST_MUTATED = 8192
_MUTANTS_EACH = 10


def sample(library: str, target: str, count: int, largest: int = 1 << 32) -> list[wt.Kernel]:
    kernels = [
        each
        for each in wt.load(library, target).kernels.values()
        if _SMALLEST <= each._loaded.info.code_size <= largest
    ]
    return random.Random(0).sample(kernels, min(count, len(kernels)))


def alarms(kernels: list[wt.Kernel]) -> bool:
    log = static_log(True, None, None)
    started = time.process_time()
    instructions = sum(check_kernel(kernel._loaded.code, kernel._loaded.info, log) for kernel in kernels)
    rate, findings = instructions / (time.process_time() - started), log.findings()
    print(f"{len(kernels):,} kernels, {instructions:,} instructions at {rate:,.0f} a second, {findings.summary()}")
    alike: dict[str, list] = {}
    for finding in findings:
        alike.setdefault(re.sub(r"\b[vas]\[?[\d:]+\]?|0x\w+", "_", finding.message), []).append(finding)
    for group in alike.values():
        print(f"\n{len(group):,} like this one, in {group[0].kernel}:\n{group[0]}")
    return not findings


def mutation_study(kernels: list[wt.Kernel], most_each: int) -> bool:
    verdicts: dict[str, Counter[str]] = {"waits": Counter(), "nops": Counter()}
    chance = random.Random(0)
    for kernel in kernels:
        graph = kernel_graph(kernel._loaded.code, kernel._loaded.info)
        for block, position, verdict in mutants(graph, most_each, chance):
            verdicts["nops" if is_nop(block.instructions[position]) else "waits"][verdict] += 1
            if verdict == UNEXPLAINED:
                print(f"unexplained, at {block.instructions[position].address:#x} in {kernel.name}:")
                for each in block.instructions[max(position - 3, 0) : position + 4]:
                    print(f"  {each.address:#x}  {format_instruction(each, graph.target, graph.wave_size)}")
    for name, counts in verdicts.items():
        print(f"{counts.total():,} {name}", *(f"{n:7,}  {verdict}" for verdict, n in counts.most_common()), sep="\n")
    return not any(counts[UNEXPLAINED] for counts in verdicts.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=("alarms", "mutants"))
    parser.add_argument("library", nargs="?", help="the JAX plugin for ROCm by default")
    parser.add_argument("--target", action="append", help="all seven by default")
    parser.add_argument("--kernels", type=int, help="how many to sample for each target; for mutants, 100 by default")
    arguments = parser.parse_args()
    is_mutating, passed = arguments.study == "mutants", True
    if arguments.library == "aiter" and not is_mutating:
        raise SystemExit(not alarms(aiter_kernels(arguments.kernels or 200)))
    for target in arguments.target or TENSILE_TARGETS.get(arguments.library, MAIN_TARGETS):
        print(f"\n{target}", flush=True)
        library = arguments.library or str(corpus_library())
        if is_mutating:
            kernels = sample(library, target, arguments.kernels or 100, _LARGEST_MUTATED)
        elif library in TENSILE_TARGETS:
            kernels = tensile_kernels(library, target, arguments.kernels or 40)
        elif arguments.kernels:
            kernels = sample(library, target, arguments.kernels)
        else:
            kernels = list(wt.load(library, target).kernels.values())
        gc.freeze()
        passed &= mutation_study(kernels, _MUTANTS_EACH) if is_mutating else alarms(kernels)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
