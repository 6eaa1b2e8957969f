"""Backward passes. On a GPU each of their nodes runs on the stream that its forward operator had.

Here they all run on the caller's, which first waits for those streams, as they then do for it. That orders no less.
"""

import threading
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import torch

from wavetank.pytorch import ordering, state, stream_races

_MOST_SWITCHES = 1 << 16
_UNNUMBERED = (1 << 64) - 1  # a node that accumulates a leaf's gradient
# Each thread numbers its nodes. By thread: the first number after each change of stream, and the new stream.
_switches: dict[int, list[tuple[int, int]]] = {}


def note_stream(stream: int) -> None:
    """This thread's current one is about to change."""
    switches = _switches.setdefault(threading.get_ident(), [(0, 0)])
    switches.append((torch.autograd._get_sequence_nr(), stream))
    if len(switches) > _MOST_SWITCHES:
        del switches[1 : _MOST_SWITCHES // 2]


def _forward_streams(roots: Iterable[Any]) -> set[int]:
    """A node does not say which thread made it, so each that might have is counted."""
    pending = [getattr(each, "grad_fn", None) or getattr(each, "node", None) for each in roots]
    seen, streams = set(), set() if len(_switches) == threading.active_count() == 1 else {0}
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [each for each, _ in node.next_functions]
    numbers = {each._sequence_nr() for each in seen} - {_UNNUMBERED}
    for thread, switches in list(_switches.items()):
        found = {switches[bisect_right(switches, each, key=lambda pair: pair[0]) - 1][1] for each in numbers}
        if len(found) > 1 and thread == threading.get_ident() and "stream-race" in stream_races.current_options().check:
            stream_races.note_unchecked("races between the branches of a backward pass that are on different streams")
        streams |= found
    return streams


class Engine:
    """Runs backward passes on the caller's thread, since torch's own threads may have started with no GPU."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def run_backward(self, *arguments: Any, **keywords: Any) -> Any:
        thread = state.this_thread
        own, was_displaced = thread.stream, thread.is_displaced
        roots = arguments[0] if arguments else keywords["tensors"]
        others = _forward_streams(roots) - {own} if ordering.is_concurrent else set()
        others = {each for each in others if state.capture(each) is state.capture(own)}
        for each in others:
            ordering.make_wait(own, ordering.point_in(each))
        thread.is_displaced = was_displaced or bool(others)
        try:
            with torch.autograd.set_multithreading_enabled(False):
                return self._engine.run_backward(*arguments, **keywords)
        finally:
            thread.is_displaced = was_displaced
            for each in others:
                ordering.make_wait(each, ordering.point_in(own))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)
