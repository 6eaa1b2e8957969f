"""Races in LDS, and a wave's use of LDS while its own copy into or out of it is in flight."""

from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.race import shadow_update
from wavetank.checks.dynamic.race.access_history import History, make_room, new_history
from wavetank.checks.dynamic.race.conflicts import explain_own_access, explain_race
from wavetank.checks.kinds import Problem
from wavetank.engine.events.format import ObservedLaunch
from wavetank.observers.accesses import LDS


def _new_state(launch: ObservedLaunch, kinds: frozenset[str], context: Context) -> History:
    workgroups = launch.resident_groups * launch.waves_per_group // launch.waves_per_workgroup
    return new_history(LDS, context.launch[0].lds_cells * workgroups if kinds & {"lds-race", "missing-wait"} else 0)


CHECK = Check(
    {Problem.LDS_RACE: explain_race, Problem.MEMORY_IN_FLIGHT: explain_own_access},
    _new_state,
    before_access=shadow_update.before_access,
    on_access=shadow_update.on_access,
    resume=make_room,
)
