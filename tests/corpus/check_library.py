"""Every instruction of a real library decodes, can run, and prints as llvm-objdump prints it.

`make test-corpus` runs this file, whose name keeps it out of the quick suite.
"""

import re
import subprocess
from collections import defaultdict

import pytest
from isa.samples import ISAS

import wavetank as wt
from tools.corpus import corpus_library
from tools.llvm_disassembler import llvm_features
from wavetank.asm.disassembly import PADDING
from wavetank.binary import find_code_objects
from wavetank.engine.abi import initial_mode
from wavetank.engine.lowering.handlers import handlers_for
from wavetank.engine.lowering.tracer import HandlerSetting
from wavetank.isa import Encoding, decode, format_instruction
from wavetank.semantics.mode import Mode

SIZES = (4, 8, 12, 16)


class Encodings:
    """The distinct instructions of one wave size. No encoding is the start of another, so each is decoded once."""

    def __init__(self, target, wave_size):
        self.target, self.wave_size = target, wave_size
        self.instructions = {}
        self.handlers = set()  # one for each mode that a kernel starts in
        self.count = 0

    def add(self, code):
        offset, known = 0, self.instructions
        while offset < len(code):
            for size in SIZES:
                if code[offset : offset + size] in known:
                    break
            else:
                instruction = decode(code, offset, 0, self.target, self.wave_size)
                assert instruction.encoding is not Encoding.UNKNOWN, f"unknown word in {code[offset:][:16].hex()}"
                known[instruction.code], size = instruction, len(instruction.code)
            offset += size
            self.count += 1

    def unsupported(self):
        return {
            format_instruction(each, self.target, self.wave_size)
            for handlers in self.handlers
            for each in self.instructions.values()
            if each.mnemonic not in PADDING and not handlers.can_run(each)
        }

    def texts(self, folder):
        """Pairs of our text and llvm-objdump's, where that has any."""
        binary, linkable = folder / "code.bin", folder / "code.o"
        binary.write_bytes(b"".join(self.instructions))
        assembler = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={self.target.name}", "-filetype=obj"]
        subprocess.run([*assembler, "-o", linkable], input=f'.text\n.incbin "{binary}"', text=True, check=True)
        command = ["llvm-objdump-22", "-dz", f"--mattr={llvm_features(self.target, self.wave_size)}", linkable]
        listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        theirs = {int(address, 16): text for text, address in re.findall(r"^\t(.*?) *// (\w+):", listing, re.MULTILINE)}
        address = 0
        for code, instruction in self.instructions.items():
            text = re.sub(r" /\*v\S*\*/| *;.*", "", theirs.get(address, ".long"))  # notes on VGPR banks
            if not text.startswith(".long"):
                yield format_instruction(instruction, self.target, self.wave_size), text
            address += len(code)


@pytest.mark.parametrize("target", ISAS, ids=str)
def test_library(target, tmp_path):
    code_objects = find_code_objects(corpus_library(), target.name)
    by_wave_size = {size: Encodings(target, size) for size in target.wave_sizes}
    for code in code_objects:
        sizes = defaultdict(set)
        for kernel in code.kernels.values():
            size, mode = kernel.descriptor.wave_size, Mode(initial_mode(kernel.descriptor, ecc_off=code.ecc_off))
            by_wave_size[size].handlers.add(handlers_for(HandlerSetting(target, size, mode)))
            sizes[kernel.entry].add(size)
        of_callers = set().union(*sizes.values()) or target.wave_sizes[:1]
        for function in code.functions:
            for size in sizes.get(function.address, of_callers):
                by_wave_size[size].add(code.read(function.address, function.size))

    used = [each for each in by_wave_size.values() if each.count]
    pairs = [pair for each in used for pair in each.texts(tmp_path)]
    distinct = sum(len(each.instructions) for each in used)
    kernels, total = sum(len(code.kernels) for code in code_objects), sum(each.count for each in used)
    print(f"\n{target.name}: {len(code_objects)} code objects, {kernels:,} kernels, {total:,} instructions,", end=" ")
    print(f"{distinct:,} distinct, {len(pairs):,} known to llvm-objdump")
    assert len(pairs) > 0.99 * distinct > 0
    assert [(ours, theirs) for ours, theirs in pairs if ours != theirs][:10] == []
    assert sorted(text for each in used for text in each.unsupported())[:10] == []
    for code in code_objects:
        largest = max(code.kernels.values(), key=lambda kernel: kernel.code_size, default=None)
        assert largest is None or wt.load(code.data)[largest.name].unsupported == []
