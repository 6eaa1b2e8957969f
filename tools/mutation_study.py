"""Remove or weaken each wait, nop, barrier and fence of the test suite's kernels, and see what the checks find.

    PYTHONPATH=tests python -m tools.mutation_study [--part PART] [--target GFX]... [--kernel NAME]...

A mutant that the static checks pass is launched with the dynamic ones. One that survives both needs a reason, which
comes from the original kernel's accesses, compared byte by byte, and not from the race check. The fences are those
of kernels that hand data over through global memory, and `hand_off_trace` judges the mutants of those that survive.
"""

import argparse
import random
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wavetank as wt
from tools import fence_mutants, wait_mutants
from tools.fence_mutants import NOP, Mutant, removal
from tools.hand_off_trace import HandOffTrace
from tools.wait_mutants import FOUND, FOUND_IF_STRICT, UNEXPLAINED
from wavetank.asm.cfg.from_binary import kernel_graph
from wavetank.asm.waitcnt.pending import InFlight, WaitStep, steps_of
from wavetank.isa import Instruction, format_instruction
from wavetank.isa.properties import properties_of
from wavetank.target import MAIN_TARGETS, Feature, target_named
from wavetank.toolchain.compiler import compile_source

FOUND_AT_RUN_TIME = "found by a launch"
_BEYOND_LDS = 1 << 20  # where lanes that are switched off aim
_HIP_KERNELS = Path(__file__).parents[1] / "tests" / "checks" / "dynamic.hip"
_HAND_OFFS = ("looks_back", "has_a_flag_for_each_lane", "last_workgroup_sums", "takes_a_lock", "meets_the_grid")
_HAND_OFFS += ("writes_through", "within_a_workgroup")
_FLAGS_ARGUMENT = 3


class Subject(NamedTuple):
    name: str
    code: bytes
    symbol: str
    launch: Callable[..., wt.Run]  # (kernel, **options), on fresh arguments
    has_inline_assembly: bool = False


class Access(NamedTuple):
    wave: int
    address: int  # of the instruction
    kind: str
    space: str
    touched: frozenset[int]


def _triton_subjects(cases: dict[str, Any], target: str) -> Iterator[Subject]:
    for name, case in cases.items():
        if target in case.targets:
            built = case.build(target)

            def launch_triton(kernel: wt.Kernel, case: Any = case, built: Any = built, **options: Any) -> wt.Run:
                shape = {"grid": case.grid, "block": built.block, "lds": built.lds}
                return kernel.launch(*case.arguments(), None, None, **shape, **options)

            yield Subject(name, built.code, built.kernel.name, launch_triton)


def subjects(target: str) -> Iterator[Subject]:
    from triton_programs.cases import CASES

    yield from _triton_subjects(CASES, target)

    def launch_hip(kernel: wt.Kernel, **options: Any) -> wt.Run:
        arrays = np.arange(512, dtype=np.int32), np.zeros(512, np.int32), np.zeros(512, np.int32)
        return kernel.launch(*arrays, 512, grid=2, block=256, **options)

    code = compile_source(_HIP_KERNELS, target, ["-DFIXED=1"])
    for name in wt.load(code).kernels:
        yield Subject(name, code, name, launch_hip, has_inline_assembly=True)


def hand_off_subjects(target: str) -> Iterator[Subject]:
    from triton_programs.hand_offs import HAND_OFFS

    yield from _triton_subjects(HAND_OFFS, target)

    def launch_hip(kernel: wt.Kernel, **options: Any) -> wt.Run:
        arrays = np.arange(1, 513, dtype=np.int32), *(np.zeros(512, np.int32) for _ in range(3))
        return kernel.launch(*arrays, grid=4, block=128, **options)

    source = _HIP_KERNELS.with_name("hand_offs.hip")
    code = compile_source(source, target, [])
    for name in _HAND_OFFS:
        yield Subject(name, code, f"fine_{name}", launch_hip)
    if target_named(target).has(Feature.ONE_CACHE_PER_GROUP):
        code = compile_source(source, target, ["-mtgsplit"])
        yield Subject("within_a_split_workgroup", code, "fine_within_a_workgroup", launch_hip)


