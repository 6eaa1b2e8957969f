"""Measure the static checks on real compilers' output.

python -m tools.static_study alarms LIBRARY    findings on a seeded sample of kernels; there should be none
python -m tools.static_study mutants LIBRARY   weaken each wait and nop in a smaller sample, one at a time
"""

import random
import re
import time

import wavetank as wt
from wavetank.api.kernel import origin
from wavetank.api.static import check_kernel, static_log


def sample(library: str, target: str, count: int, largest: int) -> list[wt.Kernel]:
    kernels = [each for each in wt.load(library, target).kernels.values() if 0 < origin(each)[1].code_size <= largest]
    return random.Random(0).sample(kernels, min(count, len(kernels)))


def alarms(kernels: list[wt.Kernel]) -> bool:
    log = static_log(True, None, None)
    started = time.process_time()
    instructions = sum(check_kernel(*origin(kernel), log) for kernel in kernels)
    rate, findings = instructions / (time.process_time() - started), log.findings()
    print(f"{len(kernels):,} kernels, {instructions:,} instructions at {rate:,.0f} a second, {findings.summary()}")
    alike: dict[str, list] = {}
    for finding in findings:
        alike.setdefault(re.sub(r"\b[vas]\[?[\d:]+\]?|0x\w+", "_", finding.message), []).append(finding)
    for group in alike.values():
        print(f"\n{len(group):,} like this one, in {group[0].kernel}:\n{group[0]}")
    return not findings
