"""The one dataflow solver."""

from collections.abc import Callable, Mapping
from heapq import heapify, heappop, heappush
from typing import TypeVar

from wavetank.asm.cfg.graph import BasicBlock, Graph

State = TypeVar("State")


def reverse_postorder(graph: Graph) -> list[BasicBlock]:
    """Every block, each before its successors unless a loop leads back. Unreachable ones come first."""
    finished: list[BasicBlock] = []
    seen: set[BasicBlock] = set()
    for root in (*graph.entries, *graph.blocks):
        stack = [] if root in seen else [(root, iter(root.successors))]
        seen.add(root)
        while stack:
            successor = next((block for block in stack[-1][1] if block not in seen), None)
            if successor is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(successor)
                stack.append((successor, iter(successor.successors)))
    return finished[::-1]


def solve(
    graph: Graph,
    seeds: Mapping[BasicBlock, State],
    transfer: Callable[[BasicBlock, State], State | None],
    join: Callable[[State, State], State],
    *,
    backward: bool = False,
    along: Callable[[BasicBlock, BasicBlock, State], State] | None = None,
) -> dict[BasicBlock, State]:
    """The state at the top of each block that the seeds reach, or at its bottom when going backward.

    `transfer` carries a state through a block without changing its argument, and gives None to end the path there.
    `along` carries it over the edge from one block to the next.
    States are compared with == and only ever grow by `join`, so this ends whenever they cannot grow for ever. A block's
    last transfer is from its final state, so whatever `transfer` notes about the block last is the answer.
    """
    order = reverse_postorder(graph)[:: -1 if backward else 1]
    ranks = {block: rank for rank, block in enumerate(order)}
    states = dict(seeds)
    waiting = {ranks[block] for block in seeds}
    while waiting:
        # Changes that go round a loop wait for the next sweep, or a row of loops would take quadratic time.
        sweep = list(waiting)
        heapify(sweep)
        while sweep:
            rank = heappop(sweep)
            waiting.remove(rank)
            block = order[rank]
            result = transfer(block, states[block])
            if result is None:
                continue
            for neighbour in block.predecessors if backward else block.successors:
                arriving = along(block, neighbour, result) if along else result
                if neighbour not in states:
                    states[neighbour] = arriving
                elif (merged := join(states[neighbour], arriving)) != states[neighbour]:
                    states[neighbour] = merged
                else:
                    continue
                if (next_rank := ranks[neighbour]) not in waiting:
                    waiting.add(next_rank)
                    if next_rank > rank:
                        heappush(sweep, next_rank)
    return states