class Trace(wt.Plugin):
    """Each wave's instructions, and each workgroup's accesses between one barrier and the next."""

    def begin(self, dispatch: Any) -> None:
        self.sites = dispatch.sites
        self.paths: dict[tuple[int, int], list[int]] = defaultdict(list)
        self.phases: dict[tuple[int, int], list[Access]] = defaultdict(list)
        self.barriers: dict[int, set[tuple[int, int]]] = defaultdict(set)  # the phases that each one ends
        self._signals: Counter[tuple[int, int]] = Counter()

    def observe(self, batch: Any) -> None:
        for workgroup, wave, site in batch.instructions[["workgroup", "wave", "site"]].tolist():
            self.paths[workgroup, wave].append(self.sites[site].address)
        for event in sorted([*batch.memory, *batch.barriers], key=lambda each: each["time"]):
            workgroup, wave, address = int(event["workgroup"]), int(event["wave"]), self.sites[event["site"]].address
            phase = self._signals[workgroup, wave]
            if event["kind"] in ("signal", "wait"):
                self.barriers[address].add((workgroup, int(event["phase"])))
                self._signals[workgroup, wave] += event["kind"] == "signal"
            elif event["space"] != "scratch":
                starts = [at for lane, at in enumerate(event["addresses"].tolist()) if int(event["lanes"]) >> lane & 1]
                starts = [at for at in starts if event["space"] == "global" or at < _BEYOND_LDS]
                touched = frozenset(at + byte for at in starts for byte in range(event["size"]))
                self.phases[workgroup, phase].append(Access(wave, address, event["kind"], event["space"], touched))

    def conflicts(self, workgroup: int, phase: int, counts: Callable[[Access], bool]) -> set[str]:
        """The spaces in which a chosen access of this phase meets another wave's of the next.

        The original has no race, so waves that write the same bytes in a phase write the same values there.
        """
        own: dict[tuple[int, str], set[int]] = defaultdict(set)
        for each in self.phases[workgroup, phase]:
            if each.kind == "write":
                own[each.wave, each.space] |= each.touched
        return {
            first.space
            for first in filter(counts, self.phases[workgroup, phase])
            for second in self.phases[workgroup, phase + 1]
            if first.wave != second.wave
            and first.space == second.space
            and {first.kind, second.kind} not in ({"read"}, {"atomic"})
            and (shared := first.touched & second.touched)
            and not ((first.kind, second.kind) == ("write", "read") and shared <= own[second.wave, second.space])
        }


def _mutated(subject: Subject, kernel: wt.Kernel, mutant: Mutant) -> wt.Kernel:
    code, info = kernel._loaded.code, kernel._loaded.info
    at = subject.code.index(bytes(code.read(info.entry, info.code_size))) + mutant.victims[0].address - info.entry
    return wt.load(subject.code[:at] + mutant.code + subject.code[at + len(mutant.code) :])[subject.symbol]


def _is_found_by_a_launch(subject: Subject, mutated: wt.Kernel, max_instructions: int = 10**6) -> bool:
    try:
        return bool(subject.launch(mutated, check=True, max_instructions=max_instructions).findings)
    except wt.KernelFault as fault:
        return "the checks found" in str(fault)


def _why_barrier_survives(trace: Trace, victim: Instruction) -> str:
    if not trace.barriers[victim.address]:
        return "no wave reaches it"
    if any(trace.conflicts(*phase, lambda _: True) for phase in trace.barriers[victim.address]):
        return UNEXPLAINED
    return "no wave needs what another does on the other side of it"


