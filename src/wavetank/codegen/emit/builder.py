"""Instructions with symbolic registers. They are written in generation 9's spelling, with no waits or nops."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from wavetank.isa import mnemonics
from wavetank.target import Feature, Target

_SUFFIXES = {"dword": "b32", "dwordx2": "b64", "dwordx4": "b128", "ubyte": "u8", "ushort": "u16"}
_SUFFIXES |= {"byte": "b8", "short": "b16"}
_SINCE_11 = {
    **{f"v_{name}_u32": f"v_{name}_nc_u32" for name in ("add", "sub", "subrev")},
    "v_addc_co_u32": "v_add_co_ci_u32",
}
_SINCE_12 = _SINCE_11 | {
    **{f"s_{name}": f"s_{name[:3]}_co_{name[4:]}" for name in ("add_u32", "sub_u32", "add_i32", "sub_i32")},
    **{f"v_{name}": f"v_{name[:3]}_num_{name[4:]}" for name in ("max_f32", "max_f64", "min_f64")},
    "s_addc_u32": "s_add_co_ci_u32",
    "v_mad_u64_u32": "v_mad_co_u64_u32",
    "v_med3_f32": "v_med3_num_f32",
}
_RENAMED = {9: None, 11: _SINCE_11, 12: _SINCE_12}  # by generation
_COMMENT_COLUMN = 72
DPP_ROW = 16  # lanes


@dataclass(frozen=True)
class Registers:
    """Consecutive registers, counted from a symbol."""

    file: str  # s, v or a
    symbol: str
    base: int  # the symbol's value; 0 for one that is placed last, on a boundary of 16
    offset: int = 0
    count: int = 1

    @property
    def number(self) -> int:
        return self.base + self.offset

    def part(self, start: int, count: int) -> "Registers":
        return replace(self, offset=self.offset + start, count=count)

    def __getitem__(self, position: int) -> "Registers":
        if position >= self.count:
            raise IndexError(position)
        return self.part(position, 1)

    def __iter__(self) -> Iterator["Registers"]:
        return (self.part(position, 1) for position in range(self.count))

    def __str__(self) -> str:
        first = f"{self.symbol}+{self.offset}" if self.offset else self.symbol
        last = f":{self.symbol}+{self.offset + self.count - 1}" if self.count > 1 else ""
        return f"{self.file}[{first}{last}]"


Source = Registers | int | str


@cache
def instruction_names(target: Target) -> frozenset[str]:
    return frozenset(mnemonics(target))


@cache
def _spelled(mnemonic: str, generation: int) -> str:
    if (newer := _RENAMED[generation]) is None:
        return mnemonic
    stem, _, suffix = mnemonic.replace("ds_read", "ds_load").replace("ds_write", "ds_store").rpartition("_")
    return newer.get(mnemonic, f"{stem}_{_SUFFIXES.get(suffix, suffix)}")


def memory_suffix(size: int, *, loading: bool) -> str:
    narrow = {1: "ubyte", 2: "ushort"} if loading else {1: "byte", 2: "short"}
    return (narrow | {4: "dword", 8: "dwordx2", 16: "dwordx4"})[size]


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Code:
    """A kernel's body. Registers are taken from two stacks, and given back at the end of a `scope`."""

    def __init__(self, target: Target, wave_size: int, threads: int) -> None:
        self.target, self.wave_size, self.threads = target, wave_size, threads
        self.vcc, self.exec = ("vcc", "exec") if wave_size == 64 else ("vcc_lo", "exec_lo")
        self.lines: list[str] = []
        self.macros: dict[str, list[str]] = {}
        self.symbols: dict[str, int] = {}
        self.constants: dict[int, Registers] = {}  # set once, when the kernel starts
        self.peak = {"s": 0, "v": 0}
        self._top = {"s": 0, "v": 0}
        self._labels: set[str] = set()
        self.argument_pointer, self.workgroup = self.scalars("Arguments", 2), self.scalars("Workgroup")
        self.thread = self.vectors("Thread")

    def scalars(self, name: str, count: int = 1) -> Registers:
        return self.registers("s", name, count, min(count & -count, 4))

    def vectors(self, name: str, count: int = 1, alignment: int = 2) -> Registers:
        return self.registers("v", name, count, alignment if count > 1 else 1)

    def registers(self, file: str, name: str, length: int = 1, alignment: int = 1) -> Registers:
        base = round_up(self._top[file], alignment)
        self._top[file] = base + length
        self.peak[file] = max(self.peak[file], base + length)
        spellings = (f"{file}gpr{name}{f'_{number}' if number > 1 else ''}" for number in count(1))
        symbol = next(each for each in spellings if self.symbols.setdefault(each, base) == base)
        return Registers(file, symbol, base, 0, length)

    @property
    def spare_vectors(self) -> int:
        """Those that earlier code has needed and given back, which cost nothing to take."""
        return self.peak["v"] - self._top["v"]

    @contextmanager
    def scope(self) -> Iterator[None]:
        top = dict(self._top)
        yield
        self._top = top

    def release(self, registers: Registers) -> None:
        """Any later use of the symbol fails to assemble."""
        self.lines.append(f".set {registers.symbol}, UNDEF")

    def constant(self, value: int) -> Source:
        """For an instruction with three sources, which on some targets cannot take a literal."""
        if self.target.has(Feature.VOP3_LITERALS) or 0 <= value <= 64:
            return value
        return self.constants.setdefault(value, Registers("s", "sgprConstants", 0, len(self.constants)))

    def has(self, mnemonic: str) -> bool:
        return mnemonic in instruction_names(self.target)

    def text(self, mnemonic: str, *operands: Source, flags: str = "") -> str:
        shown = (hex(each) if isinstance(each, int) and each > 0xFFFF else str(each) for each in operands)
        return f"    {_spelled(mnemonic, self.target.generation)} {', '.join(shown)} {flags}".rstrip()

    def op(self, mnemonic: str, *operands: Source, flags: str = "", note: str = "") -> None:
        text = self.text(mnemonic, *operands, flags=flags)
        self.lines.append(f"{text:<{_COMMENT_COLUMN}} ; {note}" if note else text)

    def copy(self, result: Registers, source: Registers | int) -> None:
        """Into vector registers, two at a time where that is possible."""
        spans = [result, source] if isinstance(source, Registers) else [result]
        in_pairs = all(each.file == "v" and each.number % 2 == each.count % 2 == 0 for each in spans)
        step = 2 if in_pairs and self.has("v_mov_b64") else 1
        by_files = {("a",): "v_accvgpr_write_b32", ("v", "a"): "v_accvgpr_read_b32"}
        mnemonic = by_files.get(tuple(each.file for each in spans), f"v_mov_b{32 * step}")
        for first in range(0, result.count, step):
            part = source.part(first, step) if isinstance(source, Registers) else source
            self.op(mnemonic, result.part(first, step), part)

    def comment(self, text: str) -> None:
        self.lines += ["", f"    ; {text}"]

    def label(self, name: str) -> str:
        """A new label, to be `define`d."""
        stem = ".L" + re.sub(r"\W", "_", name)
        label = next(each for n in count(1) if (each := stem + (f"_{n}" if n > 1 else "")) not in self._labels)
        self._labels.add(label)
        return label

    def define(self, label: str) -> str:
        self.lines.append(f"{label}:")
        return label

    def branch_if(self, left: Source, relation: str, right: Source, label: str) -> None:
        """`relation` is eq, lg, lt, le, gt or ge, and is unsigned."""
        self.op(f"s_cmp_{relation}_u32", left, right)
        self.op("s_cbranch_scc1", label)

    @contextmanager
    def unless(self, left: Source, relation: str, right: Source, name: str) -> Iterator[None]:
        after = self.label(name)
        self.branch_if(left, relation, right, after)
        yield
        self.define(after)

    def barrier(self, tokens: str) -> None:
        if self.has("s_barrier_signal"):
            self.op("s_barrier_signal", -1, note=tokens)
            self.op("s_barrier_wait", -1, note=tokens)
        else:
            self.op("s_barrier", note=tokens)

    def broadcast(self, lane: int) -> str:
        """The DPP control with which every lane of a row reads that one."""
        return f"{'row_share' if _RENAMED[self.target.generation] else 'row_newbcast'}:{lane}"

    def keep_lanes(self, relation: str, left: Source, right: Registers) -> None:
        """Turn off the lanes where a comparison, such as lt_i32, fails."""
        result = [] if self.target.has(Feature.CMPX_WRITES_ONLY_EXEC) else [self.vcc]
        self.op(f"v_cmpx_{relation}", *result, left, right)

    def all_lanes(self) -> None:
        self.op(f"s_mov_b{self.wave_size}", self.exec, -1)
