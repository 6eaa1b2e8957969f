"""The decoded code of a kernel and of the functions that it calls, and its text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wavetank.binary import CodeObject, KernelInfo, SourceLine, Symbol
from wavetank.isa import File, Instruction, branch_target, decode_all, format_instruction

PADDING = ("s_code_end", "v_illegal")
_CALLS = ("s_swappc_b64", "s_swap_pc_i64")
_JUMPS = ("s_setpc_b64", "s_set_pc_i64")
_ADDITIONS = ("s_add_u32", "s_add_co_u32", "s_add_nc_u64")
_RETURN_ADDRESS = 30  # the calling convention keeps it in s[30:31]


@dataclass(frozen=True)
class Function:
    symbol: Symbol
    instructions: Sequence[Instruction]


@dataclass(frozen=True, slots=True)
class Line:
    instruction: Instruction
    text: str
    label: str | None
    source: SourceLine | None


def reachable_functions(code: CodeObject, kernel: KernelInfo) -> list[Function]:
    """The kernel comes first. A call through a pointer that cannot be followed may reach any device function."""
    functions = [_decoded(code, kernel, Symbol(kernel.name, kernel.entry, kernel.code_size))]
    entries = {each.entry for each in code.kernels.values()}
    unseen = {symbol.address: symbol for symbol in code.functions if symbol.address not in entries}
    for function in functions:
        addresses = _addresses_taken(function.instructions)
        reached = unseen.keys() if addresses is None else unseen.keys() & addresses
        functions += [_decoded(code, kernel, unseen.pop(address)) for address in sorted(reached)]
    return functions


def _decoded(code: CodeObject, kernel: KernelInfo, symbol: Symbol) -> Function:
    content = code.read(symbol.address, symbol.size)
    instructions = list(decode_all(content, symbol.address, code.target, kernel.descriptor.wave_size))
    while instructions and instructions[-1].mnemonic in PADDING:
        instructions.pop()
    return Function(symbol, instructions)


def _addresses_taken(instructions: Sequence[Instruction]) -> set[int] | None:
    """Branch targets, and addresses formed as the PC plus a constant. None if a call goes to some other address."""
    taken: set[int] = set()
    held: dict[int, int] = {}  # by the first SGPR of a pair
    for instruction in instructions:
        mnemonic, sources = instruction.mnemonic, instruction.sources
        first = sources[0].index if sources and sources[0].file is File.SCALAR else -1
        is_call = mnemonic in _CALLS or (mnemonic in _JUMPS and first != _RETURN_ADDRESS)
        if is_call and first not in held:
            return None
        formed = None
        if mnemonic in ("s_getpc_b64", "s_get_pc_i64"):
            formed = instruction.end
        elif mnemonic in _ADDITIONS and first in held and sources[1].file is File.LITERAL:
            formed = (held[first] + sources[1].index) % (1 << 32)
            taken.add(formed)
        elif (label := branch_target(instruction)) is not None:
            taken.add(label)
        for written in instruction.destinations:
            if written.file is File.SCALAR:
                for register in range(written.index, written.index + written.dwords):
                    held.pop(register, None)
                if formed is not None:
                    held[written.index] = formed
    return taken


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
            text = f"{text.rpartition(' ')[0]} {names[target]}"
        label = labels.get(instruction.address)
        is_own_label = label == names.get(instruction.address)
        return Line(instruction, text, label if is_own_label else None, code.source_line(instruction.address))

    for function in functions:
        yield function.symbol.name, [line(instruction) for instruction in function.instructions]


def listing_text(code: CodeObject, kernel: KernelInfo) -> str:
    rows = []
    for name, lines in listing(code, kernel):
        rows += ["", f"{name}:"]
        source = None
        for line in lines:
            if line.label:
                rows.append(f"{line.label}:")
            if line.source not in (None, source):
                source = line.source
                rows.append(f"  // {source}")
            rows.append(f"  {line.text:<70} // {line.instruction.address:#x}")
    return "\n".join(rows[1:]) + "\n"