def _exposed_spaces(trace: Trace, kernel: wt.Kernel, steps: dict[int, WaitStep], victim: Instruction) -> set[str]:
    """Where an access that the mutant leaves in flight at a barrier meets another wave's."""
    spaces: set[str] = set()
    for (workgroup, wave), path in trace.paths.items():
        kept, mutated, phase = InFlight(kernel._loaded.code.target), InFlight(kernel._loaded.code.target), 0
        for step in (steps[address] for address in path):
            if step.instruction.mnemonic in ("s_barrier", "s_barrier_signal"):
                # A flat access is in two queues: the first follows it to global memory, and the last to LDS.
                sites = {
                    (wave, each.step.instruction.address, space)
                    for each in set(mutated) - set(kept)
                    for space, place in (("global", 0), ("lds", -1))
                    if each.step.operation is None or each.queue == each.step.operation.queues[place]
                }
                if sites:
                    spaces |= trace.conflicts(workgroup, phase, lambda it, sites=sites: (*it[:2], it.space) in sites)
                phase += 1
            kept.execute(step, remember=True)
            if step.instruction.address != victim.address:
                mutated.execute(step, remember=True)
    return spaces


def _ever_waits(trace: Trace, kernel: wt.Kernel, steps: dict[int, WaitStep], victim: Instruction) -> bool:
    for path in trace.paths.values():
        flight = InFlight(kernel._loaded.code.target)
        for address in path:
            before = flight.copy()
            flight.execute(steps[address], remember=True)
            if address == victim.address and flight != before:
                return True
    return False


def study(subject: Subject) -> Iterator[tuple[str, Instruction, str]]:
    kernel, trace = wt.load(subject.code)[subject.symbol], Trace()
    findings = subject.launch(kernel, check=True, plugins=[trace]).findings
    if findings or kernel.check():
        raise SystemExit(f"{subject.name} has findings as it is:\n{findings or kernel.check()}")
    graph = kernel_graph(kernel._loaded.code, kernel._loaded.info)
    steps = {step.instruction.address: step for block in steps_of(graph).values() for step in block}
    for block, position, verdict in wait_mutants.mutants(graph, len(steps), random.Random(0)):
        victim = block.instructions[position]
        if wait_mutants.is_nop(victim):
            is_padding = verdict == UNEXPLAINED and subject.has_inline_assembly and victim.code == NOP
            yield "nops", victim, "LLVM pads inline assembly, which it cannot see into" if is_padding else verdict
        elif verdict == FOUND or verdict.startswith("nothing that it waits for"):
            yield "waits", victim, verdict
        elif _is_found_by_a_launch(subject, _mutated(subject, kernel, removal("waits", victim))):
            yield "waits", victim, FOUND_AT_RUN_TIME
        elif not _ever_waits(trace, kernel, steps, victim):
            yield "waits", victim, "nothing that it waits for is in flight on any path that the launch takes"
        else:
            spaces = _exposed_spaces(trace, kernel, steps, victim)
            if "lds" in spaces or (spaces and kernel._loaded.info.descriptor.wgp_mode):
                verdict = UNEXPLAINED
            yield "waits", victim, verdict if verdict == UNEXPLAINED else f"{verdict}; no other wave depends on that"
    for step in steps.values():
        victim = step.instruction
        if victim.mnemonic in ("s_barrier", "s_barrier_signal", "s_barrier_wait"):
            is_found = _is_found_by_a_launch(subject, _mutated(subject, kernel, removal("barriers", victim)))
            yield "barriers", victim, FOUND_AT_RUN_TIME if is_found else _why_barrier_survives(trace, victim)


def _instructions(kernel: wt.Kernel) -> dict[int, Instruction]:
    blocks = kernel_graph(kernel._loaded.code, kernel._loaded.info).blocks
    return dict(sorted((each.address, each) for block in blocks for each in block.instructions))


