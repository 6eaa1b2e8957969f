"""How a text uses the addresses of its own code: where its jumps go, and what depends on the sizes of instructions."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from wavetank.asm.cfg.from_text import Code, Links, code_of
from wavetank.asm.text import offsets
from wavetank.asm.text.origins import ARITHMETIC, IN_TABLE, UNKNOWN, Origins, low_dword
from wavetank.asm.text.raw_words import ALIGNMENT, SECTION
from wavetank.asm.text.sections import loaded
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.asm.text.terms import Sum, parsed
from wavetank.isa import File, branch_target, families
from wavetank.isa.effects import effects
from wavetank.isa.properties import ExecutionUnit, Flow, properties_of
from wavetank.isa.register_sets import operand_mask
from wavetank.target import Target

_ALIAS = re.compile(r'^\.set ("[^"]*"|[^\s,]+), (.*)', re.MULTILINE)
_WORD = re.compile(r"^\.(?:byte|short|long|quad)\s+([^;\n]*[A-Za-z_.$\"][^;\n]*)", re.MULTILINE)
_EXPORT = re.compile(r"^\.(?:globl|weak)\s+(\S+)", re.MULTILINE)
_LITERAL_START = 4  # bytes into its instruction
_DEEPEST_ALIAS = 16

_COUNTED = "this offset from the program counter would not stay true; write it with a label"
_COMPUTED = (
    "this computes an address in the code, and passes change the sizes of instructions; "
    "go to labels, through a table of their addresses or of s_branch instructions"
)
_STORED = "this stores the program counter, whose uses cannot be followed through memory; store a label's address"
_TO_DATA = "this jumps to instructions that are given as data; write them as instructions"
_INTO_PADDING = "control runs into the padding of this .org, whose length passes would change; branch over it"


class LayoutDependency(NamedTuple):
    """Something that holds only while no instruction comes, goes or moves."""

    statement: Statement
    reason: str


class Addresses:
    def __init__(self, statements: list[Statement], functions: Collection[str], target: Target, wave_size: int) -> None:
        self.links = Links(set(functions))
        self.layout_dependencies: list[LayoutDependency] = []
        self.computed_jumps: list[Statement] = []
        self.spans: list[offsets.Span] = []
        self._statements, self._target, self._wave_size = statements, target, wave_size
        self._starts = offsets.starts_of(statements)
        self._labels = {each.spelling: each for each in statements if each.kind is LineKind.LABEL}
        self._label_at = {self._starts[each]: each for each in self._labels.values()}
        self._code_offsets = set(self._offsets_of_code())
        self._distances = dict(offsets.distances_from_pc(statements))
        self._table_bases: set[int] = set()  # what the entries of tables of offsets count from
        self._aliases: dict[str, set[str]] = {}
        self._values: dict[str, Sum] = {}

        directives = [each for each in statements if each.kind is LineKind.DIRECTIVE and each.listed]
        for each in directives:
            for name, expression in _ALIAS.findall(each.listed):
                self._aliases.setdefault(name, set()).add(expression)
        self.links.entries.update(name for each in directives for name in _EXPORT.findall(each.listed))
        self._read_data()
        self._read_operands()
        self._read_padding()
        code = [each for each in statements if each.kind is LineKind.INSTRUCTION]
        if any(each.mnemonic in families.GET_PC or _is_indirect(each) for each in code):
            self._follow(code_of(statements, self.links, target, wave_size))

    def _offsets_of_code(self) -> Iterator[int]:
        is_code = False
        for statement in reversed(self._statements):
            if statement.kind is LineKind.INSTRUCTION:
                is_code = True
            elif statement.spelling != ALIGNMENT and offsets.size_of(statement):
                is_code = False
            if is_code and (statement.kind is LineKind.LABEL or offsets.size_of(statement)):
                yield self._starts[statement]

    def _symbol(self, name: str, depth: int = 0) -> Sum:
        if name in self._labels:
            return Sum.of(self._starts[self._labels[name]])
        if name not in self._values:
            self._values[name] = Sum.of(name)
            given = self._aliases.get(name, ()) if depth < _DEEPEST_ALIAS else ()
            values = [parsed(each, lambda other: self._symbol(other, depth + 1)) for each in given]
            if len(values) == 1:
                self._values[name] = values[0]
            elif values:  # it is set more than once
                self._values[name] = Sum.of(name, *(at for value in values for at in value.offsets))
        return self._values[name]

    def _take(self, value: Sum) -> None:
        taken = (at for at, factor in value.offsets.items() if factor > 0 and at in self._code_offsets)
        self.links.taken.update(self._label_at[at] for at in taken)

    def _read_data(self) -> None:
        for statement in loaded(self._statements):
            for expression in _WORD.findall(statement.listed) if statement.listed else ():
                value = parsed(expression, self._symbol)
                self._take(value)
                self._table_bases.update(at for at, factor in value.offsets.items() if factor < 0)
                if value.number and sum(value.offsets.get(at, 0) for at in self._in_code(value)) == 1:
                    self.layout_dependencies.append(LayoutDependency(statement, _COMPUTED))

    def _read_operands(self) -> None:
        for statement in (each for each in self._statements if each.symbol):
            value, flow = parsed(statement.symbol, self._symbol), statement.properties.flow
            if flow in (Flow.NEXT, Flow.CALL) or _is_indirect(statement):
                self._take(value)
            if flow is not Flow.NEXT and not _is_indirect(statement) and statement.symbol not in self._labels:
                self._arrive(statement, {value})

    def _read_padding(self) -> None:
        is_running = False
        for statement in self._statements:
            if statement.kind is LineKind.INSTRUCTION:
                is_running = statement.properties.flow not in (Flow.JUMP, Flow.END)
            elif statement.spelling == SECTION:
                is_running = False
            elif is_running and statement.spelling == ALIGNMENT and ".org" in statement.listed:
                self.layout_dependencies.append(LayoutDependency(statement, _INTO_PADDING))

    def _value_in(self, statement: Statement) -> Sum:
        start = self._starts[statement]
        if statement.mnemonic in families.GET_PC:
            return Sum.of(start + offsets.size_of(statement))
        value = parsed(statement.symbol, self._symbol)
        if not (offsets.is_relative(statement.symbol) and len(value.terms) == 1):
            return value
        if "@gotpcrel" in statement.symbol:
            value = Sum.of((IN_TABLE, value._replace(number=0)))._replace(number=value.number)
        distance = self._distances.get(statement, 0)  # which is kept true as instructions come and go
        return value.plus(Sum.of(start - distance)._replace(number=distance + _LITERAL_START), -1)

    def _follow(self, code: Code) -> None:
        origins = Origins(code, self._code_offsets, self._value_in)
        self._follow_program_counter(code, origins)
        for statement in (listed[-1] for _, listed in code if listed and _is_indirect(listed[-1])):
            values = origins.operand(statement, statement.instruction.sources[0])
            if statement.mnemonic == "s_add_pc_i64":
                end = Sum.of(self._starts[statement] + offsets.size_of(statement))
                values = frozenset(value.plus(end) for value in values)
            self._arrive(statement, values)

    def _follow_program_counter(self, code: Code, origins: Origins) -> None:
        """Note each use of it that does not make a label's address, and each address that is moved off its label."""
        counters = addresses = 0  # the registers that hold the low dword of each
        for _, statements in code:
            addresses = 0
            for statement in statements:
                instruction, mnemonic = statement.instruction, statement.mnemonic
                if not (counters or addresses or mnemonic in families.GET_PC):
                    continue
                reads, writes, *_ = effects(instruction, self._target, self._wave_size)
                reads_counter, reads_address = reads & counters, reads & addresses
                counters, addresses = counters & ~writes, addresses & ~writes
                result = low_dword(instruction.destinations[0]) if instruction.destinations else 0
                if mnemonic in families.GET_PC:
                    counters |= result
                elif not (reads_counter or reads_address):
                    continue
                elif mnemonic in families.COPIES:
                    counters, addresses = counters | (result if reads_counter else 0), addresses | result
                elif any(mnemonic in family for family in ARITHMETIC):
                    addresses |= result
                    if not all(self._is_stable(each) for each in origins.result(statement) if self._in_code(each)):
                        self.layout_dependencies.append(
                            LayoutDependency(statement, _COUNTED if reads_counter else _COMPUTED)
                        )
                elif statement.properties.memory and operand_mask(instruction.operand("data")) & reads_counter:
                    self.layout_dependencies.append(LayoutDependency(statement, _STORED))
                elif _reads_memory(statement):
                    bases = (each for each in instruction.sources if each.role != "data")
                    used = (each for each in bases if operand_mask(each) & (reads_counter | reads_address))
                    if any(self._in_code(value) for each in used for value in origins.operand(statement, each)):
                        self.layout_dependencies.append(LayoutDependency(statement, _COUNTED))

    def _arrive(self, jump: Statement, values: Collection[Sum]) -> None:
        for value in values:
            at = value.only_term
            if not value.terms:
                continue  # such as a null pointer
            if not self._is_stable(value):
                self.computed_jumps.append(jump)
                is_counted = len(value.terms) == 1 and value.offsets and self._label_at.keys().isdisjoint(value.offsets)
                self.layout_dependencies.append(LayoutDependency(jump, _COUNTED if is_counted else _COMPUTED))
            elif isinstance(at, int) and self._is_data(self._label_at[at]):
                self.layout_dependencies.append(LayoutDependency(jump, _TO_DATA))
            elif isinstance(at, int):
                label = self._label_at[at]
                if len(values) == 1 and jump.properties.flow is not Flow.CALL:
                    self.links.destinations[jump] = label.spelling
                if _is_indirect(jump):
                    self.links.taken.add(label)

    def _is_data(self, label: Statement) -> bool:
        if self._starts[label] in self._code_offsets:
            return False
        sized = next(filter(offsets.size_of, self._after(label)), None)
        return sized is not None and sized.spelling not in (SECTION, ALIGNMENT)

    def _in_code(self, value: Sum) -> set[int]:
        return value.offsets.keys() & self._code_offsets

    def _is_stable(self, value: Sum) -> bool:
        """Whether it would mean the same instruction if instructions came and went."""
        if (term := value.only_term) is not None:
            return not isinstance(term, int) or term in self._label_at
        if len(value.offsets) != 1 or value.number < 0 or any(factor < 0 for _, factor in value.terms):
            return False
        (base,) = value.offsets
        offset = value.plus(Sum.of(base), -1).only_term
        is_loaded = offset == UNKNOWN.only_term or (isinstance(offset, Statement) and _reads_memory(offset))
        return (is_loaded and base in self._table_bases) or self._holds_branch_table(base)

    def _holds_branch_table(self, at: int) -> bool:
        """Such a table is kept as it is. It must end where code starts that is reached by name."""
        label = self._label_at.get(at)
        if label is None or any(span.first is label for span in self.spans):
            return label is not None
        shown = (each for each in self._after(label) if each.kind is LineKind.LABEL or offsets.size_of(each))
        table = list(takewhile(lambda each: each.kind is LineKind.LABEL or each.mnemonic == "s_branch", shown))
        entries = [each for each in table if each.kind is LineKind.INSTRUCTION]
        named = {each.symbol for each in self._statements if each.symbol and branch_target(each.instruction)}
        if len(entries) < 2 or not any(each.spelling in named for each in table[table.index(entries[-1]) + 1 :]):
            return False
        size = self._starts[entries[-1]] - at
        self.spans.append(offsets.Span(label, entries[-1], range(size, size + 1), "the entries of this table"))
        self.links.taken.update(entries)
        return True

    def _after(self, statement: Statement) -> Sequence[Statement]:
        return self._statements[self._statements.index(statement) + 1 :]


def _is_indirect(statement: Statement) -> bool:
    instruction = statement.instruction
    if properties_of(instruction).flow not in (Flow.JUMP, Flow.CALL) or not instruction.sources:
        return False
    return instruction.sources[0].file is not File.IMMEDIATE


def _reads_memory(statement: Statement) -> bool:
    return statement.properties.memory is not None and statement.properties.unit is not ExecutionUnit.LDS
