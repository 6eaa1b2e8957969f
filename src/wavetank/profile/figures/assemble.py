"""Puts a profile together, once its launch has ended."""

from collections.abc import Iterator
from dataclasses import replace

from wavetank.binary.added_sections import read_origin
from wavetank.profile.code_summary import summarise
from wavetank.profile.diagnoses import diagnose
from wavetank.profile.extrapolation import scaling
from wavetank.profile.figures.exact import Counted, counted, exact_figures
from wavetank.profile.figures.modelled import modelled_figures, row_costs
from wavetank.profile.model.setup import simulate
from wavetank.profile.observer import TraceObserver
from wavetank.profile.report import Profile
from wavetank.profile.schema import FORMAT, CodeSummary
from wavetank.target import Target
from wavetank.target.timing_parameters import Machine
from wavetank.target.timing_values import has_published_times, machine_for


def build_profile(observer: TraceObserver, code: CodeSummary | None, asked_for: Machine) -> Profile:
    """Replays the trace and gathers the figures. `asked_for` is the whole GPU, of which one die may be modelled.

    With no `code`, only the time is wanted, and nothing is said of single instructions.
    """
    launch, target = observer.launch, observer.launch.code_object.target
    simulation, rows = simulate(observer.workload(), target, observer.machine), counted(observer) if code else []
    scale, defaults = scaling(observer, simulation), vars(machine_for(target))
    overridden = tuple(name for name, value in vars(asked_for).items() if value != defaults[name])
    costs = row_costs(simulation, rows, scale.counts)
    profile = Profile(
        FORMAT,
        launch.kernel.name,
        target.name,
        target.product.name,
        (observer.groups, 1, 1) if observer.machine.dies != asked_for.dies else launch.shape.grid,
        launch.shape.block,
        exact_figures(observer, rows, code or summarise((), target, launch.wave_size)),
        modelled_figures(observer, simulation, rows, scale),
        tuple(map(Counted.row, rows, costs)),
        (*_notes(observer, target, asked_for, overridden), *scale.notes),
        *read_origin(launch.code_object.data),
    )
    diagnoses = diagnose(profile) if code else ()
    return replace(profile, modelled=replace(profile.modelled, diagnoses=diagnoses, overridden=overridden))


def _notes(observer: TraceObserver, target: Target, asked_for: Machine, overridden: tuple[str, ...]) -> Iterator[str]:
    if target.name != target.product.target:
        yield f"{target.name} is modelled with the parameters of {target.product.name} ({target.product.target})."
    if not has_published_times(target):
        yield f"The model has been compared with no hardware measurement of {target.name}."
    if overridden:
        yield f"These parameters are overridden: {', '.join(overridden)}."
    if observer.machine.dies != asked_for.dies:
        yield f"This is one die of {asked_for.dies}, with its share of the grid, the outer caches and DRAM."
    if (ran := observer.recorder.groups) < observer.groups:
        yield f"Only {ran:,} of {observer.groups:,} workgroups ran, and the exact figures are theirs alone."
    if observer.launch.waves_per_group > observer.launch.waves_per_workgroup:
        yield "A cluster's barrier and multicast loads are not modelled."
