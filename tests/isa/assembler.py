"""Encodings from LLVM's assembler."""

import re
import shutil
import subprocess

import pytest

from tools.llvm_disassembler import llvm_features


def assemble(lines, target, wave_size):
    """The bytes of each line."""
    if not shutil.which("llvm-mc-22"):
        pytest.skip("needs llvm-mc-22")
    options = [f"-mcpu={target.name}", f"-mattr={llvm_features(target, wave_size)}", "-show-encoding"]
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", *options]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    encodings = re.findall(r"encoding: \[(.*)\]", result.stdout)
    return [bytes(int(byte, 16) for byte in encoding.split(",")) for encoding in encodings]
