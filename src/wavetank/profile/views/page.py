"""A profile as one HTML file, which needs no scripts and nothing else."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from wavetank.profile import quantities
from wavetank.profile.model.stall_reasons import Cause
from wavetank.profile.schema import ProfileData
from wavetank.profile.views import charts, summary
from wavetank.profile.views.perfetto import dropped_text


@cache
def _template() -> Template:
    loader = PackageLoader("wavetank.profile.views", ".")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {name: getattr(quantities, name) for name in ("duration", "size", "rate")}
    environment.filters |= {"number": "{:,}".format, "share": "{:.0%}".format, "hex": hex}
    environment.filters["cause_number"] = lambda name: next((cause.value for cause in Cause if cause.label == name), 0)
    environment.globals |= {"charts": charts, "summary": summary}
    return environment.get_template("page.html.jinja")


def page(profile: ProfileData) -> str:
    return _template().render(
        profile=profile,
        rows={row.address: row for row in profile.instructions},
        most_stalled=max([1, *map(summary.stall_cycles, profile.instructions)]),
        wave_cycles=max(profile.modelled.wave_cycles, 1),
        roofline=charts.roofline(profile),
        waves=charts.wave_chart(profile),
        dropped=dropped_text(profile),
    )
