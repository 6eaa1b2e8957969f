"""Graph capture and replay. A graph keeps the tensors that its work uses, as a GPU's private pool does."""

from itertools import count

from wavetank.pytorch import state

_pools = count(1)


def new_pool() -> tuple[int, int]:
    return 0, next(_pools)


class Graph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._work: list[state.Work] | None = None
        self._pool = new_pool()

    def capture_begin(self, pool: tuple[int, int] | None = None, *_: object, **__: object) -> None:
        if not state.this_thread.stream:
            raise RuntimeError("a graph must be captured on a stream other than the default one")
        state.refuse_in_capture("another capture")
        self._work = state.captures[state.this_thread.stream] = []
        self._pool = pool or self._pool

    def capture_end(self) -> None:
        for stream in [stream for stream, work in state.captures.items() if work is self._work]:
            del state.captures[stream]

    def replay(self) -> None:
        if self._work is None:
            raise RuntimeError("the graph is replayed, but was never captured")
        if (outer := state.capture()) is not None:
            outer += self._work
            return
        for work in self._work:
            work()

    def reset(self) -> None:
        self._work = None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def instantiate(self) -> None:
        """There is nothing to build."""

    def register_generator_state(self, generator: object) -> None:
        """A replay draws from each generator afresh."""

    def __getattr__(self, name: str) -> object:
        raise state.MissingAttributeError(f"CUDAGraph.{name}")
