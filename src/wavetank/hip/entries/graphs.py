"""Building, inspecting, changing and launching graphs."""

from collections.abc import Callable, Sequence
from functools import partial

from wavetank.hip.entries.copies import check_direction, read_route
from wavetank.hip.entries.modules import any_function
from wavetank.hip.entries.streams import await_work, host_work, record_work
from wavetank.hip.entry_point import Extent, Int, UInt, Word, entry
from wavetank.hip.graphs import Executable, Graph, Node, NodeType, Work
from wavetank.hip.kernel_launch import kernel_work
from wavetank.hip.runtime import Runtime
from wavetank.hip.status import Status, require
from wavetank.hip.streams import Event, Expansion, Stream
from wavetank.hip.transfers import Box, copy_work, fill_work

_UPDATED, _TOPOLOGY_CHANGED, _TYPE_CHANGED = 0, 2, 3


def _kernel(runtime: Runtime, parameters: int) -> Work:
    block_x, block_y, block_z, extra, function, x, y, z, pointers, lds = runtime.program.unpack(parameters, "3I2Q3IQI")
    block = (block_x, block_y, block_z)
    return kernel_work(runtime, any_function(runtime, function), (x, y, z), block, lds, pointers, extra)


def _fill(runtime: Runtime, parameters: int) -> Work:
    to, size, height, pitch, value, width = runtime.program.unpack(parameters, "QI2QIQ")
    require(size in (1, 2, 4) and height and (height == 1 or width * size <= pitch))
    return fill_work(runtime, Box(to, pitch), Extent(width * size, height), value, size)


def _child(runtime: Runtime, graph: int) -> Work:
    return _whole(runtime, Executable(runtime.find(Graph, graph)))


def _whole(runtime: Runtime, executable: Executable) -> Work:
    steps = {node: None if node in executable.disabled else work for node, work in executable.steps.items()}
    expand = partial(runtime.device.streams.submit_graph, steps, executable.dependencies)
    return Expansion(NodeType.GRAPH, expand=expand)


# How each type of node reads its one parameter.
_READERS: dict[int, Callable[[Runtime, int], Work]] = {
    NodeType.KERNEL: _kernel,
    NodeType.COPY: lambda runtime, parameters: copy_work(runtime, *read_route(runtime, parameters)),
    NodeType.FILL: _fill,
    NodeType.HOST: lambda runtime, parameters: host_work(runtime, *runtime.program.words(parameters, 2)),
    NodeType.GRAPH: _child,
    NodeType.EMPTY: lambda runtime, _: Work(NodeType.EMPTY),
    NodeType.WAIT_EVENT: lambda runtime, event: await_work(runtime, runtime.find(Event, event)),
    NodeType.RECORD_EVENT: lambda runtime, event: record_work(runtime, runtime.find(Event, event)),
}


@entry("hipGraphCreate")
def create(runtime: Runtime, out: Word, flags: UInt) -> None:
    require(flags == 0)
    runtime.program.put(out, "Q", runtime.handles.add(Graph()))


@entry("hipGraphClone")
def clone(runtime: Runtime, out: Word, graph: Graph) -> None:
    runtime.program.put(out, "Q", runtime.handles.add(graph.clone()))


@entry("hipGraphDestroy")
def destroy(runtime: Runtime, graph: Graph) -> None:
    require(all(capture.graph is not graph for capture in runtime.device.streams.captures), Status.IllegalState)
    runtime.handles.remove(graph, *graph.nodes)
    graph.nodes.clear()


@entry("hipGraphAddKernelNode", kind=NodeType.KERNEL)
@entry("hipGraphAddMemcpyNode", kind=NodeType.COPY)
@entry("hipGraphAddMemsetNode", kind=NodeType.FILL)
@entry("hipGraphAddHostNode", kind=NodeType.HOST)
@entry("hipGraphAddChildGraphNode", kind=NodeType.GRAPH)
@entry("hipGraphAddEmptyNode", kind=NodeType.EMPTY, parameter=0)
@entry("hipGraphAddEventWaitNode", kind=NodeType.WAIT_EVENT)
@entry("hipGraphAddEventRecordNode", kind=NodeType.RECORD_EVENT)
def add_node(runtime: Runtime, out: Word, graph: Graph, after: Word, count: Word, parameter: Word, kind: Int) -> None:
    _add(runtime, out, graph, after, count, _READERS[kind](runtime, parameter))


@entry("hipGraphAddMemcpyNode1D")
def add_copy(
    runtime: Runtime, out: Word, graph: Graph, after: Word, count: Word, to: Word, source: Word, size: Word, way: Int
) -> None:
    check_direction(way)
    _add(runtime, out, graph, after, count, copy_work(runtime, Box(to), Box(source), Extent(size)))


def _add(runtime: Runtime, out: int, graph: Graph, after: int, count: int, work: Work) -> None:
    require(out)
    runtime.program.put(out, "Q", runtime.handles.add(graph.add(work, _nodes(runtime, graph, after, count))))


def _nodes(runtime: Runtime, graph: Graph, address: int, count: int) -> list[Node]:
    nodes = [runtime.find(Node, handle) for handle in runtime.program.words(address, count)]
    require(all(node.graph is graph for node in nodes))
    return nodes


@entry("hipGraphDestroyNode")
def destroy_node(runtime: Runtime, node: Node) -> None:
    runtime.handles.remove(node)
    node.graph.nodes.remove(node)
    for other in node.graph.nodes:
        other.dependencies = [each for each in other.dependencies if each is not node]


