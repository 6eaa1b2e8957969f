"""The levels, resources and causes of stalls that the models and their reports share."""

from enum import IntEnum


class Level(IntEnum):
    """In the order that a load tries them. Vector loads skip the first, and scalar loads the second."""

    SCALAR = 0
    L1 = 1
    MID = 2
    L2 = 3
    INFINITY = 4
    DRAM = 5


class Port(IntEnum):
    """What a unit has one or more of, each of which does one thing at a time."""

    SCALAR = 0
    VECTOR = 1
    TRANSCENDENTAL = 2
    MATRIX = 3
    LDS_BANKS = 4
    LDS_BUS = 5
    PIPE = 6
    MOVER = 7


class Cause(IntEnum):
    """Why a wave does not issue. The first four match the ports."""

    SCALAR_BUSY = 0
    VECTOR_BUSY = 1
    TRANSCENDENTAL_BUSY = 2
    MATRIX_BUSY = 3
    DEPENDENCY = 4
    PIPE_FULL = 5
    LOAD = 6
    STORE = 7
    LDS = 8
    SCALAR_LOAD = 9
    TRANSFER = 10
    BARRIER = 11
    BRANCH = 12
    NOP = 13


LEVEL_NAMES = ("scalar cache", "L1", "shader array cache", "L2", "Infinity Cache", "DRAM")
PORT_NAMES = (
    "scalar ALU",
    "vector ALU",
    "transcendental unit",
    "matrix unit",
    "LDS banks",
    "LDS bus",
    "vector memory pipe",
    "tensor data mover",
)
CAUSE_NAMES = (
    "scalar ALU busy",
    "vector ALU busy",
    "transcendental unit busy",
    "matrix unit busy",
    "ALU dependency",
    "memory pipe full",
    "waiting for memory",
    "waiting for stores",
    "waiting for LDS",
    "waiting for scalar loads",
    "waiting for copies to or from LDS",
    "barrier",
    "taken branch",
    "nop or sleep",
)


def bandwidth_name(level: Level) -> str:
    """A level's port as a resource. The first level's is the one through which it is filled."""
    if level is Level.DRAM:
        return "memory bandwidth (DRAM)"
    return "L1 fill bandwidth" if level is Level.L1 else f"{LEVEL_NAMES[level]} bandwidth"
