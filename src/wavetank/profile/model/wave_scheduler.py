"""Replays the traces of all resident waves together, on the ports of each unit.

Whichever wave is ready first goes first. Units share only caches and the supply of workgroups, so each runs on its own
for an epoch at a time.
"""

from wavetank.observers.numba_support import Array, Record, cached_jit, inline_jit, noinline_jit
from wavetank.observers.simd import prefetch
from wavetank.profile.model.caches import Caches
from wavetank.profile.model.memory_pipeline import occupy, through_caches, through_lds
from wavetank.profile.model.ready_queue import NEVER, WAVE_BITS, pop, push
from wavetank.profile.model.sites import Path
from wavetank.profile.model.stall_reasons import Cause, Port
from wavetank.profile.model.state import IN_FLIGHT, Replay
from wavetank.profile.trace import format

EPOCH = 256  # a longer one keeps a unit's tables in the host's cache, but blurs the order of units' requests
SITE_BITS = 24  # an operation in flight is its completion time, above its site
_SHORTEST_SPAN = 8
_STEPS_AHEAD = 6
_VECTOR = int(Port.VECTOR)


@noinline_jit
def _note_span(model: Record, spans: Array, number: int, wave: Record, site: int, cause: int, until: int) -> None:
    if model.spans == len(spans):
        model.spans_dropped += 1
        return
    span = spans[model.spans]
    span.wave, span.group, span.simd, span.cause, span.site = number, wave.group, wave.simd, cause, site
    span.start, span.cycles = wave.time, until - wave.time
    model.spans += 1


@inline_jit
def _stall(replay: Replay, unit: int, number: int, site: int, cause: int, until: int) -> None:
    wave = replay.waves[unit, number]
    if until > wave.time:
        replay.stalls[site].by_cause[cause] += until - wave.time
        if unit == 0 and until - wave.time >= _SHORTEST_SPAN:
            _note_span(replay.model[0], replay.spans, number, wave, site, cause, until)
        wave.time = until


