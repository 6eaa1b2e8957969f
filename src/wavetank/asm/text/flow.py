"""The control-flow graph of a list of statements."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from wavetank.asm.dataflow import reverse_postorder
from wavetank.asm.graph import Block, Flow, Graph, build_graph, flow_of
from wavetank.asm.text.statement import Kind, Statement
from wavetank.target import Target

NAME = re.compile(r'"[^"]*"|[A-Za-z_.$][\w.$]*')
GET_PC = ("s_getpc_b64", "s_get_pc_i64")
_LONGEST_BRANCH = 16  # instructions from reading the program counter to setting it


@dataclass
class Code:
    graph: Graph
    statements: dict[Block, list[Statement]]  # one for each of the block's instructions
    labels: dict[str, Block]  # those that start a block
    exits: set[Block]  # control goes from these to code that is not shown, or not known

    def __iter__(self) -> Iterator[tuple[Block, list[Statement]]]:
        return iter(self.statements.items())


def code_of(statements: Sequence[Statement], functions: Sequence[str], target: Target, wave_size: int) -> Code:
    code: list[Statement] = []
    places: dict[str, int] = {}
    for statement in statements:
        if statement.kind is Kind.INSTRUCTION:
            code.append(statement)
        elif statement.kind is Kind.LABEL:
            places[statement.spelling] = len(code)

    destinations: dict[int, list[int]] = {}
    taken: set[int] = set()  # the places whose addresses the code computes
    for position, statement in enumerate(code):
        if not (statement.symbol or statement.instruction.mnemonic[0] == "s"):
            continue
        flow = flow_of(statement.instruction)
        if statement.successors is not None:
            destinations[position] = [places.get(name, len(code)) for name in statement.successors or ("",)]
        elif flow is Flow.NEXT and statement.symbol:
            taken.update(places[name] for name in NAME.findall(statement.symbol)[:1] if name in places)
        elif flow in (Flow.BRANCH, Flow.JUMP) and (label := _destination(code, position)) in places:
            destinations[position] = [places[label]]
        elif flow is Flow.CALL and statement.symbol in places:
            taken.add(places[statement.symbol])
    entries = sorted({0, *(places[name] for name in functions if name in places)})
    graph = build_graph([each.instruction for each in code], destinations, target, wave_size, entries, sorted(taken))

    starts = list(accumulate((len(block.instructions) for block in graph.blocks), initial=0))
    blocks = dict(zip(starts, graph.blocks, strict=False))
    by_block = {block: code[start : start + len(block.instructions)] for start, block in blocks.items()}
    exits = {graph.blocks[-1]}
    for start, block in blocks.items():
        if block.instructions and start + len(block.instructions) - 1 not in destinations:
            exits.update([block] if flow_of(block.instructions[-1]) in (Flow.BRANCH, Flow.JUMP, Flow.CALL) else [])
    found = Code(graph, by_block, {name: blocks[place] for name, place in places.items() if place in blocks}, exits)
    _join_indirect(found, [blocks[place] for place in sorted(taken)])
    _enter_everywhere(graph)
    return found


def _destination(code: Sequence[Statement], position: int) -> str:
    """The label that a branch names, or that a long branch adds to the program counter just before."""
    jump, label = code[position], ""
    if jump.symbol:
        return jump.symbol if NAME.fullmatch(jump.symbol) or not jump.mnemonic.startswith("s_add_pc") else _first(jump)
    for earlier in reversed(code[max(position - _LONGEST_BRANCH, 0) : position]):
        if earlier.mnemonic in GET_PC:
            return label if earlier.instruction.destinations[0].index == jump.instruction.sources[0].index else ""
        if flow_of(earlier.instruction) is Flow.CALL:
            break
        label = _first(earlier) if earlier.symbol and flow_of(earlier.instruction) is Flow.NEXT else label
    return ""


def _first(statement: Statement) -> str:
    return next(iter(NAME.findall(statement.symbol)), "")


def _join_indirect(code: Code, taken: list[Block]) -> None:
    """A call or a return may reach any place whose address is known, and the instruction after any call."""
    leaving = [block for block in code.graph.blocks if block in code.exits and block.instructions]
    if not (taken and leaving):
        return
    hub = Block([])
    for block in (*taken, *(after for caller in leaving if caller.calls_out for after in caller.successors)):
        hub.connect(block)
    for block in leaving:
        block.connect(hub)
    code.graph.blocks.append(hub)
    code.statements[hub] = []


def _enter_everywhere(graph: Graph) -> None:
    """Code that nothing here leads to may still be reached from a text that this one is part of."""
    reached: set[Block] = set()
    given = set(graph.entries)
    for root in (*graph.entries, *reverse_postorder(graph)):
        if root not in reached and root not in given:
            graph.entries.append(root)
        stack = [root]
        while stack:
            if (block := stack.pop()) not in reached:
                reached.add(block)
                stack += block.successors
