"""Which VGPR banks each instruction uses."""

from operator import or_

from wavetank.asm.cfg.graph import BasicBlock, Gap, Graph
from wavetank.asm.dataflow import solve
from wavetank.isa import File, Instruction, with_vgpr_banks
from wavetank.isa.hardware_registers import MODE, banks_in_mode, banks_set_by, setreg_write
from wavetank.target import Feature, Target

Settings = frozenset[int]  # the operands of s_set_vgpr_msb that may be in force


def _after(instruction: Instruction, settings: Settings, target: Target) -> Settings:
    if (banks := banks_set_by(instruction, target)) is not None:
        return frozenset({banks})
    changed, ones = map(banks_in_mode, setreg_write(instruction, MODE))
    if not changed:
        return settings
    values = [ones] if instruction.sources[1].file is File.LITERAL else range(256)
    return frozenset(old & ~changed | new for new in {value & changed for value in values} for old in settings)


def resolve_banks(graph: Graph) -> None:
    """Give VGPRs their full numbers, in place. An instruction whose registers depend on the path is a gap."""
    if not graph.target.has(Feature.VGPR_BANKS):
        return

    def transfer(block: BasicBlock, settings: Settings) -> Settings:
        for instruction in block.instructions:
            settings = _after(instruction, settings, graph.target)
        return settings

    for block, settings in solve(graph, dict.fromkeys(graph.entries, frozenset({0})), transfer, or_).items():
        for position, instruction in enumerate(block.instructions):
            readings = (with_vgpr_banks(instruction, setting) for setting in sorted(settings))
            block.instructions[position] = first = next(readings)
            if any(reading != first for reading in readings):
                graph.gaps.append(Gap(instruction, "its VGPR banks depend on the path taken, or on a register"))
                settings = frozenset({min(settings)})
            settings = _after(instruction, settings, graph.target)
