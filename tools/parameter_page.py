"""Write docs/gemm-parameters.md from the table that validates parameters: python -m tools.parameter_page"""

from pathlib import Path
from textwrap import fill

from wavetank.codegen.solution.parameters import NOT_IMPLEMENTED, PARAMETERS, WITHOUT_EFFECT, Parameter

_INTRODUCTION = """\
# Generator parameters

<!-- Written by `python -m tools.parameter_page`. -->

These go in `wt.generate(..., params={...})` or `--param NAME=VALUE`, for [GEMMs](gemm.md) and [convolutions](conv.md).
Most have TensileLite's names; `PerfConfig`, `StoreMFast` and `OutputSwizzle` have rocMLIR's.
One that is left out, or given as -1, has its default or is chosen to suit the problem and to fit
the target. `kernel.params` shows the outcome, and generates the same kernel again.

| Parameter | Values | Default | Meaning |
|---|---|---|---|
"""


def _row(parameter: Parameter) -> str:
    default = (
        "chosen" if parameter.default is None else bool(parameter.default) if parameter.is_switch else parameter.default
    )
    return f"| `{parameter.name}` | {parameter.choices} | {default} | {parameter.meaning} |\n"


def _listed(start: str, names: tuple[str, ...]) -> str:
    return "\n" + fill(f"{start}: {', '.join(f'`{name}`' for name in sorted(names))}.", 120) + "\n"


def page() -> str:
    return (
        _INTRODUCTION
        + "".join(map(_row, PARAMETERS.values()))
        + _listed("These cannot change a result. They are accepted, have no effect, and get a note", WITHOUT_EFFECT)
        + _listed("These are refused by name, as is any other", NOT_IMPLEMENTED)
    )


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "gemm-parameters.md").write_text(page())
