"""Where things go in the page's charts."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, log10

from wavetank.profile.model.stall_reasons import Level, Port
from wavetank.profile.quantities import rate
from wavetank.profile.schema import ProfileData, Span

LEFT, RIGHT, TOP, BOTTOM = 80, 620, 15, 290
TIMELINE_WIDTH = 1000
_MOST_SPANS_DRAWN = 4000


@dataclass(frozen=True)
class Roof:
    level: str
    label: str
    line: str  # points
    x: float  # of the kernel
    intensity: float


@dataclass(frozen=True)
class Roofline:
    kind: str
    peak: float
    achieved: float
    ridge_x: float
    peak_y: float
    achieved_y: float
    roofs: list[Roof]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def roofline(profile: ProfileData) -> Roofline | None:
    """Of the arithmetic that would take longest at its peak; failing that, of all work on vector lanes."""
    modelled, seconds = profile.modelled, max(profile.seconds, 1e-12)
    kinds = [(kind, count, modelled.peak_operations.get(kind, 0)) for kind, count in profile.exact.operations.items()]
    if not kinds and (usage := modelled.usage.get(Port.VECTOR.label)) and usage.mean > 0:
        lanes = profile.counters.get("SQ_INSTS_VALU", 0) * profile.exact.resources.wave_size
        kinds = [("vector lane", lanes, lanes / seconds / usage.mean)]
    kinds = [each for each in kinds if min(each[1:]) > 0]
    outer = [
        each for each in modelled.traffic if each.level in (Level.L2.label, Level.INFINITY.label, Level.DRAM.label)
    ]
    levels = [each for each in outer if min(each.bytes_read + each.bytes_written, each.bytes_per_second) > 0]
    if not kinds or not levels:
        return None
    kind, count, peak = max(kinds, key=lambda each: each[1] / each[2])
    achieved, intensities = count / seconds, [count / (each.bytes_read + each.bytes_written) for each in levels]
    ridges = [peak / each.bytes_per_second for each in levels]
    x_range, y_range = _decades(*intensities, *ridges), _decades(achieved, peak, peak / 30)
    x, y = _axis(x_range, LEFT, RIGHT), _axis(y_range, BOTTOM, TOP)
    roofs = []
    for level, intensity, ridge in zip(levels, intensities, ridges, strict=True):
        start = max(10.0 ** x_range[0], 10.0 ** y_range[0] / level.bytes_per_second)
        line = f"{x(start)},{y(start * level.bytes_per_second)} {x(ridge)},{y(peak)}"
        roofs.append(Roof(level.level, rate(level.bytes_per_second, "B"), line, x(intensity), intensity))
    x_ticks = [(x(10.0**power), f"{10.0**power:g}") for power in x_range]
    y_ticks = [(y(10.0**power), rate(10.0**power, "OP")) for power in y_range]
    return Roofline(kind, peak, achieved, x(min(ridges)), y(peak), y(achieved), roofs, x_ticks, y_ticks)


def _decades(*values: float) -> range:
    return range(floor(log10(min(values) / 1.5)), ceil(log10(max(values) * 1.5)) + 1)


def _axis(decades: range, first: float, last: float) -> Callable[[float], float]:
    return lambda value: round(first + (last - first) * (log10(value) - decades[0]) / (len(decades) - 1), 1)


@dataclass(frozen=True)
class WaveChart:
    cycles: int
    waves: list[tuple[int, int]]  # SIMD and wave, one for each row
    bars: list[tuple[int, float, float, Span]]  # row, x and width
    is_cut: bool


def wave_chart(profile: ProfileData) -> WaveChart | None:
    """Spans are kept in the order in which the model came to them, so the chart ends where some are first missing."""
    timeline = profile.modelled.timeline
    spans = timeline.spans[:_MOST_SPANS_DRAWN]
    if not spans:
        return None
    is_cut = bool(timeline.spans_dropped) or len(spans) < len(timeline.spans)
    cycles = max(spans[-1].start if is_cut else max(span.start + span.cycles for span in spans), 1)
    waves = sorted({(span.simd, span.wave) for span in spans})
    rows, scale = {wave: row for row, wave in enumerate(waves)}, TIMELINE_WIDTH / cycles
    bars = []
    for span in spans:
        if (shown := min(span.cycles, cycles - span.start)) > 0:
            bars.append((rows[span.simd, span.wave], round(span.start * scale, 2), round(shown * scale, 2), span))
    return WaveChart(cycles, waves, bars, is_cut)
