"""Kernels for every target, inspected and launched after their descriptors are damaged."""

from binary.samples import load, scale, tiny
from fuzz import kernels
from fuzz.mutating import mutated_bytes
from isa.samples import CONFIGURATIONS

import wavetank as wt

# The sizes, the entry point, the three resource words, and the properties and preloading.
FIELDS = [(0, 4), (4, 8), (8, 12), (16, 24), *[(44, 48), (48, 52), (52, 56), (56, 58), (58, 60)] * 2, (0, 64)]

prepare = kernels.compile_observers


def case(chance):
    target, wave_size = chance.choice(CONFIGURATIONS)
    flags = ["-mwavefrontsize64"] * (wave_size != target.wave_sizes[0])
    data = scale(target.name, *flags) if chance.random() < 0.8 else tiny(target.name)
    ((name, details),) = load(data).kernels.items()
    damaged = bytearray(data)
    for field in chance.sample(FIELDS, chance.choice([1, 1, 2, 4])):
        start, end = (details.descriptor_address + each for each in field)  # in the first segment, a file offset
        damaged[start:end] = mutated_bytes(chance, data[start:end]).ljust(end - start, b"\0")
    kernel = wt.load(damaged)[name]
    kernels.inspect(kernel)
    kernels.launch(chance, kernel)
