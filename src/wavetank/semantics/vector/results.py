"""Finishing a vector instruction's result: rounding, output modifiers, denormals, and its position in the register."""

from collections.abc import Sequence

from wavetank.isa import File, Operand
from wavetank.isa.effects import SPARES_A_HALF
from wavetank.semantics.mode import Rounding
from wavetank.semantics.values import U32, UNSIGNED, Float, FloatT, Half, Value, select, split
from wavetank.semantics.vector.float_rules import clamp_to_unit, limit_overflow, smallest_normal
from wavetank.semantics.vector.parts import SDWA_PARTS, as_dword, extended, pack_fields, part, replace_part
from wavetank.semantics.vector.site import DESTINATION_SLOT, Denormals, VectorSite
from wavetank.target import Feature

_OMOD_FACTORS = {1: 2.0, 2: 4.0, 3: 0.5}
_PAD, _SIGN_EXTEND, _PRESERVE = range(3)


def finished(site: VectorSite, result: Value, inputs: Sequence[object]) -> Value:
    """Apply what the mode and the modifiers do to a float. Other results pass through."""
    if not isinstance(result, Float):
        return result
    wave, kind = site.wave, type(result)
    if site.traits.rounds and wave.mode.rounding(kind) is not Rounding.NEAREST_EVEN:
        wave.round_as(wave.mode.rounding(kind))
    result = _scaled(site, result.flushed() if _flushes(site, kind) else result)
    if isinstance(result, Half) and wave.mode.fp16_overflow and inputs and not site.traits.limits_overflow:
        floats = [each for each in inputs if isinstance(each, Float)]
        result = limit_overflow(result, floats, has_pole=site.traits.has_pole)
    return clamp_to_unit(result, wave.mode, wave.target) if site.modifier("clamp") else result


def _flushes(site: VectorSite, kind: type[Float]) -> bool:
    if site.traits.denormals in (Denormals.BY_MODE, Denormals.RESULTS_BY_MODE):
        return not site.wave.mode.keeps_output_denormals(kind)
    return site.traits.denormals is Denormals.FLUSHED


def _scaled(site: VectorSite, result: FloatT) -> FloatT:
    omod, mode, kind = site.modifier("omod"), site.wave.mode, type(result)
    if not omod:
        return result
    if site.wave.target.has(Feature.IEEE_MODE_BIT):
        always_flushes = site.traits.denormals in (Denormals.FLUSHED, Denormals.FLUSHED_BY_FUNCTION)
        if mode.ieee or (mode.keeps_output_denormals(kind) and not always_flushes):
            return result
    scaled = result * _OMOD_FACTORS[omod]
    return select(abs(scaled) < smallest_normal(kind), kind(0.0), scaled)


def packed(elements: Sequence[Value]) -> list[U32]:
    return pack_fields([as_dword(each) for each in elements], elements[0].width)


def placed(site: VectorSite, operand: Operand, result: Value) -> list[U32]:
    """The new contents of the destination's registers."""
    if site.modifier("sdwa") and "dst_sel" not in site.traits.ignores:
        return [_placed_by_sdwa(site, operand, as_dword(result))]
    if result.width == 64:
        return list(split(result))
    if result.width == 32 or operand.file is File.SCALAR:
        return [as_dword(result)]
    start = 16 * (site.op_sel(DESTINATION_SLOT) or site.traits.writes_high)
    if result.width == 8:
        start += 8 * site.op_sel(2)
    elif not (start or site.wave.target.has(Feature.TRUE16) or SPARES_A_HALF.fullmatch(site.instruction.mnemonic)):
        return [as_dword(result)]
    return [replace_part(_old(site, operand), start, result)]


def _placed_by_sdwa(site: VectorSite, operand: Operand, result: U32) -> U32:
    selector, unused = site.modifier("dst_sel"), site.modifier("dst_unused")
    if selector not in SDWA_PARTS or unused not in (_PAD, _SIGN_EXTEND, _PRESERVE):
        raise site.unsupported(f"dst_sel {selector} and dst_unused {unused}")
    start, width = SDWA_PARTS[selector]
    if unused == _PRESERVE and width < 32:
        return replace_part(_old(site, operand), start, part(result, 0, UNSIGNED[width]))
    return extended(result, 0, width, signed=unused == _SIGN_EXTEND) << start


def _old(site: VectorSite, operand: Operand) -> U32:
    return site.wave.register(operand, index=site.index(operand, DESTINATION_SLOT))
