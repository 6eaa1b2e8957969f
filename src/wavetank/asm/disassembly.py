"""The decoded code of a kernel and of the functions that it calls, and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wavetank.binary import CodeObject, KernelInfo, SourceLine, Symbol
from wavetank.isa import Instruction, branch_target, decode_all, format_instruction
from wavetank.isa.properties import Flow, properties_of

PADDING = ("s_code_end", "v_illegal")


@dataclass(frozen=True)
class DecodedFunction:
    symbol: Symbol
    instructions: Sequence[Instruction]


@dataclass(frozen=True, slots=True)
class Line:
    instruction: Instruction
    text: str
    label: str | None
    source: SourceLine | None


def reachable_functions(code: CodeObject, kernel: KernelInfo) -> list[DecodedFunction]:
    """The kernel comes first. A call through a pointer that cannot be followed may reach any device function."""
    entries = {each.entry for each in code.kernels.values()}
    others = {symbol.address: symbol for symbol in code.functions if symbol.address not in entries}
    if others:
        from wavetank.asm.cfg.from_binary import kernel_graph

        graph = kernel_graph(code, kernel)
        if not any(properties_of(gap.instruction).flow in (Flow.CALL, Flow.JUMP) for gap in graph.gaps):
            starts = {block.instructions[0].address for block in graph.blocks}
            others = {address: others[address] for address in others.keys() & starts}
    symbols = [Symbol(kernel.name, kernel.entry, kernel.code_size), *(others[address] for address in sorted(others))]
    return [_decoded(code, kernel, symbol) for symbol in symbols]


def _decoded(code: CodeObject, kernel: KernelInfo, symbol: Symbol) -> DecodedFunction:
    content = code.read(symbol.address, symbol.size)
    instructions = list(decode_all(content, symbol.address, code.target, kernel.descriptor.wave_size))
    while instructions and instructions[-1].mnemonic in PADDING:
        instructions.pop()
    return DecodedFunction(symbol, instructions)


def listing(code: CodeObject, kernel: KernelInfo) -> Iterator[tuple[str, list[Line]]]:
    """The name and the lines of each function that the kernel can reach."""
    functions = reachable_functions(code, kernel)
    instructions = [instruction for function in functions for instruction in function.instructions]
    targets = {branch_target(instruction) for instruction in instructions}
    names = {function.symbol.address: function.symbol.name for function in functions}
    labels = {each.address: f".L{each.address:x}" for each in instructions if each.address in targets}
    names = labels | names

    def line(instruction: Instruction) -> Line:
        text = format_instruction(instruction, code.target, kernel.descriptor.wave_size)
        if (target := branch_target(instruction)) is not None and target in names:
            text = f"{text.rpartition(' ')[0]} {_one_line(names[target])}"
        label = labels.get(instruction.address)
        is_own_label = label == names.get(instruction.address)
        return Line(instruction, text, label if is_own_label else None, code.source_line(instruction.address))

    for function in functions:
        yield function.symbol.name, [line(instruction) for instruction in function.instructions]


def _one_line(name: str) -> str:
    """A file's or a symbol's name may have any characters, and must not pass for code."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in name)


def listing_text(code: CodeObject, kernel: KernelInfo) -> str:
    rows = []
    for name, lines in listing(code, kernel):
        rows += ["", f"{_one_line(name)}:"]
        source = None
        for line in lines:
            if line.label:
                rows.append(f"{line.label}:")
            if line.source not in (None, source):
                source = line.source
                rows.append(f"  // {_one_line(str(source))}")
            rows.append(f"  {line.text:<70} // {line.instruction.address:#x}")
    return "\n".join(rows[1:]) + "\n"