@inline_jit
def _start_group(replay: Replay, unit: int, place: int, now: int) -> None:
    model = replay.model[0]
    die = replay.dies[unit * model.dies // model.units]
    group, home = die.next_group, replay.places[unit, place]
    if group >= model.groups:
        return
    die.next_group += model.dies
    home.live, home.blocked = replay.groups[group].waves, 0
    for barrier in range(format.BARRIERS):
        home.signals[barrier] = home.last[barrier] = 0
    life, loads = replay.lifetimes[group], replay.loads[unit]
    life.unit, life.start = unit, int(max(die.free, now))
    first_simd = place * model.simds_per_group % model.simds
    for member in range(home.live):
        number, simd = place * model.waves_per_group + member, first_simd
        for other in range(first_simd, first_simd + model.simds_per_group):
            simd = other if loads[other] < loads[simd] else simd
        loads[simd] += 1
        die.free = max(die.free, now) + model.wave_launch_cycles
        wave = replay.waves[unit, number]
        wave.step, wave.time = replay.first_steps[replay.groups[group].first_wave + member], int(die.free)
        wave.simd, wave.group, wave.next_address, wave.barrier = simd, group, -1, -1
        wave.done = wave.clause = wave.is_cleared = 0
        for queue in range(model.queues):
            wave.issued[queue] = 0
        push(replay.heaps[unit], wave.time, number)


@inline_jit
def _release(replay: Replay, unit: int, place: int) -> None:
    """Wake the waves whose barriers are complete. If a cut trace has left all the waves waiting, wake them all."""
    model, home = replay.model[0], replay.places[unit, place]
    for is_forced in (False, True):
        if home.blocked == 0 or (is_forced and home.blocked < home.live):
            return
        for number in range(place * model.waves_per_group, (place + 1) * model.waves_per_group):
            wave = replay.waves[unit, number]
            if wave.barrier >= 0 and (is_forced or home.signals[wave.barrier] >= wave.wanted):
                until = home.last[wave.barrier] + model.barrier_cycles
                _stall(replay, unit, number, wave.last_site, Cause.BARRIER.value, until)
                wave.barrier, home.blocked = -1, home.blocked - 1
                push(replay.heaps[unit], wave.time, number)


@inline_jit
def _clear_to_issue(replay: Replay, unit: int, number: int, index: int) -> None:
    """Wait for what concerns this wave alone: a branch, its registers and its counters."""
    model, wave, site = replay.model[0], replay.waves[unit, number], replay.sites[index]
    if wave.next_address != site.address and wave.next_address >= 0:
        _stall(replay, unit, number, wave.last_site, Cause.BRANCH.value, wave.time + model.branch_cycles)
    if wave.last_result + site.read_delay > wave.time:
        ready = 0
        for place in range(site.first_read, site.first_write):
            ready = max(ready, replay.results[unit, number, replay.registers[place]])
        _stall(replay, unit, number, index, Cause.DEPENDENCY.value, ready + site.read_delay)
    if not site.is_wait and site.queue < 0:
        return
    latest = 0
    for queue in range(model.queues):
        allowed = model.largest[queue] - 1 if queue == site.queue else site.waits[queue]
        if 0 <= allowed < wave.issued[queue]:
            latest = max(latest, replay.flights[unit, number, queue, wave.issued[queue] - allowed - 1 & IN_FLIGHT - 1])
    until, culprit = latest >> SITE_BITS, latest & (1 << SITE_BITS) - 1
    if until > wave.time:
        replay.stalls[culprit].caused += until - wave.time
        replay.stalls[index].awaited = culprit
        _stall(replay, unit, number, index, replay.sites[culprit].cause, until)


@inline_jit
def _launch_operation(replay: Replay, unit: int, number: int, queue: int, index: int, done: float) -> None:
    wave, ring = replay.waves[unit, number], replay.flights[unit, number, queue]
    count = wave.issued[queue]
    ring[count & IN_FLIGHT - 1] = max(int(done) << SITE_BITS | index, ring[count - 1 & IN_FLIGHT - 1] if count else 0)
    wave.issued[queue] += 1


@inline_jit
def _issue_memory(
    replay: Replay, caches: Caches, unit: int, number: int, index: int, lds_cycles: int, step: int
) -> None:
    model, wave, site, ports = replay.model[0], replay.waves[unit, number], replay.sites[index], replay.ports[unit]
    now, is_lds = wave.time, site.path == Path.LDS.value
    done = float(now + 1)
    if not is_lds:
        is_scalar, is_mover = site.path == Path.SCALAR_MEMORY.value, site.path == Path.MOVER.value
        which = wave.simd // 2 if is_mover else wave.simd * model.pipes // model.simds
        slot = which + model.pipes * is_mover
        pipe, port, queue = replay.pipes[unit, slot], ports[site.port, which], replay.pipe_queues[unit, slot]
        start = float(now) if is_scalar else max(port.free, now)
        route, window, pipe.sent = replay.routes[unit, wave.simd], replay.windows[unit, slot], 0.0
        sent, done = through_caches(
            model, caches, route, pipe, window, site, replay.traffic[index], replay.steps, step, start
        )
        if not is_scalar:
            # A copy to LDS has no registers to give its width away.
            busy = site.busy if site.busy > lds_cycles or is_mover else lds_cycles
            port.free, port.busy = max(sent, start + busy), port.busy + max(pipe.sent, busy)
            turn = pipe.instructions % len(queue)
            replay.stalls[index].caused += max(int(queue[turn]) - now, 0)
            _stall(replay, unit, number, index, Cause.PIPE_FULL.value, int(queue[turn]))
            queue[turn], pipe.instructions = port.free, pipe.instructions + 1
    if is_lds or lds_cycles:
        done = max(done, through_lds(model, ports, wave.simd, now, max(lds_cycles, 1), site.busy * is_lds))
    for joined in (site.queue, site.lds_queue):
        if joined >= 0:
            _launch_operation(replay, unit, number, joined, index, done)


@inline_jit
def _run_wave(replay: Replay, caches: Caches, unit: int, number: int, horizon: int) -> bool:
    """Until another wave's turn comes, or it meets a barrier or ends. Returns whether it has signalled or stopped."""
    model, wave, steps, heap = replay.model[0], replay.waves[unit, number], replay.steps, replay.heaps[unit]
    home, limit = replay.places[unit, number // model.waves_per_group], min(heap[1] >> WAVE_BITS, horizon)
    while True:
        run = steps[wave.step]
        if run.kind == format.JUMP:
            wave.step = run.value
            continue
        if run.kind == format.END:
            if wave.time > limit:
                break
            life = replay.lifetimes[wave.group]
            life.end = max(life.end, wave.time)
            home.live -= 1
            replay.loads[unit, wave.simd] -= 1
            return True
        index = run.value + wave.done
        site = replay.sites[index]
        if not wave.is_cleared:
            _clear_to_issue(replay, unit, number, index)
        wave.is_cleared = site.path != Path.NOWHERE.value and wave.time > limit and wave.clause == 0
        if wave.is_cleared:
            break
        wave.done += 1
        is_last = wave.done == run.count
        if site.path == Path.ALU.value:
            ports = replay.ports[unit]
            if site.also_vector:
                occupy(ports[_VECTOR, wave.simd], wave.time, site.also_vector)
            _stall(
                replay, unit, number, index, site.port, int(occupy(ports[site.port, wave.simd], wave.time, site.busy))
            )
            for place in range(site.first_write, site.registers_end):
                replay.results[unit, number, replay.registers[place]] = wave.time + site.latency
            wave.last_result = max(wave.last_result, wave.time + site.latency)
        elif site.path != Path.NOWHERE.value:
            _issue_memory(replay, caches, unit, number, index, run.extra * is_last, wave.step + is_last)
        wave.time += site.issue
        _stall(replay, unit, number, index, Cause.NOP.value, wave.time + site.idle)
        wave.next_address, wave.last_site, wave.clause = site.end, index, max(site.clause, wave.clause - 1)
        if not is_last:
            continue
        wave.done, wave.step, has_signalled = 0, wave.step + 1, False
        prefetch(steps, wave.step + _STEPS_AHEAD)
        while steps[wave.step].kind > format.RUN:
            step = steps[wave.step]
            wave.step += 1
            if step.kind == format.SIGNAL:
                home.signals[step.value] += 1
                home.last[step.value], has_signalled = max(home.last[step.value], wave.time), True
            elif step.kind == format.WAIT:
                wave.barrier, wave.wanted, home.blocked = step.value, step.extra, home.blocked + 1
        if wave.barrier >= 0:
            return True
        if has_signalled:
            push(heap, wave.time, number)
            return True
    push(heap, wave.time, number)
    return False


@cached_jit
def replay_until(replay: Replay, caches: Caches, turns: int) -> bool:
    """Returns whether it has finished. If not, it has given that many turns, and may be called again."""
    model, units = replay.model[0], replay.model[0].units
    # A workgroup's place is filled at the start, and whenever its last wave ends.
    to_fill = model.places * units if model.epoch < 0 else 0
    while turns > 0:
        earliest = NEVER
        for unit in range(units):
            earliest = min(earliest, replay.heaps[unit, 1] >> WAVE_BITS)
        if earliest == NEVER and not to_fill:
            return True
        model.epoch = 0 if to_fill else earliest
        first = earliest * 0x9E37 % units  # the first to go finds the shortest queues
        for offset in range(to_fill or units):
            unit, place = ((first + offset) % units, -1) if not to_fill else (offset % units, offset // units)
            heap, now = replay.heaps[unit], 0
            while place >= 0 or (not to_fill and heap[1] >> WAVE_BITS < earliest + EPOCH):
                if place >= 0:
                    _start_group(replay, unit, place, now)
                    place = -1
                    continue
                number, turns = pop(heap), turns - 1
                prefetch(replay.steps, replay.waves[unit, heap[1] & (1 << WAVE_BITS) - 1].step)
                if _run_wave(replay, caches, unit, number, earliest + EPOCH):
                    _release(replay, unit, number // model.waves_per_group)
                    if replay.places[unit, number // model.waves_per_group].live == 0:
                        place, now = (
                            number // model.waves_per_group,
                            replay.lifetimes[replay.waves[unit, number].group].end,
                        )
        to_fill = 0
    return False
