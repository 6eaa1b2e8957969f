"""A search as one HTML file, which needs no scripts and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined

from wavetank.profile.quantities import duration, rate
from wavetank.tuning.config import Config
from wavetank.tuning.reports.outcomes import Outcome, spelled
from wavetank.tuning.standings import Candidate

_MOST_CHARTS, _MOST_BARS, _MOST_POINTS, _MOST_VALUES = 200, 10, 200, 8


@dataclass
class Chart:
    leaders: list[Candidate] = field(default_factory=list)
    curve: list[tuple[int, float]] = field(default_factory=list)  # a sample of the ranks, with their times
    best_with: dict[str, dict[str, float]] = field(default_factory=dict)  # by parameter and value, the fastest first


def _chart(outcome: Outcome) -> Chart:
    chart = Chart(best_with={name: {} for name in outcome.varied})
    count = sum(outcome.counts[each] for each in ("winner", "runner-up", "timed"))
    rank, step = 0, -(-count // _MOST_POINTS)
    for each in outcome.searching.standings:
        if not each.timing or each.failure:
            continue
        values = each.given | (each.generated.params or {})
        for name, times in chart.best_with.items():
            if name in values and len(times) < _MOST_VALUES:
                times.setdefault(spelled(values[name]), each.timing.seconds)
        if each.is_ranked:
            chart.leaders += [each] * (rank < _MOST_BARS)
            chart.curve += [(rank + 1, each.timing.seconds)] * (rank % step == 0 or rank == count - 1)
            rank += 1
    return chart


def write_page(config: Config, outcomes: Sequence[Outcome], file: BinaryIO) -> None:
    loader = PackageLoader("wavetank.tuning.reports", ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "rate": rate}
    page = environment.get_template("page.html.jinja")
    page.stream(config=config, outcomes=outcomes, chart_of=_chart, most_charts=_MOST_CHARTS).dump(
        file, "utf-8", "backslashreplace"
    )
