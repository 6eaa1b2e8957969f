"""Scalar floats. Each means what its vector counterpart means, so the counterpart is run on the scalar operands."""

from dataclasses import replace

from wavetank.isa import Instruction
from wavetank.semantics.operands import read
from wavetank.semantics.registry import SEMANTICS, procedure
from wavetank.semantics.scalar.frame import suffix_kind
from wavetank.semantics.vector.frame import DEFINITIONS
from wavetank.semantics.wave import Wave


def _run_as(mnemonic: str, wave: Wave, instruction: Instruction) -> None:
    behaviour = SEMANTICS[mnemonic].behaviour
    assert behaviour is not None
    behaviour(wave, replace(instruction, mnemonic=mnemonic))


def _counterpart(instruction: Instruction) -> str:
    return "v_" + instruction.mnemonic.partition("s_")[2]


@procedure(
    "s_{add,sub,mul,fmac,ceil,floor,trunc,rndne}_f{16,32}",
    "s_fma{ak,mk}_f32",
    "s_{min,max}{,_num,imum}_f{16,32}",
    "s_cvt_{f32_i32,f32_u32,i32_f32,u32_f32,f32_f16,f16_f32,pk_rtz_f16_f32}",
    "v_s_{exp,log,rcp,rsq,sqrt}_f{16,32}",
)
def calculate(wave: Wave, instruction: Instruction) -> None:
    _run_as(_counterpart(instruction), wave, instruction)


@procedure("s_cvt_hi_f32_f16")
def widen_upper_half(wave: Wave, instruction: Instruction) -> None:
    _run_as("v_cvt_f32_f16", wave, replace(instruction, sources=(replace(instruction.sources[0], high=True),)))


@procedure("s_cmp_{,n}{lt,eq,le,gt,ge,lg}_f{16,32}", "s_cmp_{o,u}_f{16,32}")
def compare(wave: Wave, instruction: Instruction) -> None:
    kind = suffix_kind(instruction)
    inputs = [read(wave, source, kind) for source in instruction.sources]
    if not wave.mode.keeps_input_denormals(kind):
        inputs = [each.flushed() for each in inputs]
    relation, _ = DEFINITIONS[_counterpart(instruction)]
    wave.set_scc(relation(*inputs))
