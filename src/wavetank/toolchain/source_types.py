"""Kernels' parameter types, from their source.

They take a run of the compiler's front end of their own, because -g changes the machine code that clang makes.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from wavetank.binary.parameter_types import ParameterType
from wavetank.support import limits
from wavetank.support.byte_range import errors_about, read_file
from wavetank.toolchain.compiler import check_request, front_end_ir
from wavetank.toolchain.ir_types import ir_parameter_types

_Types = dict[str, list[ParameterType]]
# Signs that symbols and metadata will not say everything. They decide only when the run starts.
_HIDES_TYPES = re.compile(rb'extern\s*"C"|amdgpu_kernel|\b(struct|enum|typedef)\b')


@contextmanager
def source_types(
    path: str | os.PathLike[str], target: str, flags: Sequence[str], compiler: str | None
) -> Iterator[Callable[[], _Types]]:
    """Gives a function that returns them by symbol. Where they are likely to be wanted, they are read meanwhile."""
    check_request(path, target, flags)
    source = Path(path)
    if source.suffix.lower() not in (".hip", ".cl", ".c", ".ll"):
        yield dict
        return
    with errors_about(os.fspath(path)):
        text = read_file(source, limits.SOURCE_BYTES)
    is_ir = source.suffix.lower() == ".ll"

    def read() -> _Types:
        ir = text if is_ir else front_end_ir(source, target, flags, compiler)
        return ir_parameter_types(ir.decode("utf-8-sig", "replace"))

    with ThreadPoolExecutor(1, "wavetank") as pool:
        yield pool.submit(read).result if _HIDES_TYPES.search(text) and not is_ir else read
