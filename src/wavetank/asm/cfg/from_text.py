"""The control-flow graph of a list of statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from wavetank.asm.cfg.graph import BasicBlock, Graph, build_graph
from wavetank.asm.dataflow import reverse_postorder
from wavetank.asm.text.raw_words import SECTION
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.isa.properties import Flow, properties_of
from wavetank.target import Target


@dataclass
class Links:
    """The ways through a text that the labels in its branches do not show."""

    entries: set[str]  # labels that code outside it may go to
    taken: set[Statement] = field(default_factory=set)  # labels and instructions whose addresses it computes or stores
    destinations: dict[Statement, str] = field(default_factory=dict)  # the label that a jump is known to go to


@dataclass
class Code:
    graph: Graph
    statements: dict[BasicBlock, list[Statement]]  # one for each of the block's instructions
    labels: dict[str, BasicBlock]  # those that start a block
    exits: set[BasicBlock]  # control goes from these to code that is not shown, or not known
    taken: list[BasicBlock]  # a call or a return may go to these

    def __iter__(self) -> Iterator[tuple[BasicBlock, list[Statement]]]:
        return iter(self.statements.items())


def code_of(statements: Sequence[Statement], links: Links, target: Target, wave_size: int) -> Code:
    """The statements are in the order of their layout."""
    code: list[Statement] = []
    positions: dict[str, int] = {}
    taken: set[int] = set()
    section_starts: set[int] = set()
    for statement in statements:
        if statement in links.taken:
            taken.add(len(code))
        if statement.kind is LineKind.INSTRUCTION:
            code.append(statement)
        elif statement.kind is LineKind.LABEL:
            positions[statement.spelling] = len(code)
        elif statement.spelling == SECTION:
            section_starts.add(len(code))

    destinations: dict[int, list[int]] = {}
    for position, statement in enumerate(code):
        label = links.destinations.get(statement, statement.symbol)
        if statement.successors is not None:
            destinations[position] = [positions.get(name, len(code)) for name in statement.successors or ("",)]
        elif label in positions and statement.properties.flow in (Flow.BRANCH, Flow.JUMP):
            destinations[position] = [positions[label]]
    entries = sorted({0, *(positions[name] for name in links.entries if name in positions)})
    instructions = [each.instruction for each in code]
    graph = build_graph(instructions, destinations, target, wave_size, entries, sorted(taken | section_starts))

    starts = list(accumulate((len(block.instructions) for block in graph.blocks), initial=0))
    blocks = dict(zip(starts, graph.blocks, strict=False))
    by_block = {block: code[start : start + len(block.instructions)] for start, block in blocks.items()}
    exits = {graph.blocks[-1]}
    for start, block in blocks.items():
        end = start + len(block.instructions)
        flow = properties_of(block.instructions[-1]).flow if block.instructions else Flow.END
        leaves = flow in (Flow.BRANCH, Flow.JUMP, Flow.CALL) and end - 1 not in destinations
        # What follows a section is the linker's choice.
        if leaves or (flow in (Flow.NEXT, Flow.BRANCH) and end in section_starts and end < len(code)):
            exits.add(block)
    labels = {name: blocks[at] for name, at in positions.items() if at in blocks}
    found = Code(graph, by_block, labels, exits, [blocks[at] for at in sorted(taken)])
    _join_indirect(found)
    _enter_everywhere(graph)
    return found


def _join_indirect(code: Code) -> None:
    """A call or a return may reach any label whose address is known, and the instruction after any call."""
    leaving = [block for block in code.graph.blocks if block in code.exits and block.instructions]
    if not (code.taken and leaving):
        return
    hub = BasicBlock([])
    for block in (*code.taken, *(after for caller in leaving if caller.calls_out for after in caller.successors)):
        hub.connect(block)
    for block in leaving:
        block.connect(hub)
    code.graph.blocks.append(hub)
    code.statements[hub] = []


def _enter_everywhere(graph: Graph) -> None:
    """Code that nothing here leads to may still be reached from a text that this one is part of."""
    reached: set[BasicBlock] = set()
    given = set(graph.entries)
    for root in (*graph.entries, *reverse_postorder(graph)):
        if root not in reached and root not in given:
            graph.entries.append(root)
        stack = [root]
        while stack:
            if (block := stack.pop()) not in reached:
                reached.add(block)
                stack += block.successors
