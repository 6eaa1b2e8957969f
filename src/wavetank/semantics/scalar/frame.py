"""The frame around a scalar ALU function, which works out from its signature what to read and write.

Parameters take the sources in order, and then the destination's old value, except for `scc` and `wave`. A type
variable stands for the type in the mnemonic's last suffix. A function returns its result, a Bool for SCC, or both.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from wavetank.isa import File, Instruction, Operand
from wavetank.semantics.operands import read, write
from wavetank.semantics.registry import Semantics, define
from wavetank.semantics.values import F16, F32, I16, I32, I64, U32, U64, Bool, Value
from wavetank.semantics.wave import Wave

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

KINDS: dict[str, type[Value]] = {
    "b32": U32,
    "u32": U32,
    "i32": I32,
    "b64": U64,
    "u64": U64,
    "i64": I64,
    "f16": F16,
    "f32": F32,
}


def scalar(*patterns: str, scc_if_nonzero: bool = False) -> Callable[[FunctionT], FunctionT]:
    """Define scalar ALU instructions by a function of their inputs."""

    def register(function: FunctionT) -> FunctionT:
        define(Semantics(partial(_apply, function, scc_if_nonzero)), *patterns)
        return function

    return register


def suffix_kind(instruction: Instruction) -> Any:
    return KINDS[instruction.mnemonic.rpartition("_")[2]]


def _apply(function: Callable[..., Any], scc_if_nonzero: bool, wave: Wave, instruction: Instruction) -> None:
    operands = iter(instruction.sources + instruction.destinations)
    arguments: dict[str, Any] = {}
    for name, kind in function.__annotations__.items():
        if name == "wave":
            arguments[name] = wave
        elif name == "scc":
            arguments[name] = wave.scc
        elif name != "return":
            wanted = suffix_kind(instruction) if isinstance(kind, TypeVar) else kind
            arguments[name] = _read(wave, next(operands), wanted)

    returned = function(**arguments)
    for result in returned if isinstance(returned, tuple) else [returned]:
        if isinstance(result, Bool):
            wave.set_scc(result)
        else:
            write(wave, instruction.destinations[0], result)
    if scc_if_nonzero:
        wave.set_scc(returned != 0)


def _read(wave: Wave, operand: Operand, kind: type[Value]) -> Value:
    if operand.file is File.IMMEDIATE and kind is I32:
        return read(wave, operand, I16).to(I32)
    return read(wave, operand, kind)
