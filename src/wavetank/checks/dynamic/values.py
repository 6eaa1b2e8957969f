"""nan, and type-mismatch between fp8 formats. The engine labels values, and notes those that reach global memory."""

from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from wavetank.asm.disassembly import reachable_functions
from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.advice import Advice
from wavetank.checks.dynamic.messages import Wording, Words
from wavetank.checks.findings import Finding
from wavetank.engine.labels import fp8
from wavetank.engine.labels.fp8 import Fp8Tracker
from wavetank.engine.labels.ledger import Entry, Ledger
from wavetank.engine.labels.non_finite import Cause, NonFiniteTracker
from wavetank.engine.labels.tracker import LabelTracker
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.isa.matrix import matrix_shape
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.semantics.minifloats import FP8_FORMATS, Minifloat, formats_named
from wavetank.target import Feature

Ledgers = Mapping[type[LabelTracker], Ledger]

_NAMES = list(FP8_FORMATS)
_formats_in_kernels: WeakKeyDictionary[CodeObject, dict[str, set[Minifloat]]] = WeakKeyDictionary()

_MADE = {
    Cause.INFINITY: "an infinity is made from finite values",
    Cause.NAN: "a NaN is made from finite values",
    Cause.NAN_FROM_INFINITY: "a NaN is made from an infinity, as -inf minus -inf and 0 times inf are",
}
_SELECT = Advice("v_cndmask_b32", "a condition", "tl.where")
_CURES = {
    Cause.INFINITY: "keep the result in range: guard a zero divisor, scale or clamp the operands, or use a wider type",
    Cause.NAN: "keep the operands in the operation's domain, or replace the result with {}",
    Cause.NAN_FROM_INFINITY: "replace the infinity first with {}: the maximum of a row that is all masked can be 0",
}


def new_ledgers(kinds: frozenset[str], code: CodeObject, kernel: KernelInfo, buffers: Sequence[Buffer]) -> Ledgers:
    """For the trackers that the launch needs. Arrays and instructions that share one format cannot disagree."""
    ledgers: dict[type[LabelTracker], Ledger] = {}
    arrays = {FP8_FORMATS[each.element] for each in buffers if each.element in FP8_FORMATS}
    if "type-mismatch" in kinds and arrays and (used := _formats_in(code, kernel)) and len(arrays | used) > 1:
        ledgers[Fp8Tracker] = Ledger()
    if "nan" in kinds:
        ledgers[NonFiniteTracker] = Ledger()
    return ledgers


def _formats_in(code: CodeObject, kernel: KernelInfo) -> set[Minifloat]:
    known = _formats_in_kernels.setdefault(code, {})
    if kernel.name not in known:
        names = set()
        for function in reachable_functions(code, kernel):
            for each in function.instructions:
                names.add(each.mnemonic)
                if properties_of(each).unit is ExecutionUnit.MATRIX:  # its modifiers may pick the formats
                    shape = matrix_shape(each, code.target, kernel.descriptor.wave_size)
                    names |= {shape.a_type, shape.b_type}
        found = {small for name in names for small in formats_named(name, code.target)}
        known[kernel.name] = found.intersection(FP8_FORMATS.values())
    return known[kernel.name]


def value_findings(wording: Wording, ledgers: Ledgers) -> Iterator[Finding]:
    """Each is at the instruction that gave the label, and its other instruction is the store."""
    for tracker, ledger in ledgers.items():
        for entry in ledger.stored():
            words = _non_finite(wording, entry) if tracker is NonFiniteTracker else _mismatch(wording, entry)
            first = f"{wording.wave(entry.workgroup, entry.wave)}, lane {entry.lane}"
            yield wording.at(words, entry.site, entry.store_site, entry.stores, first)


def _non_finite(wording: Wording, entry: Entry) -> Words:
    cause, nearby = Cause(entry.cause), " (here, or by an instruction nearby)" if entry.is_shared else ""
    fix = _CURES[cause].format(wording.advise(_SELECT))
    return Words("nan", f"{_MADE[cause]}{nearby}, and a NaN or infinity that comes of it is stored", fix)


def _mismatch(wording: Wording, entry: Entry) -> Words:
    own, buffers = _NAMES[entry.cause & 3], wording.launch.buffers
    if entry.cause & fp8.DECODED:
        other = _NAMES[entry.cause >> fp8.GIVEN_SHIFT & 3]
        arrays = " or ".join(dict.fromkeys(each.name for each in buffers if each.element == other))
        message = f"{other} data{' from ' * bool(arrays)}{arrays} is decoded as {own}, and the result is stored"
        fix = f"convert the data to {own}"
    else:
        array = next(each for each in buffers if each.element in FP8_FORMATS and each.start <= entry.address < each.end)
        other = str(array.element)
        message = f"a result that is encoded as {own} is stored to {array.name}, which holds {other}"
        fix = f"give the kernel an array of {own}"
    if FP8_FORMATS[own].exponent_bits != FP8_FORMATS[other].exponent_bits:
        fix += ", or use the instruction for the data's format: fp8 is e4m3, and bf8 is e5m2"
    else:
        flavour = "FNUZ" if wording.target.has(Feature.FNUZ_FP8) else "OCP"
        fix += f", or convert in software: {wording.target.name} has instructions for the {flavour} formats only"
    return Words("type-mismatch", message, fix)
