"""The optimiser: it reads a text, runs passes on it, and prints the result."""

import os
import re
from collections.abc import Callable, Sequence
from copy import copy
from pathlib import Path

from wavetank.asm.passes import LEVELS, PASSES, find_pass, run_passes
from wavetank.asm.text import stir
from wavetank.asm.text.conditionals import outside_switch
from wavetank.asm.text.llvm_listing import AsmSetting
from wavetank.asm.text.program import read_program
from wavetank.asm.text.round_trip import confirm_meaning
from wavetank.errors import InputError
from wavetank.support.byte_range import errors_about, open_range
from wavetank.support.collector import collector_paused
from wavetank.target import target_named
from wavetank.toolchain.includes import included_texts

MOST_BYTES = 64 << 20
MOST_WAVES = 32
_LEVEL = re.compile(r"-?O([012])")
_EXPANDS = re.compile(r"\.(macro|include|rept?|irpc?)\b", re.IGNORECASE)
_WAVE_SIZE = re.compile(r"^[ \t]*\.amdhsa_wavefront_size32[ \t]+([01])\b", re.MULTILINE | re.IGNORECASE)
_WORKGROUP_SIZE = re.compile(r"^[ \t-]*\.max_flat_workgroup_size:[ \t]*(\d{1,9})\b", re.MULTILINE)


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8, as a comment may have, are carried through."""
    with errors_about(str(path)), open_range(path, MOST_BYTES) as region:
        return decoded(region.read(0, region.size, "the text"))


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


class Job:
    """A text that has been read, and the passes that are to run on it."""

    def __init__(
        self,
        assembly: str | os.PathLike[str],
        target: str,
        passes: Sequence[str],
        waves: int | None = None,
        wave_size: int | None = None,
        allow_unknown: bool = False,
        emit: str | None = None,
        name: str = "<assembly>",
        flags: Sequence[str] = (),
    ) -> None:
        if isinstance(passes, str) or not isinstance(passes, Sequence) or not all(isinstance(p, str) for p in passes):
            raise InputError(f"passes must be a list of names, such as ['insert-waits'] or ['O2'], not {passes!r}")
        expanded = (LEVELS[int(level[1])] if (level := _LEVEL.fullmatch(each)) else (each,) for each in passes)
        self.requests = [find_pass(each) for names in expanded for each in names]
        if waves is not None and (not hasattr(waves, "__index__") or not 1 <= waves <= MOST_WAVES):
            raise InputError(f"a workgroup has from 1 to {MOST_WAVES} waves, not {waves!r}")
        if emit not in (None, "asm", "stir"):
            raise InputError(f"emit is 'asm' or 'stir', not {emit!r}")

        path = Path(assembly) if isinstance(assembly, os.PathLike) else None
        text = _clean(read_text(path) if path else assembly, str(path or name))
        name, folder = (str(path), path.absolute().parent) if path else (name, None)
        wave_size = _wave_size(text, target, wave_size)
        setting = AsmSetting(target, wave_size, name, folder, allow_unknown, options=tuple(flags))
        sizes = [int(size) for size in _WORKGROUP_SIZE.findall(text)]
        waves = waves or (-(-max(sizes) // setting.wave_size) if sizes else None)
        self._source = text
        self._spellings: stir.Spellings | None = None
        with collector_paused():
            if stir.is_stir(text) or (path and path.suffix.lower() == ".stir"):
                self.program, self._spellings = stir.read_stir(text, setting, waves)
                self._emit = emit or "stir"
            else:
                self.program = read_program(text, setting, waves)
                self._emit = emit or "asm"

    def run(self, after_each: Callable[[str], None] = lambda _: None) -> None:
        with collector_paused():
            if self.requests:
                self._specialise()
            run_passes(self.program, self.requests, after_each)
            is_code = self._emit == "asm" and all(each.name != "dump-tokens" for each, _ in self.requests)
            if self.program.is_changed and is_code and _EXPANDS.search(self._source):
                confirm_meaning(self.program, self.program.text())

    def _specialise(self) -> None:
        """Passes see one outcome of each conditional, so the result must have no other."""
        program, setting = self.program, self.program.setting
        included = included_texts(self._source.encode(errors="replace"), setting.flags)
        if name := outside_switch(self._source, [decoded(each) for each in included]):
            problem = f"an included file tests whether {name} is defined, and the result would hold for one case only"
            raise InputError(f"{setting.name}: {problem}; define it before the .include, or write that file out")
        program.is_specialised = True
        if lines := program.conditionals.lines:
            message = "conditionals are resolved, from this one on: the result has only the branches that were taken"
            program.remarks.append(f"{setting.name}:{min(lines)}: {message}")

    def text(self) -> str:
        return stir.stir_text(self.program, self._spellings) if self._emit == "stir" else self.program.text()

    def runnable_text(self) -> str:
        """As assembly, with the VGPR banks set even if no pass has been asked to do that."""
        program = copy(self.program)
        if program.is_wide:
            PASSES["insert-vgpr-msb"].run(program)
        return program.text()


def _clean(text: object, name: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"the assembly must be a string or a path, not {type(text).__name__}")
    if len(text) > MOST_BYTES:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {MOST_BYTES >> 20} MiB")
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text; it may be a binary, or saved as UTF-16")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _wave_size(text: str, target: str, given: int | None) -> int:
    known = target_named(target)
    declared = {32 if flag == "1" else 64 for flag in _WAVE_SIZE.findall(text)}
    if len(declared | ({given} if given else set())) > 1:
        raise InputError("one text has one wave size, but its descriptors or the wave size given name two")
    size = given if given is not None else declared.pop() if declared else known.wave_sizes[0]
    if size not in known.wave_sizes:
        raise InputError(f"{known.name} has no wave size {size!r}; it has {' and '.join(map(str, known.wave_sizes))}")
    return size
