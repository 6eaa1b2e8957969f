"""How long an ALU instruction holds its port, and when its result is ready."""

import re
from typing import NamedTuple

from wavetank.asm.matrix_cycles import matrix_cycles
from wavetank.isa import Instruction
from wavetank.isa.properties import ExecutionUnit
from wavetank.profile.model.stall_reasons import Port
from wavetank.target import Target
from wavetank.target.timing_parameters import Machine

_WIDE_MULTIPLY = re.compile(r"v_(mul_(lo|hi)_[iu]32|mad_(co_|nc_)?[iu]64_[iu]32|mul_u64)")


class Cost(NamedTuple):
    port: Port
    busy: int
    latency: int
    also_vector: int = 0  # cycles that it takes from the vector ALU besides


def alu_cost(instruction: Instruction, unit: ExecutionUnit, target: Target, wave_size: int, machine: Machine) -> Cost:
    if unit is ExecutionUnit.SCALAR:
        return Cost(Port.SCALAR, machine.issue_cycles, machine.scalar_latency)
    if unit is ExecutionUnit.MATRIX:
        cycles = matrix_cycles(instruction, target, wave_size, machine)
        return Cost(Port.MATRIX, cycles, cycles, machine.vector_cycles if machine.matrix_overlaps else cycles)
    passes, mnemonic = wave_size // target.wave_sizes[0], instruction.mnemonic
    if unit is ExecutionUnit.TRANSCENDENTAL:
        busy = passes * max(machine.transcendental_cycles, machine.double_cycles * ("f64" in mnemonic))
        latency = max(machine.transcendental_latency, busy)
        if machine.transcendentals_overlap:
            return Cost(Port.TRANSCENDENTAL, busy, latency, passes * machine.vector_cycles)
        return Cost(Port.VECTOR, busy, latency)
    if "f64" in mnemonic:
        busy = passes * machine.double_cycles
    else:
        busy = passes * (machine.multiply_cycles if _WIDE_MULTIPLY.fullmatch(mnemonic) else machine.vector_cycles)
    return Cost(Port.VECTOR, busy, machine.vector_latency + busy - machine.vector_cycles)
