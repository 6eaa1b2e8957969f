"""Graphs: work that is recorded now and queued later."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from wavetank.checks.streams.accesses import Mode
from wavetank.checks.streams.spans import Spans
from wavetank.hip.call_sites import HostCall
from wavetank.hip.handles import Handle
from wavetank.hip.status import HipError, Status
from wavetank.runtime.launch import KernelCall


class NodeType(IntEnum):
    """The values of hipGraphNodeType."""

    KERNEL = 0
    COPY = 1
    FILL = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    WAIT_EVENT = 6
    RECORD_EVENT = 7
    ALLOCATE = 10
    FREE = 11
    MEMORY_OPERATION = 14


class Region(NamedTuple):
    """Rows of bytes that a step other than a kernel touches."""

    mode: Mode
    address: int
    width: int
    height: int = 1
    depth: int = 1
    pitch: int = 0
    layer_pitch: int = 0

    def address_of(self, number: int) -> int:
        """Of one of its bytes, counting along the rows."""
        row, column = divmod(number, self.width)
        return self.address + row // self.height * self.layer_pitch + row % self.height * self.pitch + column

    def spans(self) -> Spans:
        layers, rows = self.layer_pitch * np.arange(self.depth), self.pitch * np.arange(self.height)
        starts = self.address + np.add.outer(layers, rows).ravel()
        return Spans(starts, starts + self.width).joined()


@dataclass(frozen=True, slots=True)
class Work:
    """One step on a stream, which is `run` once those before it are done."""

    type: NodeType
    run: Callable[[], object] = lambda: None
    may_block: bool = False  # so it needs the stream's own thread
    keeps: object = None  # whatever must live as long as a graph can still run this
    # For the checks:
    regions: Sequence[Region] = ()
    launch: KernelCall | None = None
    origin: HostCall | None = None  # the call that a capture took it from


@dataclass(eq=False)
class Node(Handle):
    IF_INVALID = Status.InvalidValue
    graph: "Graph"
    work: Work
    dependencies: list["Node"]


@dataclass(eq=False)
class Graph(Handle):
    IF_INVALID = Status.InvalidValue
    nodes: list[Node] = field(default_factory=list)

    def add(self, work: Work, dependencies: Iterable[Node]) -> Node:
        self.nodes.append(Node(self, work, list(dependencies)))
        return self.nodes[-1]

    def clone(self) -> "Graph":
        graph = Graph()
        copies = {node: graph.add(node.work, ()) for node in self.nodes}
        for node, copy in copies.items():
            copy.dependencies = [copies[each] for each in node.dependencies]
        return graph

    def edges(self) -> list[tuple[Node, Node]]:
        return [(earlier, node) for node in self.nodes for earlier in node.dependencies]

    def outline(self) -> list[list[int]]:
        """Equal for graphs of the same topology."""
        indices = {node: index for index, node in enumerate(self.nodes)}
        return [sorted(indices[each] for each in node.dependencies) for node in self.nodes]

    def in_order(self) -> list[Node]:
        try:
            return list(TopologicalSorter({node: node.dependencies for node in self.nodes}).static_order())
        except CycleError:
            raise HipError(Status.InvalidValue) from None


class Executable(Handle):
    """A graph as it was when it was instantiated."""

    IF_INVALID = Status.InvalidValue

    def __init__(self, graph: Graph) -> None:
        self.nodes, self.outline = list(graph.nodes), graph.outline()
        self.steps = {node: node.work for node in graph.in_order()}
        self.dependencies = {node: tuple(node.dependencies) for node in graph.nodes}
        self.disabled: set[Node] = set()
