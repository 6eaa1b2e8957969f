"""What a faulty hand-off lacks, and the fence or the instructions that supply it."""

from wavetank.asm.waitcnt.counters import Traffic, queue_for, wait_text
from wavetank.checks.advice import Advice
from wavetank.checks.dynamic.messages import NOUNS, VERBS, Wording, Words, as_statement
from wavetank.checks.dynamic.race.spin_loops import polling_loop, straight_code_from
from wavetank.checks.dynamic.sites import PASSES_INNER, PASSES_OUTER
from wavetank.checks.dynamic.state import Fault
from wavetank.isa import Instruction
from wavetank.isa.cache_policy import is_narrow, levels_passed
from wavetank.isa.properties import properties_of
from wavetank.observers.accesses import READ, UPDATE
from wavetank.target import Level, Target

# A fault's cause. PASSES_INNER and PASSES_OUTER stand for the caches that may be stale.
NO_WRITE_BACK, WRITE_BACK_IN_FLIGHT = 1, 2
FLAG_READ, FLAG_WRITE = 4, 8  # its scope is too narrow
LEFT_SET, LOST_SIGNAL = 16, 32
WITHIN_CLUSTER = 64  # or workgroup

_AGENT = "__HIP_MEMORY_SCOPE_AGENT"


def _wait(traffic: Traffic, target: Target) -> str:
    return wait_text({queue_for(traffic, target).counter: 0}, target)[0]


def _release_sequence(target: Target) -> str:
    return " and then ".join(filter(None, (target.caches.write_back, _wait(Traffic.STORE, target))))


def _acquire_sequence(target: Target) -> str:
    return f"{_wait(Traffic.LOAD, target)} and then {' and '.join(target.caches.invalidate_both)}"


def _release(wording: Wording, site: int, first_wait: str | None = None) -> Advice:
    target = wording.target
    # An access that has a counter of its own must be complete before the write-back that is to cover it.
    before = f"{first_wait}, " if first_wait not in (None, _wait(Traffic.STORE, target)) else ""
    return Advice(
        f"{before}{_release_sequence(target)} after {wording.address(site)}, before the flag is set",
        f"call __threadfence() after the data and before the flag, or set it with __ATOMIC_RELEASE at {_AGENT}; "
        "if other threads have a share of the data, call __syncthreads() before either",
        'call tl.debug_barrier() after the data, and set the flag with an atomic that has scope="gpu" and '
        'sem="release", or "acq_rel" if it also acquires',
    )


def _acquire(wording: Wording, site: int) -> Advice:
    return Advice(
        f"{_acquire_sequence(wording.target)} after the flag is read, before {wording.address(site)}",
        f"read the flag with __ATOMIC_ACQUIRE at {_AGENT}, or call __threadfence() once it has been seen: "
        "in the thread that reads the data, or before the __syncthreads() that leads to it",
        'read the flag or take the lock with an atomic that has scope="gpu" and sem="acquire", or "acq_rel" if it '
        "also releases; tl.atomic_add(flag, 0) reads one",
    )


def missing_release_fix(wording: Wording, site: int, wait: str, kind: int) -> str:
    """For an access that may be in flight when its flag reaches another workgroup. `wait` would complete it."""
    advice = _release(wording, site, wait)
    if kind == READ or levels_passed(wording.launch.sites[site], wording.target) & Level.OUTER:
        advice = advice._replace(assembly=f"{wait} after {wording.address(site)}, before the flag is set")
    return wording.advise(advice)


def missing_hand_off_fix(wording: Wording) -> str:
    """For accesses of two workgroups that nothing orders."""
    target = wording.target
    flag = Advice(
        f"{_release_sequence(target)} before it is set, and {_acquire_sequence(target)} after it is read",
        "__threadfence() before an atomic sets it, and again after an atomic has seen it",
        'atomics with sem="release" to set it and sem="acquire" to read it',
    )
    return f"use atomics, give each workgroup its own bytes, or hand the data over with a flag: {wording.advise(flag)}"


