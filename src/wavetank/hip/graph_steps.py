"""The work that a graph puts on a stream when nothing observes it: each run of kernels is one step."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

from wavetank.hip.device import HipDevice
from wavetank.hip.dispatch import LAUNCH_ERRORS, report_failure, run_kernel
from wavetank.hip.graphs import Graph, Node, NodeType, Work
from wavetank.hip.runtime import Runtime
from wavetank.runtime.device import Abandoned
from wavetank.runtime.launch import KernelCall
from wavetank.runtime.launch_hooks import HOOKS
from wavetank.runtime.prepared_launches import PreparedLaunches


class _Replay:
    def __init__(self) -> None:
        self.works: list[Work | None] = []  # of the nodes, when the steps were made
        self.steps: list[Work] = []
        self.launches, self.in_use = PreparedLaunches(), threading.Lock()


def steps_of(runtime: Runtime, graph: Graph) -> Sequence[Work]:
    """For an executable's graph, whose nodes are in order. The caller holds the lock."""
    settings = runtime.settings
    if runtime.checks or settings.dump or settings.throughput is not None:
        return [Work(NodeType.GRAPH, parameters=graph)]
    replay: _Replay = graph.replay or _Replay()
    graph.replay = replay
    works = [node.work if node.is_enabled else None for node in graph.nodes]
    if [*map(id, works)] != [*map(id, replay.works)]:
        replay.works, replay.steps = works, _all_steps(runtime, graph, replay)
    return replay.steps


def _all_steps(runtime: Runtime, graph: Graph, replay: _Replay) -> list[Work]:
    if len(chains := _chains(graph)) <= 1:
        return [*_steps(runtime, graph.nodes, replay)]
    shorter, ends = Graph(), dict[Node, Node]()
    for chain in chains:
        after = [ends[each] for each in chain[0].dependencies]
        for work in [*_steps(runtime, chain, replay)] or [Work(NodeType.EMPTY)]:
            after = [Node(graph, work, after)]  # so that they make no cycle that outlasts `replay`
            shorter.nodes += after
        ends[chain[-1]] = after[0]
    return [Work(NodeType.GRAPH, parameters=shorter)]


def _chains(graph: Graph) -> list[list[Node]]:
    """The runs of nodes between its forks and joins, in order."""
    successors = Counter(earlier for earlier, _ in graph.edges())
    chains, chain_of = list[list[Node]](), dict[Node, list[Node]]()
    for node in graph.nodes:
        if len(node.dependencies) == 1 and successors[node.dependencies[0]] == 1:
            chain = chain_of[node.dependencies[0]]
        else:
            chains.append(chain := [])
        chain.append(node)
        chain_of[node] = chain
    return chains


def _steps(runtime: Runtime, nodes: Sequence[Node], replay: _Replay) -> Iterator[Work]:
    launches, in_use = replay.launches, replay.in_use  # its steps must not refer back to it

    def is_plain(work: Work) -> bool:
        if not work.launch or work.launch.kernel.uses_dynamic_stack:  # whose size is known only as it starts
            return False
        device: HipDevice = runtime.devices[work.parameters.device]
        return device.emulator.is_plain(work.launch, runtime.settings.options)

    enabled = [(id(node), node.work) for node in nodes if node.is_enabled]
    for are_plain, run in groupby(enabled, lambda each: is_plain(each[1])):
        if are_plain:
            calls = [
                (place, runtime.devices[work.parameters.device], work.launch) for place, work in run if work.launch
            ]
            yield Work(NodeType.KERNEL, partial(_run_kernels, runtime, launches, in_use, calls), may_block=True)
        else:
            yield from (work for _, work in run)


def _run_kernels(
    runtime: Runtime, launches: PreparedLaunches, in_use: threading.Lock, calls: list[tuple[int, HipDevice, KernelCall]]
) -> None:
    """On a stream's thread. Another stream may be running the same graph, or another branch of it."""
    is_mine, options = in_use.acquire(blocking=False), runtime.settings.options
    try:
        for place, device, call in calls:
            if not is_mine or HOOKS or runtime.sticky_error or runtime.registered.has_ranges:
                run_kernel(runtime, device, call)
            else:
                launches.launch(place, device.emulator, call, options)
    except Abandoned:  # another kernel has faulted
        pass
    except LAUNCH_ERRORS as error:
        report_failure(runtime, device, call, error)
    finally:
        if is_mine:
            in_use.release()
