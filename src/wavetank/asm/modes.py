"""CDNA's GPR indexing and VSKIP: which instructions set them, and the paths that skipping makes."""

from wavetank.asm.cfg.graph import BasicBlock, Graph
from wavetank.isa import INLINE_CONSTANTS, File, Instruction, Operand, families
from wavetank.isa.hardware_registers import INDEXING, MODE, VECTOR_SKIP, setreg_write
from wavetank.target import Feature


def modes_after(instruction: Instruction, modes: int) -> int:
    """Those of INDEXING and VECTOR_SKIP that may be on."""
    mnemonic = instruction.mnemonic
    if mnemonic in families.GPR_INDEXING:
        return modes & ~INDEXING if mnemonic == "s_set_gpr_idx_off" else modes | INDEXING
    if mnemonic == "s_setvskip":
        bits, position = map(_possible_bits, instruction.sources)
        is_set = bits if position == -1 else bits >> (position & 31) & 1
        return modes | VECTOR_SKIP if is_set else modes & ~VECTOR_SKIP
    written, ones = setreg_write(instruction, MODE)
    return modes & ~written | ones & (INDEXING | VECTOR_SKIP)


def _possible_bits(operand: Operand) -> int:
    """A constant's value, and every bit for anything else."""
    if operand.file is File.INLINE and isinstance(number := INLINE_CONSTANTS[operand.index], int):
        return number
    return operand.index if operand.file is File.LITERAL else -1


def with_skipped_paths(graph: Graph) -> Graph:
    """Wherever VSKIP may be set, a further path has only the scalar instructions, until it is next written."""
    if not graph.target.has(Feature.INDEXING_AND_SKIPPING) or not any(map(_may_skip, graph.instructions())):
        return graph
    starts = {block: (BasicBlock([]), BasicBlock([])) for block in graph.blocks}
    blocks = []
    for block, (running, skipping) in starts.items():
        blocks += [running, skipping]
        for instruction in block.instructions:
            running.instructions.append(instruction)
            if instruction.mnemonic in families.SCALAR:
                skipping.instructions.append(instruction)
            if _may_skip(instruction) or not modes_after(instruction, VECTOR_SKIP) & VECTOR_SKIP:
                following = BasicBlock([]), BasicBlock([])
                for later in following[: 1 + _may_skip(instruction)]:
                    running.connect(later)
                    skipping.connect(later)
                running, skipping = following
                blocks += following
        running.calls_out = skipping.calls_out = block.calls_out
        for successor in block.successors:
            running.connect(starts[successor][0])
            skipping.connect(starts[successor][1])
    return Graph(blocks, [starts[entry][0] for entry in graph.entries], graph.target, graph.wave_size, graph.gaps)


def _may_skip(instruction: Instruction) -> bool:
    return bool(modes_after(instruction, 0) & VECTOR_SKIP)