@entry("hipGraphAddDependencies", adding=True)
@entry("hipGraphRemoveDependencies", adding=False)
def change_edges(runtime: Runtime, graph: Graph, starts: Word, ends: Word, count: Word, adding: Int) -> None:
    for earlier, later in zip(_nodes(runtime, graph, starts, count), _nodes(runtime, graph, ends, count), strict=True):
        require(earlier is not later and (earlier in later.dependencies) != adding)
        (later.dependencies.append if adding else later.dependencies.remove)(earlier)


@entry("hipGraphGetNodes", roots_only=False)
@entry("hipGraphGetRootNodes", roots_only=True)
def get_nodes(runtime: Runtime, graph: Graph, out: Word, count: Word, roots_only: Int) -> None:
    _put_lists(runtime, count, {out: [node for node in graph.nodes if not (roots_only and node.dependencies)]})


@entry("hipGraphGetEdges")
def get_edges(runtime: Runtime, graph: Graph, starts: Word, ends: Word, count: Word) -> None:
    require(bool(starts) == bool(ends))
    edges = graph.edges()
    _put_lists(runtime, count, {starts: [start for start, _ in edges], ends: [end for _, end in edges]})


@entry("hipGraphNodeGetDependencies")
def get_dependencies(runtime: Runtime, node: Node, out: Word, count: Word) -> None:
    _put_lists(runtime, count, {out: node.dependencies})


@entry("hipGraphNodeGetDependentNodes")
def get_dependents(runtime: Runtime, node: Node, out: Word, count: Word) -> None:
    _put_lists(runtime, count, {out: [each for each in node.graph.nodes if node in each.dependencies]})


def _put_lists(runtime: Runtime, count: int, lists: dict[int, Sequence[Node]]) -> None:
    """`count` points to the capacity of each list, and gets its length. With no list, it gets the whole length."""
    (capacity,) = runtime.program.words(count, 1)
    for out, nodes in lists.items():
        if out:
            nodes = nodes[:capacity]
            runtime.program.put(out, f"{len(nodes)}Q", *map(runtime.handles.add, nodes))
        runtime.program.put(count, "Q", len(nodes))


@entry("hipGraphNodeGetType")
def get_type(runtime: Runtime, node: Node, out: Word) -> None:
    runtime.program.put(out, "i", node.work.type)


@entry("hipGraphKernelNodeSetParams", executable=0, kind=NodeType.KERNEL)
@entry("hipGraphMemcpyNodeSetParams", executable=0, kind=NodeType.COPY)
@entry("hipGraphMemsetNodeSetParams", executable=0, kind=NodeType.FILL)
@entry("hipGraphHostNodeSetParams", executable=0, kind=NodeType.HOST)
@entry("hipGraphExecKernelNodeSetParams", kind=NodeType.KERNEL)
@entry("hipGraphExecMemcpyNodeSetParams", kind=NodeType.COPY)
@entry("hipGraphExecMemsetNodeSetParams", kind=NodeType.FILL)
@entry("hipGraphExecHostNodeSetParams", kind=NodeType.HOST)
def change_node(runtime: Runtime, executable: Executable | None, node: Node, parameter: Word, kind: Int) -> None:
    require(node.work.type == kind and (executable is None or node in executable.steps))
    work = _READERS[kind](runtime, parameter)
    if executable:
        executable.steps[node] = work
    else:
        node.work = work


@entry("hipGraphNodeSetEnabled")
def set_enabled(runtime: Runtime, executable: Executable, node: Node, is_enabled: UInt) -> None:
    require(node in executable.steps)
    (executable.disabled.discard if is_enabled else executable.disabled.add)(node)


@entry("hipGraphNodeGetEnabled")
def get_enabled(runtime: Runtime, executable: Executable, node: Node, out: Word) -> None:
    require(node in executable.steps)
    runtime.program.put(out, "I", node not in executable.disabled)


@entry("hipGraphInstantiate", "hipGraphInstantiateWithFlags")
def instantiate(runtime: Runtime, out: Word, graph: Graph) -> None:
    runtime.program.put(out, "Q", runtime.handles.add(Executable(graph)))


@entry("hipGraphExecUpdate")
def update(runtime: Runtime, executable: Executable, graph: Graph, culprit_out: Word, result_out: Word) -> None:
    pairs = list(zip(executable.nodes, graph.nodes, strict=False))
    culprit = next((new for old, new in pairs if old.work.type != new.work.type), None)
    result = _TOPOLOGY_CHANGED if graph.outline() != executable.outline else _TYPE_CHANGED if culprit else _UPDATED
    runtime.program.put(culprit_out, "Q", runtime.handles.add(culprit) if culprit else 0)
    runtime.program.put(result_out, "i", result)
    require(result == _UPDATED, Status.GraphExecUpdateFailure)
    executable.steps.update((old, new.work) for old, new in pairs)


@entry("hipGraphUpload")
def upload(runtime: Runtime, executable: Executable, stream: Stream) -> None:
    """Instantiating has done all that there is to do."""


@entry("hipGraphLaunch")
def launch(runtime: Runtime, executable: Executable, stream: Stream) -> None:
    runtime.device.streams.submit(stream, _whole(runtime, executable))


@entry("hipGraphExecDestroy")
def destroy_executable(runtime: Runtime, executable: Executable) -> None:
    runtime.handles.remove(executable)
