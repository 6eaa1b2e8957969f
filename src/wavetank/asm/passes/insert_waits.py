"""insert-waits"""

from wavetank.asm.counters import Access, Counter, Operation, Waits, counters, is_wait, queues, wait_text
from wavetank.asm.dataflow import solve
from wavetank.asm.flight import InFlight, Step, call_waits, steps_of, weakest_waits
from wavetank.asm.graph import Block, Flow, flow_of
from wavetank.asm.hazards import Basis, find_hazards
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.passes.shared.draining import drained_by_waits
from wavetank.asm.passes.shared.ordering import ARRIVE, ATOMIC, CACHE, COPY, UNKNOWN, Use, must_finish, uses_of
from wavetank.asm.passes.shared.registers import EVERY_REGISTER, touches
from wavetank.asm.text.program import Program
from wavetank.asm.text.statement import NO_TOKENS, Statement
from wavetank.isa import Encoding

_ORDERS = ARRIVE | ATOMIC | CACHE | COPY | UNKNOWN  # `must_finish` needs one of the two to be of these


@register_pass("insert-waits", "StinkyWaitCntInsertionPass")
def insert_waits(program: Program) -> None:
    """Add the weakest waits that make every path correct. Those already there stay."""
    needed = _Placer(program).needed()
    program.insert({statement: wait_text(waits, program.target) for statement, waits in needed.items()})
    if "xcnt" in counters(program.target):
        code = program.code
        replays = find_hazards(code.graph, [Basis.REPLAY])
        program.insert({code.statements[each.block][each.position]: each.remedy for each in replays})
    _tag_tensor_waits(program)


class _Placer:
    def __init__(self, program: Program) -> None:
        self._program, self._code, self._target = program, program.code, program.target
        self._steps = steps_of(self._code.graph)
        self._uses: dict[Step, Use] = {}
        self._found: dict[Block, dict[Statement, Waits]] = {}
        uses, touched = uses_of(program), touches(program)
        for block, statements in self._code:
            for statement, step in zip(statements, self._steps[block], strict=True):
                if statement in uses:
                    self._uses[step] = uses[statement]
                if touched[statement].writes == EVERY_REGISTER:
                    step.reads = EVERY_REGISTER
                if statement.is_opaque:  # it may start a load into any register
                    step.writes = EVERY_REGISTER
                    step.operation = Operation(queues(self._target), EVERY_REGISTER, ~Access.NONE)
        # Remembering an operation costs time, so only those that something may have to wait for are.
        kinds = set(self._uses.values())
        pairs = [(earlier, later) for earlier in kinds for later in kinds if (earlier.does | later.does) & _ORDERS]
        ordered = [pair for pair in pairs if must_finish(*pair)]
        self._awaited, self._waiting = {pair[0] for pair in ordered}, {pair[1] for pair in ordered}
        labels = self._code.labels
        is_whole = bool(program.kernels)  # otherwise nothing tells a kernel from a function
        called = (name for name in program.functions if is_whole and name not in program.kernels)
        self._callees = {labels[name] for name in called if name in labels}

    def needed(self) -> dict[Statement, Waits]:
        graph = self._code.graph
        solve(graph, dict.fromkeys(graph.entries, InFlight(self._target)), self._transfer, InFlight.join)
        return {statement: waits for found in self._found.values() for statement, waits in found.items()}

    def _transfer(self, block: Block, state: InFlight) -> InFlight:
        flight, steps, uses = state.copy(), self._steps[block], self._uses
        found = self._found[block] = {}
        is_entered = block in self._callees
        owed: dict[Counter, int] = dict(call_waits(self._target)) if is_entered else {}
        for statement, step in zip(self._code.statements[block], steps, strict=True):
            conflicts, use = flight.register_conflicts(step), uses.get(step)
            if use in self._waiting:
                conflicts += [each for each in flight if each.step in uses and must_finish(uses[each.step], use)]
            if block in self._code.exits and step is steps[-1] and flow_of(step.instruction) is not Flow.NEXT:
                conflicts += flight  # whatever runs next knows nothing of these
            waits = weakest_waits(conflicts) if conflicts else {}
            if owed and is_wait(step.instruction):
                owed = {counter: 0 for counter in owed if step.waits.get(counter) != 0}
            elif owed:
                waits, owed = {**waits, **owed}, {}
            if waits:
                found[statement] = waits
                flight.wait(waits)
            flight.execute(step, remember=use in self._awaited)
        return flight


def _tag_tensor_waits(program: Program) -> None:
    transfers = {each: each.tokens for each in program.instructions() if each.instruction.encoding is Encoding.TENSOR}
    if not any(transfers.values()):
        return
    changes = {}
    for statement, drained in drained_by_waits(program.code, transfers).items():
        tokens = NO_TOKENS.union(*(tokens for _, tokens in drained))
        if statement.mnemonic == "s_wait_tensorcnt" and tokens != statement.tokens:
            changes[statement] = [statement.tagged(tokens)]
    program.edit(changes)
