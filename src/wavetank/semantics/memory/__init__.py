"""Loads, stores and atomics, in every address space. `addressing` finds the bytes, through `buffers` or `large_buffers`
for a descriptor; `updates` has what `atomics` compute; and each other file is a family of instructions.
"""

from wavetank.semantics.memory import asynchronous, atomics, formats, scalar, tensors, transfers, transposes  # noqa: F401
