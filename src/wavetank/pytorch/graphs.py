"""Graph capture and replay. A graph keeps the tensors that its work uses, as a GPU's private pool does."""

from functools import partial
from itertools import count

from wavetank.pytorch import ordering, state

_pools = count(1)


def new_pool() -> tuple[int, int]:
    return 0, next(_pools)


class Graph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._capture: state.Capture | None = None
        self._pool = new_pool()

    def capture_begin(self, pool: tuple[int, int] | None = None, *_: object, **__: object) -> None:
        if not state.this_thread.stream:
            raise RuntimeError("a graph must be captured on a stream other than the default one")
        state.refuse_in_capture("another capture")
        self._capture = state.captures[state.this_thread.stream] = state.Capture(state.this_thread.stream)
        self._pool = pool or self._pool

    def capture_end(self) -> None:
        for stream in [stream for stream, capture in state.captures.items() if capture is self._capture]:
            del state.captures[stream]

    def replay(self) -> None:
        if self._capture is None:
            raise RuntimeError("the graph is replayed, but was never captured")
        work = partial(ordering.replay, self._capture)
        outer.add(work, state.this_thread.stream) if (outer := state.capture()) else work()

    def reset(self) -> None:
        self._capture = None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def instantiate(self) -> None:
        """There is nothing to build."""

    def register_generator_state(self, generator: object) -> None:
        """A replay draws from each generator afresh."""

    def __getattr__(self, name: str) -> object:
        raise state.MissingAttributeError(f"CUDAGraph.{name}")
