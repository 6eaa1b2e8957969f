"""What differs between the releases and builds of torch. Importing this refuses a release that is too old."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

import torch

from wavetank.errors import Error, UnsupportedError

Function = TypeVar("Function", bound=Callable[..., object])

OLDEST, NEWEST = (2, 10), (2, 16)
RELEASE = tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))
_TESTED = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)

if RELEASE < OLDEST:  # not an ImportError, which programs take to mean that they should do without torch
    raise UnsupportedError(f"torch {torch.__version__} is too old for wavetank's GPU, which works with {_TESTED}")

# DLPack's name for the memory that this build calls "cuda". A ROCm build refuses CUDA's, and the others take no other.
DLPACK_DEVICE = 10 if torch.version.hip else 2
TEMPLATE_HEURISTICS = f"torch._inductor.{'heuristics.template' if RELEASE >= (2, 14) else 'template_heuristics'}"
# The modules that register ROCm's heuristics or CUDA's as they run, in groups. Not every release has them all.
REGISTERING_MODULES = [
    [f"{TEMPLATE_HEURISTICS}.{name}" for name in ("bmm", "contiguous_mm", "decompose_k", "triton")],
    ["torch._inductor.heuristics.triton_codegen.pointwise"],
    ["torch._inductor.heuristics.triton_codegen.reduction"],
]
_HOOKS = """isBuilt isAvailable hasPrimaryContext init deviceCount setCurrentDevice getCurrentDevice exchangeDevice
maybeExchangeDevice isPinnedPtr getPinnedMemoryAllocator"""


def virtual_hooks() -> list[str]:
    """The methods of at::AcceleratorHooksInterface, in order. Some builds, such as conda's, ship no header."""
    if RELEASE <= NEWEST:
        return _HOOKS.split()
    header = Path(torch.__file__).with_name("include") / "ATen/detail/AcceleratorHooksInterface.h"
    return re.findall(r"^\s*virtual [^(~]*?(\w+)\(", header.read_text(), re.MULTILINE)


@contextmanager
def adapting_torch() -> Iterator[None]:
    """We rest on torch's private names. Where one is missing, the error must not pass for the program's own."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise UnsupportedError(
            f"wavetank cannot show its GPU to torch {torch.__version__}: {type(error).__name__}: {error}. "
            f"It works with {_TESTED}, on Linux"
        ) from error


def naming_an_untested_release(function: Function) -> Function:
    """With a newer release, any failure in the function may be ours."""
    note = f"wavetank has been tested with torch {_TESTED}, and this is {torch.__version__}"

    def noting(*arguments: object, **keywords: object) -> object:
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
            raise

    return function if RELEASE <= NEWEST else cast(Function, noting)