def _hand_off_trace(subject: Subject, kernel: wt.Kernel) -> HandOffTrace:
    code, info = kernel._loaded.code, kernel._loaded.info
    trace = HandOffTrace(_instructions(kernel), code.target, info.descriptor, _FLAGS_ARGUMENT)
    subject.launch(kernel, plugins=[trace], max_instructions=10**5)
    return trace


def _why_fence_survives(original: HandOffTrace, code: dict[int, Instruction], mutant: Mutant) -> str:
    """For a mutant whose hand-offs are all sound."""
    first, addresses = mutant.victims[0], {each.address for each in mutant.victims}
    before = next((each for each in code.values() if each.end == first.address), first)
    if not addresses & original.reached:
        return "no wave reaches it"
    if mutant.family == "fence-waits" and properties_of(before).invalidates:
        return "it only waits for an invalidation to complete"
    if mutant.family == "fence-waits" and properties_of(code[first.end]).writes_back:
        return "it waits for what a write-back follows, which clang 22 does not"
    if not addresses & original.needed:
        return "nothing that another wave depends on needs it"
    if mutant.family == "scopes" and properties_of(first).memory:
        return "a write-back or an invalidation does the same for that access"
    return "another wait, write-back or invalidation covers the same accesses"


def study_fences(subject: Subject) -> Iterator[tuple[str, Instruction, str]]:
    kernel = wt.load(subject.code)[subject.symbol]
    findings, original = subject.launch(kernel, check=True).findings, _hand_off_trace(subject, kernel)
    if findings or kernel.check() or not original.is_sound():
        raise SystemExit(f"{subject.name} is faulty as it is:\n{findings or kernel.check()}")
    code, loaded = _instructions(kernel), kernel._loaded
    for mutant in fence_mutants.mutants(list(code.values()), loaded.code.target, loaded.info.descriptor.wave_size):
        mutated = _mutated(subject, kernel, mutant)
        if mutated.check():
            verdict = FOUND
        elif _is_found_by_a_launch(subject, mutated, 10**8):  # a plain load polls for its whole time slice
            verdict = FOUND_AT_RUN_TIME
        else:
            is_sound = _hand_off_trace(subject, mutated).is_sound()
            verdict = _why_fence_survives(original, code, mutant) if is_sound else UNEXPLAINED
        yield mutant.family, mutant.victims[0], verdict


_PARTS = {"waits": (subjects, study), "fences": (hand_off_subjects, study_fences)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", choices=_PARTS, help="both by default; waits includes nops and barriers")
    parser.add_argument("--target", action="append", help="all seven by default")
    parser.add_argument("--kernel", action="append", help="all by default")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="triton")
    verdicts: dict[str, Counter[str]] = defaultdict(Counter)
    for part, target in product([arguments.part] if arguments.part else _PARTS, arguments.target or MAIN_TARGETS):
        subjects_of, verdicts_of = _PARTS[part]
        for subject in (each for each in subjects_of(target) if each.name in (arguments.kernel or [each.name])):
            for family, victim, verdict in verdicts_of(subject):
                verdicts[family][verdict] += 1
                if verdict == UNEXPLAINED:
                    loaded = wt.load(subject.code)[subject.symbol]._loaded
                    text = format_instruction(victim, loaded.code.target, loaded.info.descriptor.wave_size)
                    print(f"unexplained: {target} {subject.name}, {family}: {victim.address:#x}  {text}", flush=True)
    if not verdicts:
        parser.error("no kernel of that part has that name")
    for family, counts in verdicts.items():
        found = counts[FOUND] + counts[FOUND_AT_RUN_TIME] + counts[FOUND_IF_STRICT]
        print(f"{counts.total():,} {family}, {found / counts.total():.1%} found")
        print(*(f"{count:7,}  {verdict}" for verdict, count in counts.most_common()), sep="\n")
    raise SystemExit(any(counts[UNEXPLAINED] for counts in verdicts.values()))


if __name__ == "__main__":
    main()
