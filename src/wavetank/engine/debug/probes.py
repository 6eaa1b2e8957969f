"""The debugger's handlers: a gate before each segment, and a probe before each instruction of its probed form.

Each finds its Segment or Probe in its record's first two fields.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import sizeof
from functools import cache

from wavetank.engine.debug.control import ANY_WAVE, Control, Focus, Probe, Range, Request, Segment, TraceEntry
from wavetank.engine.lowering.control import launch_of, new_handler, run_next_record
from wavetank.engine.state import Cluster, HandlerRecord, Status
from wavetank.isa import EXEC
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.request_cache import routine_name
from wavetank.jit.structs import StructView
from wavetank.semantics.values import U64, Bool


def ask_python(code: FunctionBuilder, control: StructView, request: Request, detail: U64) -> U64:
    return code.call_c(control.callback, U64(request), detail)


@contextmanager
def each_range(code: FunctionBuilder, first: U64) -> Iterator[StructView]:
    at = code.variable(first)
    with code.forever() as done:
        found = StructView(code, Range, at.get())
        code.go_if(found.end == 0, done)
        at.set(found.at + sizeof(Range))
        yield found


class _Handler:
    def __init__(self, subject: type[Segment | Probe]) -> None:
        code, self.wave, self.record = new_handler()
        self.code = code
        self.subject = StructView(code, subject, code.load(U64, self.record.fields))
        self.control = StructView(code, Control, self.subject.control)

    def serial(self) -> U64:
        cluster = StructView(self.code, Cluster, self.wave.cluster)
        launch = launch_of(self.code, self.wave)
        index = cluster.x.to(U64) + launch.grid_x * (cluster.y.to(U64) + launch.grid_y * cluster.z.to(U64))
        serial: U64 = index * launch.waves + self.wave.index_in_cluster.to(U64)
        return serial

    @contextmanager
    def when_heard(self) -> Iterator[None]:
        code, control = self.code, self.control
        with code.when(control.hears_all | control.hears_marks & self.subject.is_marked != 0, likely=False):
            serial, is_heard = self.serial(), code.variable(Bool(False))
            with code.repeat(control.focus_count) as number:
                focus = StructView(code, Focus, control.focuses + number * sizeof(Focus))
                has_number = (focus.number == ANY_WAVE) | (focus.number == self.wave.number.to(U64))
                is_heard.set(is_heard.get() | has_number & (serial >= focus.first) & (serial < focus.end))
            with code.when(is_heard.get()):
                yield

    def stop_if(self, condition: Bool) -> None:
        with self.code.when(condition, likely=False):
            self.control.has_stopped = 1
            self.code.leave(Status.STOPPED)

    def entry(self, time: U64) -> StructView:
        return StructView(
            self.code, TraceEntry, self.control.entries + (time - self.control.since) * sizeof(TraceEntry)
        )

    def record_registers(self, wave: U64, ranges: U64) -> U64:
        """Returns where they are among the trace's values."""
        first: U64 = self.control.values_used
        with each_range(self.code, ranges) as each:
            used, size = self.control.values_used, each.end - each.start
            self.code.copy(self.control.values + used, wave + each.start, size)
            self.control.values_used = used + size
        return first

    def run(self, address: U64) -> None:
        self.code.tail_call(StructView(self.code, HandlerRecord, address).handler, self.wave.at, address)


def _gate() -> FunctionBuilder:
    """Runs the fast form, unless something in the segment must be seen."""
    handler = _Handler(Segment)
    code, control, segment = handler.code, handler.control, handler.subject
    control.entered = time = control.time
    end = time + segment.length
    with code.block() as probed:
        code.go_if((segment.stores != 0) | (end > control.stop_at), probed, likely=False)
        with code.when(end > control.since):
            code.go_if(control.probes_all != 0, probed, likely=False)
            with handler.when_heard():
                code.go_to(probed)
        control.time = end
        handler.run(segment.fast)
    with code.when(segment.probed == 0, likely=False):
        handler.stop_if(ask_python(code, control, Request.LINK, segment.at) != 0)
    handler.run(segment.probed)
    return code


def _before() -> FunctionBuilder:
    handler = _Handler(Probe)
    code, control, probe, wave = handler.code, handler.control, handler.subject, handler.wave
    time, control.site = control.time, probe.number.to(U64)
    # An instruction that ends its block has no record after it, so each probe notes the last one's results.
    with code.when((control.entries != 0) & (time > control.since), likely=False):
        handler.entry(time - 1).outputs = handler.record_registers(control.last_wave, control.last_outputs)
    handler.stop_if(time >= control.stop_at)
    with code.when(time >= control.since):
        with handler.when_heard():
            handler.stop_if(ask_python(code, control, Request.INSTRUCTION, handler.serial()) != 0)
        with code.when(control.entries != 0, likely=False):
            entry = handler.entry(time)
            entry.site, entry.serial, entry.exec = (
                control.site,
                handler.serial(),
                code.load(U64, wave.scalars + 4 * EXEC),
            )
            entry.inputs, entry.outputs = handler.record_registers(wave.at, probe.inputs), 0
            control.last_wave, control.last_outputs = wave.at, probe.outputs
            entry.next_landing = StructView(code, Cluster, wave.cluster).next_landing
    control.time = time + 1
    run_next_record(code, wave, handler.record)
    return code


def _named(build: Callable[[], FunctionBuilder]) -> Callable[[], str]:
    return cache(lambda: routine_name(f"debug {build.__name__}", lambda: build().finish()))


gate, probe_before = _named(_gate), _named(_before)
