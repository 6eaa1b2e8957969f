"""User objects: things of the program's that are destroyed when neither it nor any graph holds them."""

from collections import Counter

from wavetank.hip.entry_point import UInt, Word, entry
from wavetank.hip.graphs import Graph, UserObject
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import require

_NO_DESTRUCTOR_SYNC, _MOVE = 1, 1
_MOST_REFERENCES = (1 << 31) - 1


@entry("hipUserObjectCreate")
def create(runtime: Runtime, out: Word, data: Word, destructor: Word, count: UInt, flags: UInt) -> None:
    require(destructor and 0 < count <= _MOST_REFERENCES and flags == _NO_DESTRUCTOR_SYNC)
    runtime.program.put(out, "Q", runtime.handles.add(UserObject(destructor, data, count)))


@entry("hipUserObjectRetain")
def retain(runtime: Runtime, handle: Word, count: UInt) -> None:
    if found := _find(runtime, handle, count):
        found.references += count


@entry("hipUserObjectRelease")
def release(runtime: Runtime, handle: Word, count: UInt) -> None:
    if (found := _find(runtime, handle, count)) and count <= found.references:
        release_all(runtime, Counter({found: count}))


@entry("hipGraphRetainUserObject")
def retain_in_graph(runtime: Runtime, graph: Graph, handle: Word, count: UInt, flags: UInt) -> None:
    require(flags in (0, _MOVE))
    if found := _find(runtime, handle, count):
        graph.user_objects[found] += count
        found.references += 0 if flags else count


@entry("hipGraphReleaseUserObject")
def release_from_graph(runtime: Runtime, graph: Graph, handle: Word, count: UInt) -> None:
    if found := _find(runtime, handle, count):
        held = graph.user_objects & Counter({found: count})
        graph.user_objects -= held
        release_all(runtime, held)


def _find(runtime: Runtime, handle: int, count: int) -> UserObject | None:
    """HIP lets a call on one that has been destroyed succeed."""
    require(handle and 0 < count <= _MOST_REFERENCES)
    found = runtime.handles.get(handle)
    return found if isinstance(found, UserObject) else None


def release_all(runtime: Runtime, objects: Counter[UserObject]) -> None:
    """The runtime's lock is given up while each destructor runs."""
    for each, count in objects.items():
        was_alive, each.references = each.references > 0, each.references - count
        if was_alive and each.references <= 0:
            runtime.handles.remove(each)
            with runtime.unlocked():
                runtime.callbacks.call(each.destructor, each.data)
