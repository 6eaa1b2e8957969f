"""A kernel, and the result of launching it."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from wavetank.asm.disassembly import listing_text
from wavetank.binary import CodeObject, KernelInfo
from wavetank.binary.dwarf_types import DwarfTypes
from wavetank.checks.findings import FindingLog, Findings
from wavetank.checks.kinds import DYNAMIC_KINDS, chosen_kinds
from wavetank.checks.suppressions import Suppressions
from wavetank.errors import InputError
from wavetank.runtime.plugins import Plugin
from wavetank.runtime.signature import DeclaredTypes, Parameter, typed_parameters

if TYPE_CHECKING:
    from wavetank.engine.translator import Image
    from wavetank.profile.profiler import Settings
    from wavetank.profile.report import Profile


@dataclass(frozen=True)
class Run:
    """What a launch did."""

    instructions: int  # wave instructions executed
    seconds: float  # host time
    findings: Findings = field(default_factory=Findings)
    profile: "Profile | None" = None

    @property
    def dispatches(self) -> "list[Run]":
        """One run for each dispatch of the launch."""
        return [self]


class LoadedCode:
    """A code object and, once something needs it, its one copy in device memory."""

    def __init__(self, code_object: CodeObject, source_types: DeclaredTypes | None = None) -> None:
        self.code_object = code_object
        self.declared_types = source_types or DwarfTypes(code_object.data).parameters
        self._image: Image | None = None
        self._lock = threading.Lock()

    @property
    def image(self) -> "Image":
        if self._image is None:
            from wavetank.engine.translator import Image

            with self._lock:
                self._image = self._image or Image(self.code_object)
        return self._image


class Kernel:
    def __init__(self, code: LoadedCode, info: KernelInfo) -> None:
        self._code, self._info = code, info

    @property
    def name(self) -> str:
        return self._info.name

    @cached_property
    def _parameters(self) -> list[Parameter] | None:
        return typed_parameters(self._info, self._code.declared_types)

    def launch(
        self,
        *arguments: object,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        cluster: int | Sequence[int] | None = None,
        lds: int = 0,
        threads: int | None = None,
        max_instructions: int | None = None,
        numerics: str = "fast",
        check: bool | str | Iterable[str] = False,
        suppressions: str | os.PathLike[str] | None = None,
        profile: "bool | str | os.PathLike[str] | Mapping[str, float] | Settings" = False,
        plugins: Sequence[Plugin] = (),
        buffers: Iterable[object] = (),
    ) -> Run:
        """Run `grid` workgroups of `block` work-items, on the arrays in place.

        `lds` is dynamic LDS in bytes, and `buffers` are arrays that the kernel reaches only through stored pointers.
        `cluster` counts the workgroups in a cluster; by default, those that the kernel was compiled for.
        With `numerics="exact"`, matrix and dot instructions round as the hardware does.
        `check` is True for all checks, or names some; `suppressions` is a file of rules for findings to leave out.
        `profile` is True, or a TOML file or a dict that overrides some of the timing model's parameters.
        """
        from wavetank.runtime.launch import launch

        log = launch_log(check, suppressions)
        result = launch(
            self._code.image,
            self._info,
            self._parameters,
            arguments,
            grid=grid,
            block=block,
            cluster=cluster,
            lds=lds,
            threads=threads,
            max_instructions=max_instructions,
            numerics=numerics,
            log=log,
            profile=profile,
            plugins=plugins,
            buffers=buffers,
        )
        return Run(result.instructions, result.seconds, log.findings() if log else Findings(), result.profile)

    def check(
        self,
        checks: bool | str | Iterable[str] = True,
        *,
        suppressions: str | os.PathLike[str] | None = None,
        strict: bool = False,
    ) -> Findings:
        """Missing waits, hazards and descriptor faults on any path, found without a launch.

        `checks` names the kinds to look for, and `suppressions` is a file of rules for findings to leave out.
        `strict` adds the hazards that only LLVM guards against, and those that need page faults to be retried.
        """
        from wavetank.checks.static.run import check_kernel, static_log

        log = static_log(checks, suppressions, limit=None)
        check_kernel(*origin(self), log, strict=strict)
        return log.findings()

    def disassemble(self) -> str:
        """The kernel and the functions that it calls, with labels, source lines and addresses."""
        return listing_text(*origin(self))

    @cached_property
    def unsupported(self) -> list[str]:
        """The mnemonics and unknown words that cannot run, here or in any function that it might call."""
        from wavetank.runtime.launch import unsupported

        return unsupported(*origin(self))

    def __repr__(self) -> str:
        return f"<wavetank.Kernel {self.name} for {self._code.code_object.target.name}>"


def launch_log(check: bool | str | Iterable[str], suppressions: str | os.PathLike[str] | None) -> FindingLog | None:
    """Where a launch's findings go, if it is to be checked."""
    kinds = chosen_kinds(check, DYNAMIC_KINDS)
    if suppressions is not None and not kinds:
        raise InputError("suppressions apply only to a checked launch; add --check, or in Python check=True")
    return FindingLog(kinds, None if suppressions is None else Suppressions(suppressions)) if kinds else None


def origin(kernel: Kernel) -> tuple[CodeObject, KernelInfo]:
    """For wavetank's own front ends: what the public interface keeps to itself."""
    return kernel._code.code_object, kernel._info


def parameters_of(kernel: Kernel) -> list[Parameter] | None:
    """None if the kernel has no metadata."""
    return kernel._parameters


def address(array: object) -> int:
    """The device address of an array's first element. It stays the same for as long as the array's memory lives."""
    from wavetank.runtime.kernargs import array_buffer

    return array_buffer(array, "the array").address
