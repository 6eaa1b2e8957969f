"""What a dynamic check is made of, and what its hooks are given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from wavetank.checks.dynamic.footprint import Footprint, ShadowMap
from wavetank.checks.dynamic.messages import Explanation
from wavetank.checks.dynamic.padding import Padding
from wavetank.checks.dynamic.race.happens_before import Order
from wavetank.checks.dynamic.sites import RegisterWord, SiteFacts
from wavetank.checks.dynamic.state import Fault, Launch, Wave
from wavetank.checks.dynamic.suspects import Suspects
from wavetank.checks.kinds import Problem
from wavetank.engine.events.format import Event, ObservedLaunch
from wavetank.support.records import Array, Array2

State = TypeVar("State")


class Context(NamedTuple):
    launch: Array[Launch]  # one record, since Python passes none but in an array
    sites: Array[SiteFacts]
    words: Array[RegisterWord]
    waves: Array[Wave]  # [slot]
    faults: Array2[Fault]  # [site, problem]
    shadow_map: ShadowMap
    order: Order
    suspects: Suspects
    padding: Padding  # empty until an undefined value is first stored
    instruction: Array[Event]  # one record: room for each of those that one event announces


Hook = Callable[[Context, State, Event, Wave], None]


@dataclass(frozen=True)
class Check(Generic[State]):
    """A check's `State` is whatever compiled code can take: most often, an array with a record for each wave.

    The hooks are `inline_jit` functions.
    """

    explanations: Mapping[Problem, Explanation]
    new_state: Callable[[ObservedLaunch, frozenset[str], Context], State]  # given the kinds of finding that are wanted
    with_slots: Callable[[State, int], State] = lambda state, slots: state  # with room for that many waves
    on_wave_start: Hook[State] | None = None
    on_instruction: Hook[State] | None = None  # before it changes the wait counters
    before_access: Hook[State] | None = None  # if it pauses, the access comes again
    on_access: Callable[[Context, State, Event, Footprint], None] | None = None  # if it pauses, `resume` must raise
    on_clipped: Callable[[Context, State, Event, Array[int]], None] | None = None  # given the batch's addresses
    on_undefined_bytes: Callable[[Context, State, Event, Array[int]], None] | None = None  # likewise
    on_slight_conflict: Callable[[Context, State, Event, Array[int]], None] | None = None  # likewise
    on_undefined_use: Hook[State] | None = None
    on_barrier: Hook[State] | None = None  # a signal or a wait
    on_wave_end: Hook[State] | None = None
    resume: Callable[[State, Event], None] = lambda state, event: None  # in Python, after any check has paused
