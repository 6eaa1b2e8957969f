"""The hazards around MFMA. Distances are in wait states, and most follow from the first instruction's passes."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from wavetank.asm.hazards.rule import ACROSS_DOUBLE_MFMA, WAIT_STATES, Basis, Rule, always, named, vector_writes, writes
from wavetank.asm.hazards.views import Is, View
from wavetank.isa import Instruction
from wavetank.isa.register_sets import EXEC_MASK
from wavetank.target import Feature, Target

_LONGEST = 20
_FIRST_SUB_BYTE_FORMAT = 2  # in cbsz and blgp

_rule = partial(Rule, clock=WAIT_STATES)


class _Pipe(NamedTuple):
    passes: int  # of four cycles
    is_double: bool
    is_xdl: bool  # neither f64 nor, where they have a pipe of their own, f32 factors


@cache
def _pipe_named(mnemonic: str, has_byte_factor: bool, target: Target) -> _Pipe:
    sizes = re.search(r"_(\d+)x\d+x\d+_?(\d+b_)?", mnemonic)
    rows = int(sizes[1]) if sizes else 4
    if "f64" in mnemonic:
        return _Pipe(4 if rows == 4 else 16 if target.has(Feature.SLOW_MFMA_RESULTS) else 8, True, False)
    passes = rows // 2
    if not target.has(Feature.FORWARDING_HAZARDS):
        return _Pipe(passes, False, True)
    is_single = mnemonic.endswith("_f32")
    is_slow = is_single or (sizes and sizes[2]) or (mnemonic.endswith("f8f6f4") and has_byte_factor)
    return _Pipe(passes if is_slow else passes // 2, False, not is_single)


def _pipe_of(instruction: Instruction, target: Target) -> _Pipe:
    has_byte_factor = min(instruction.modifier("cbsz"), instruction.modifier("blgp")) < _FIRST_SUB_BYTE_FORMAT
    return _pipe_named(instruction.mnemonic, has_byte_factor, target)


def mfma_passes(instruction: Instruction, target: Target) -> int:
    return _pipe_of(instruction, target).passes


def _pipe(view: View) -> _Pipe:
    return _pipe_of(view.instruction, view.target)


def _addend(view: View) -> int:
    return view.operand("dst" if view.instruction.mnemonic.startswith("v_smfmac") else "src2")


def _factors(view: View) -> int:
    """With a sparse product's index, and any scales."""
    return view.named & ~_addend(view) | view.operand("src0") | view.operand("src1")


def _until_written(first: View, _: View) -> int:
    pipe = _pipe(first)
    if pipe.is_double:
        return 6 if pipe.passes == 4 else pipe.passes + 3
    if not pipe.is_xdl:
        return pipe.passes + 2
    return pipe.passes + 3 + (pipe.passes > 2 and first.target.has(Feature.SLOW_MFMA_RESULTS))


def _until_storable(first: View, second: View) -> int:
    pipe = _pipe(first)
    return (9 if pipe.passes == 4 else 18) if pipe.is_double else _until_written(first, second)


def _until_overwritable(first: View, second: View) -> int:
    """The manual for 16-pass f64 products asks for 19, where LLVM leaves 11."""
    return min(11, _until_written(first, second)) if _pipe(first).is_double else _until_written(first, second)


def _until_added_to(first: View, second: View) -> int:
    writer, reader = _pipe(first), _pipe(second)
    has_three_pipes = first.target.has(Feature.FORWARDING_HAZARDS)
    if first.writes == _addend(second) and (writer.passes == reader.passes or not has_three_pipes):
        if writer.is_double and reader.is_double and writer.passes == reader.passes == 4:
            return 4
        if first.target.has(Feature.SLOW_MFMA_RESULTS) and _differ(first, second) and writer.is_xdl:
            return writer.passes + 1  # the manual allows it, but the accumulator is reported not to be forwarded
        return 2 if has_three_pipes and writer.passes == 2 else 0
    return _until_partly_added_to(first, second)


def _differ(first: View, second: View) -> bool:
    return first.instruction.mnemonic != second.instruction.mnemonic


def _until_added_to_by_another(first: View, second: View) -> int:
    return _until_partly_added_to(first, second) if _differ(first, second) else 0


def _until_partly_added_to(first: View, second: View) -> int:
    writer, reader = _pipe(first), _pipe(second)
    has_three_pipes = first.target.has(Feature.FORWARDING_HAZARDS)
    if reader.is_xdl and not writer.is_xdl:
        return 0
    if writer.is_double:
        return 4 if writer.passes == 4 else writer.passes + 1
    if not has_three_pipes:
        return writer.passes + reader.is_double
    if not writer.is_xdl:
        return writer.passes
    return writer.passes + 1 + (first.target.has(Feature.SLOW_MFMA_RESULTS) and (reader.is_xdl or writer.passes > 2))


def _until_read(first: View, _: View) -> int:
    pipe = _pipe(first)
    return pipe.passes - 1 if pipe.is_xdl else 0


def rules(target: Target) -> Iterator[Rule]:
    memory = Is.VMEM | Is.LDS
    message = "an MFMA reads {} too soon after a vector instruction writes it"
    yield _rule(
        message, Is.VALU, lambda view: 0 if view.kinds & Is.DOT else view.writes & ~EXEC_MASK, Is.MATRIX, named, 2
    )
    yield _rule(message, Is.VALU_TO_SCALAR, writes, Is.MATRIX, lambda _: EXEC_MASK, 4)

    after = partial(_rule, first=Is.MATRIX, risks=writes, distance=_LONGEST)
    message = "{} is read too soon after an MFMA writes it"
    yield after(message, second=Is.VALU, uses=named, exactly=_until_written)
    yield after(message, second=memory, uses=named, exactly=_until_storable)
    yield after(message, second=Is.MATRIX, uses=_factors, exactly=_until_written)
    message = "{} is added to too soon after a different MFMA writes it"
    yield after(message, second=Is.MATRIX, uses=_addend, exactly=_until_added_to)
    yield after(message, second=Is.MATRIX, uses=_addend, exactly=_until_added_to_by_another, basis=Basis.PRECAUTION)
    message = "{} is overwritten too soon after an MFMA writes it"
    yield after(message, second=Is.VALU, uses=writes, exactly=_until_overwritable)
    yield after(message, second=memory, uses=writes, exactly=_until_overwritable, basis=Basis.PRECAUTION)
    message = "{} is overwritten before an MFMA has read it"
    yield after(message, risks=_addend, second=Is.VALU, uses=vector_writes, exactly=_until_read)
    yield after(message, risks=_addend, second=memory, uses=writes, exactly=_until_read, basis=Basis.PRECAUTION)

    yield _rule("an f64 multiply-add comes too soon after an f64 MFMA", Is.DOUBLE_MFMA, always, Is.FMA_F64, always, 2)
    if not target.has(Feature.FORWARDING_HAZARDS):
        message = "a memory instruction reads {} with only an f64 MFMA between it and the write"
        yield Rule(message, Is.VALU, vector_writes, memory, named, 2, ACROSS_DOUBLE_MFMA, earliest=1)
