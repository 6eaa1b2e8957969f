"""A folder's searches as one HTML file, which needs no scripts and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import BinaryIO

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from wavetank.profile.quantities import duration, rate
from wavetank.tuning.config import Config
from wavetank.tuning.ranking import Candidate
from wavetank.tuning.records import Record
from wavetank.tuning.reports.outcomes import Outcome, spelled

MOST_CHARTS = 200  # from one search
_MOST_BARS, _MOST_POINTS, _MOST_VALUES = 10, 200, 8


@dataclass
class Chart:
    leaders: list[Candidate] = field(default_factory=list)
    curve: list[tuple[int, float]] = field(default_factory=list)  # a sample of the ranks, with their times
    best_with: dict[str, dict[str, float]] = field(default_factory=dict)  # by parameter and value, the fastest first


def _chart(outcome: Outcome) -> Chart:
    chart = Chart(best_with={name: {} for name in outcome.varied})
    count = sum(outcome.counts[each] for each in ("winner", "runner-up", "timed"))
    rank, step = 0, -(-count // _MOST_POINTS)
    for each in outcome.run.ranking:
        if not each.timing or each.failure:
            continue
        values = each.given | (each.generated.params or {})
        for name, times in chart.best_with.items():
            if name in values and len(times) < _MOST_VALUES:
                times.setdefault(spelled(values[name]), each.timing.seconds)
        if each.is_ranked:
            if rank < _MOST_BARS:
                chart.leaders.append(each)
            if rank % step == 0 or rank == count - 1:
                chart.curve.append((rank + 1, each.timing.seconds))
            rank += 1
    return chart


@cache
def _template(name: str) -> Template:
    loader = PackageLoader("wavetank.tuning.reports", ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"duration": duration, "rate": rate}
    return environment.get_template(name)


def section_of(outcome: Outcome) -> str:
    return _template("section.html.jinja").render(outcome=outcome, chart=_chart(outcome))


def write_page(config: Config, records: Sequence[Record], file: BinaryIO) -> None:
    """`config` is that of the latest search, whose notes are shown."""
    page = _template("page.html.jinja").stream(config=config, records=records, most_charts=MOST_CHARTS)
    page.dump(file, "utf-8", "backslashreplace")
