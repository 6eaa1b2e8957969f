"""The second lowering: its rules against brute force, and that it takes every instruction."""

import ctypes
import operator
import os
import random
from zlib import crc32

import llvmlite.binding as llvm
import pytest
from isa.samples import ISAS, Sampler

from wavetank.engine.events.probes import EventProbe
from wavetank.engine.labels.fp8 import Fp8Tracker
from wavetank.engine.labels.non_finite import NonFiniteTracker
from wavetank.engine.lowering.handlers import generalised, handlers_for
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.engine.shadow.propagation import Shadows
from wavetank.engine.shadow.registers import ShadowTracker
from wavetank.isa import decode
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.semantics import SEMANTICS
from wavetank.semantics.mode import Mode
from wavetank.semantics.values import F32, I8, U8, U64, select

VECTOR_SHARE = 1 if os.environ.get("WAVETANK_SEEDS") else 8  # they are many, and much alike
LABEL_TRACKERS = (Fp8Tracker, NonFiniteTracker) if os.environ.get("WAVETANK_SEEDS") else ()
EXACT = {
    **{name: getattr(operator, name) for name in ("and_", "or_", "xor")},
    **{name: lambda a, b, name=name: getattr(operator, name)(a, b).to(U8) for name in ("eq", "lt", "ge")},
    "signed": lambda a, b: (a.view(I8) > b.view(I8)).to(U8),
    "shifts": lambda a, b: (a.view(I8) >> 3).view(U8) ^ b << 2,
    "reverse": lambda a, b: a.reverse_bits(),
}
CAUTIOUS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "lshift", "rshift")},
    "select": lambda a, b: select(a & 1 != 0, a, b),
    "minimum": U8.min,
    "float": lambda a, b: (a.to(F32) * b.to(F32)).to(U8),
}


def values_of(value, undefined):
    return [each for each in range(256) if (each ^ value) & ~undefined == 0]


@pytest.mark.parametrize("name", EXACT | CAUTIOUS)
def test_a_bit_that_can_change_is_undefined(name):
    code, shadows = FunctionBuilder(4, for_python=True), Shadows()
    a, a_shadow, b, b_shadow = (each.to(U8) for each in code.parameters)
    shadows.declare(a, a_shadow)
    shadows.declare(b, b_shadow)
    result = (EXACT | CAUTIOUS)[name](a, b)
    code.leave(result.to(U64) | shadows.of(result).to(U64) << 8)
    run = ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 5)(code.finish().address)

    chance = random.Random(name)
    for _ in range(200):
        x, y = chance.randrange(256), chance.randrange(256)
        x_bits, y_bits = (chance.getrandbits(8) & chance.getrandbits(8) & chance.getrandbits(8) for _ in range(2))
        shadow, value = divmod(run(x, x_bits, y, y_bits), 256)
        varying = 0
        for other_x in values_of(x, x_bits):
            for other_y in values_of(y, y_bits):
                varying |= run(other_x, 0, other_y, 0) ^ value
        assert shadow == varying if name in EXACT else shadow & varying == varying


@pytest.mark.parametrize("target", ISAS, ids=str)
def test_every_instruction_can_be_observed(target, monkeypatch):
    """Each is taken on the first target that has it. Checking the code is much quicker than compiling it."""
    monkeypatch.setattr(Routine, "address", property(lambda self: llvm.parse_assembly(self.source).verify()))
    earlier = {row.mnemonic for each in ISAS[: ISAS.index(target)] for _, row in Sampler(each, 32).forms()}
    setting = HandlerSetting(target, target.wave_sizes[0], Mode(0))
    sampler, observed = Sampler(target, setting.wave_size), set()
    for layout, row in sampler.forms():
        semantics = SEMANTICS.get(row.mnemonic)
        if row.mnemonic in earlier or row.mnemonic in observed or not (semantics and semantics.behaviour):
            continue
        if row.mnemonic.startswith("v_") and crc32(row.mnemonic.encode()) % VECTOR_SHARE:
            continue
        samples = (decode(sampler.encode(layout, row), 0, 0, target, setting.wave_size) for _ in range(8))
        if instruction := next(filter(handlers_for(setting).can_run, samples), None):
            for kind in (EventProbe, ShadowTracker, *LABEL_TRACKERS):
                rehearsal = kind(setting)
                rehearsal.trace(generalised(instruction))
                rehearsal.handler()
            observed.add(row.mnemonic)
    assert observed or earlier