def explain_stale_data(wording: Wording, site: int, fault: Fault) -> Words:
    place, other, caches, cause = wording.place(fault), wording.other_access(fault), wording.target.caches, fault.cause
    lacks, fixes = [], []
    if cause & (NO_WRITE_BACK | WRITE_BACK_IN_FLIGHT):
        state = "is not written back" if cause & NO_WRITE_BACK else "may still be on its way"
        lacks.append(f"that {state} from {caches.outer} when the flag is set")
        fixes.append(_release(wording, fault.other_site))
        if cause & WRITE_BACK_IN_FLIGHT:
            wait = _wait(Traffic.STORE, wording.target)
            fixes[0] = Advice(
                f"{wait} after the write-back, before the flag is set",
                f"call __threadfence() and then {as_statement(wait)} before the flag is set, since "
                "clang can leave that wait out",
                'store the data with cache_modifier=".wt", since the compiler has left out the write-back\'s wait',
            )
    if stale := [name for level, name in ((PASSES_INNER, caches.inner), (PASSES_OUTER, caches.outer)) if cause & level]:
        lacks.append(f"{' and '.join(map(str, stale))} may hold an older copy, which nothing has invalidated")
        fixes.append(_acquire(wording, site))
        if cause & WITHIN_CLUSTER:
            is_near = fault.workgroup == fault.other_workgroup
            fixes[-1] = Advice(
                f"{caches.invalidate_inner} after the barrier or flag, before {wording.address(site)}",
                "use __syncthreads(), or call __threadfence_block() after the barrier or flag"
                if is_near
                else "call __threadfence() after the barrier or flag",
                "call tl.debug_barrier() between the store and the load" if is_near else fixes[-1].triton,
            )
    message = f"{place} is {VERBS[fault.kind]} after {other}, but {', and '.join(lacks)}"
    return Words("stale-read", message, wording.advise(*fixes))


def _covered_by(code: list[Instruction], target: Target, *, write_backs: bool) -> Level:
    levels = Level.NONE
    for each in code:
        if properties_of(each).writes_back if write_backs else properties_of(each).invalidates:
            levels |= levels_passed(each, target)
    return levels


def explain_flag(wording: Wording, site: int, fault: Fault) -> Words | None:
    place, other = wording.place(fault), wording.other_access(fault)
    if not fault.cause & (LEFT_SET | LOST_SIGNAL):
        return _narrow_flag(wording, site, fault, place, other)
    if fault.cause & LEFT_SET:
        message = f"the wait on {place} ends at the value that it held before the launch, so it can end before {other}"
    else:
        message = f"the flag at {place} is cleared by {other}, which can land after another workgroup has set it"
    clear = "clear the flag before the launch{}, and not in the kernel that waits on it; or use a new value each launch"
    ways = ("", ", with hipMemsetAsync on the same stream", ", with zero_() on its tensor")
    return Words("stale-read", message, wording.advise(Advice(*map(clear.format, ways))))


def _narrow_flag(wording: Wording, site: int, fault: Fault, place: str, other: str) -> Words | None:
    launch, target = wording.launch, wording.target
    read, write, fetch = launch.sites[site], launch.sites[fault.other_site], launch.instruction_at
    needed = Level.INNER if fault.cause & WITHIN_CLUSTER else target.caches.levels
    # A flag may itself be plain, if a write-back follows it and the loop that reads it invalidates.
    refreshed = _covered_by(polling_loop(read, fetch, target, launch.wave_size), target, write_backs=False)
    flushed = _covered_by(straight_code_from(write.address, fetch), target, write_backs=True)
    short = {}
    if fault.cause & FLAG_WRITE and (
        fault.other_kind == UPDATE or is_narrow(write, target) or Level.OUTER not in flushed
    ):
        short[fault.other_site] = other
    if fault.cause & FLAG_READ and (fault.kind != READ or needed & ~(refreshed | levels_passed(read, target))):
        short[site] = f"this {NOUNS[fault.kind]}"
    if not short:
        return None
    is_near = fault.workgroup == fault.other_workgroup
    message = f"{place} is shared between {'CUs' if is_near else 'workgroups'} with too narrow a scope"
    message += f", so this {NOUNS[fault.kind]} and {other} may never see each other"
    bits = target.caches.bits_past_both if Level.OUTER in needed else target.caches.bits_past_inner
    which = " and ".join(short.values())
    fix = Advice(
        f"{bits} on {' and '.join(map(wording.address, short))}",
        f"make {which} atomic at {'__HIP_MEMORY_SCOPE_WORKGROUP' if is_near else _AGENT}",
        f'use tl.atomic_* with scope="gpu" for {which}',
    )
    return Words("stale-read", message, wording.advise(fix))
