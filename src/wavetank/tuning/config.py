"""What is to be searched, from TensileLite's benchmark files or from command lines."""

import json
import re
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from wavetank.codegen.bench_flags import Unimplemented, command_in, names_program, profiled_line, read_command_line
from wavetank.codegen.contraction import contraction_of
from wavetank.codegen.gemm.grouped import MOST_GROUPS, GroupedGemm, in_group
from wavetank.codegen.gemm.problem import Gemm, Operands
from wavetank.codegen.generator import require_generator
from wavetank.codegen.solution.parameters import Values, validated
from wavetank.errors import Error, InputError, UnsupportedError
from wavetank.support.byte_range import errors_about, read_file
from wavetank.support.limits import check_size
from wavetank.target import Target, target_named
from wavetank.tuning.candidates import Case
from wavetank.tuning.local_search import MOST_EXPLORED
from wavetank.tuning.tensile_yaml.document import Node, parse
from wavetank.tuning.tensile_yaml.problem_types import ProblemType
from wavetank.tuning.tensile_yaml.sizes import MOST_PROBLEMS, Size, read_sizes
from wavetank.tuning.tensile_yaml.spaces import Space, read_space

MOST_CANDIDATES = 1_000_000  # over all problems
_LARGEST_FILE, _MOST_LINES = 256 << 20, 1_000_000  # a log has a line for every call
_LARGEST_CONTENT = 1 << 20  # of YAML, or of a log without its repeats
_FORKS = ("BenchmarkCommonParameters", "ForkParameters")
_SECTIONS = ("BenchmarkProblems", "Commands", "ForkParameters", "GlobalParameters")
_IGNORED_SECTIONS = ("TestParameters", "LibraryLogic", "LibraryClient", "UseCache", "Backend")
# A log's lines may start with a bracket, or with a word and a colon, too.
_STARTS_AS_YAML = re.compile(
    r"""(?:\s|#.*)*+(---(?!-)|%|\{|\[\s*["']|-\s|["']?(\w+["']? *: *[\n\[{&#]|"""
    rf"""({"|".join(_SECTIONS + _IGNORED_SECTIONS)})\b))"""
)
_IGNORED_IN_GROUPS = (
    *("InitialSolutionParameters", "BenchmarkForkParameters", "JoinParameters", "BenchmarkJoinParameters"),
    *("CustomKernels", "InternalSupportParams"),
)
_FINAL = ("ProblemSizes", "BiasTypeArgs", "ActivationArgs", "FactorDimArgs", "ICacheFlush")
_USUAL_SCALAR = 2  # TensileLite's alpha and beta


@dataclass
class Search:
    case: Case
    line: int
    starts: list[Values] = field(default_factory=list)  # what its command lines set; the first is "untuned"
    spaces: list[Space] = field(default_factory=list)
    explores: bool = False  # it has a search that steers itself, since it was asked for with no space

    @property
    def size(self) -> int:
        """At most."""
        return sum(each.size for each in self.spaces) + (len(self.starts) - 1 + MOST_EXPLORED if self.explores else 0)


@dataclass
class Config:
    target: str
    searches: list[Search]
    notes: list[str]
    skipped: list[str]  # what the generator cannot serve, and why

    @property
    def size(self) -> int:
        return sum(each.size for each in self.searches)


def _tunable(target: Target) -> str:
    require_generator(target)
    if target.is_named_product:
        raise InputError(f"selection tables are for a target, and not for one product: tune for {target.name}")
    return target.name


def read_config(path: Path, target: str | None) -> Config:
    with errors_about(str(path)):
        data = read_file(path, _LARGEST_FILE)
        return config_from(data.decode(json.detect_encoding(data), "replace"), target)


def config_from(text: str, target: str | None) -> Config:
    """YAML, or command lines."""
    # Text from a web page may have non-breaking spaces, and the fences of a Markdown block.
    lines = re.split("\r\n?|\n", text.replace("\xa0", " "), maxsplit=_MOST_LINES)
    if len(lines) > _MOST_LINES and lines[-1]:
        raise InputError(f"there are more than {_MOST_LINES:,} lines; sort -u takes the repeats out of a log")
    text = "\n".join("" if line.startswith("```") else line.rstrip() for line in lines)
    reader = _Reader(target)
    if _STARTS_AS_YAML.match(text):
        check_size("the YAML", len(text), _LARGEST_CONTENT)
        reader.read(parse(text, reader.notes))
    else:
        reader.add_commands(_distinct_commands(text, reader.notes), None)
    return reader.config()


def _distinct_commands(text: str, notes: list[str]) -> list[Node]:
    """Each where it first appears. In a log, the library's other messages and the application's lie between them."""
    found: dict[str, Node] = {}
    number, counted, is_log = 1, 0, names_program(text)
    others: list[int] = []
    for each in re.finditer(r"(?m)^[^\S\n]*([^#\s](?:.*\\\n)*.*)", text):
        command = command_in(each[1]) if is_log else each[1]  # a prefix may have the time, and so never repeat
        if command in found:
            continue
        number, counted = number + text.count("\n", counted, each.start()), each.start()
        if not command:
            others.append(number)
        else:
            found[command] = Node(re.sub(r"\s#.*", "", each[1]), "", number)
    if others:
        rest = f", as are {len(others) - 1:,} more" if others[1:] else ""
        notes.append(f"line {others[0]} is no command, and is passed over{rest}")
    check_size("without its repeated lines, the text", sum(map(len, found)), _LARGEST_CONTENT)
    return list(found.values())


class _Reader:
    def __init__(self, target: str | None) -> None:
        self._target = None if target is None else _tunable(target_named(target))
        self._is_target_given = target is not None
        self._searches: dict[str, Search] = {}
        self._ignored: set[str] = set()
        self._skipped: list[str] = []
        self.notes: list[str] = []

    def config(self) -> Config:
        if not (self._searches and self._target):
            reasons = "".join(f"\n  {each}" for each in dict.fromkeys(self._skipped))
            raise InputError(f"there is nothing to tune{':' + reasons if reasons else ''}")
        if self._ignored:
            self.notes.append(f"these have no effect, and are not searched: {', '.join(sorted(self._ignored))}")
        notes, skipped = (list(dict.fromkeys(each)) for each in (self.notes, self._skipped))
        config = Config(self._target, list(self._searches.values()), notes, skipped)
        if config.size > MOST_CANDIDATES:
            largest = max(config.searches, key=lambda each: each.size)
            raise InputError(
                f"there are {config.size:,} candidates, and the limit is {MOST_CANDIDATES:,}; of "
                f"{len(config.searches):,} problem{'s' if len(config.searches) > 1 else ''}, the one on line "
                f"{largest.line} has {largest.size:,}"
            )
        return config

    def read(self, root: Node) -> None:
        sections = {"Commands": root} if isinstance(root.value, list) else root.members()
        for name, section in sections.items():
            if name not in (*_SECTIONS, *_IGNORED_SECTIONS):
                raise section.unknown("section", (*_SECTIONS, *_IGNORED_SECTIONS))
        settings = sections["GlobalParameters"].members() if "GlobalParameters" in sections else {}
        logic = sections["LibraryLogic"].members() if "LibraryLogic" in sections else {}
        if not self._target and (named := settings.get("Architecture") or logic.get("ArchitectureName")):
            name = named.text()
            with errors_about(f"line {named.line}: {named.key}"):
                self._target, self._is_target_given = _tunable(target_named(name)), True
        if "Commands" in sections:
            forks = [sections["ForkParameters"]] if "ForkParameters" in sections else []
            self.add_commands(sections["Commands"].one_or_more(), read_space(forks, self.notes, self._ignored))
        elif "ForkParameters" in sections:
            raise sections["ForkParameters"].error("here it is for Commands, and there are none")
        for problem in sections["BenchmarkProblems"].entries() if "BenchmarkProblems" in sections else ():
            self._add_benchmark(problem, settings)

    def add_commands(self, lines: list[Node], space: Space | None) -> None:
        distinct: dict[str, Node] = {}
        for line in lines:
            entry = line.plain()
            text = profiled_line(entry) if isinstance(entry, dict) and "function" in entry else line.text()
            distinct.setdefault(text, line)  # a log has each many times
        for text, line in distinct.items():
            try:
                with errors_about(f"line {line.line}"):
                    requests = read_command_line(text, self._target if self._is_target_given else None)
                    own = validated(requests[0].with_defaults(requests[0].params))[0]
            except Unimplemented as error:
                self._skipped.append(str(error))
                continue
            if not requests[0].target:
                raise line.error("name the GPU to tune for, as in --target gfx942")
            if self._target not in (None, target := _tunable(requests[0].target)):
                raise line.error(f"it is for {target}, and an earlier line is for {self._target}; give --target")
            self._target = target
            for each in requests:
                self.notes += each.notes
                self._add(Case(each.problem, target, each.operands), line, space, own)

    def _add_benchmark(self, node: Node, settings: dict[str, Node]) -> None:
        if len(parts := node.entries("a list: a problem type, and then groups of sizes")) < 2:
            raise node.unwanted("a list: a problem type, and then groups of sizes")
        if not self._target:
            raise InputError("name the GPU to tune for, as in --target gfx942")
        kind = ProblemType(parts[0], target_named(self._target), self.notes)
        alpha, beta = (_scalar(settings.get(f"DataInitType{name}")) for name in ("Alpha", "Beta"))
        for group in parts[1:]:
            space, final = self._read_group(group)
            sizes = read_sizes(final["ProblemSizes"], is_batched=kind.is_batched)
            try:
                gemms = kind.gemms(final)
            except UnsupportedError as error:
                self._skipped.append(str(error))
                continue
            operands = Operands(alpha=alpha, beta=beta if kind.uses_beta else 0)
            if kind.is_grouped:
                listed = [size for _, size in islice(sizes, MOST_GROUPS + 1)]
                problems = ((final["ProblemSizes"], *_grouped(gemm, listed)) for gemm in gemms)
            else:
                problems = ((entry, *_sized(gemm, size)) for entry, size in sizes for gemm in gemms)
            for entry, problem, strides in problems:
                self._add(Case(problem, self._target, replace(operands, strides=strides)), entry, space, {})

    def _read_group(self, group: Node) -> tuple[Space | None, dict[str, Node]]:
        members = group.members()
        for name, member in members.items():
            if name not in (known := (*_FORKS, "BenchmarkFinalParameters", *_IGNORED_IN_GROUPS)):
                raise member.unknown("key of a group of sizes", known)
            if name in _IGNORED_IN_GROUPS and member.value:
                self.notes.append(member.about("ignored"))
        listed = members.get("BenchmarkFinalParameters")
        final = {each.key: each for each in listed.pairs()} if listed else {}
        for name, member in final.items():
            if name not in _FINAL:
                raise member.unknown("final parameter", _FINAL)
        if "ProblemSizes" not in final:
            raise group.error("a group needs BenchmarkFinalParameters, with ProblemSizes")
        return read_space([members[name] for name in _FORKS if name in members], self.notes, self._ignored), final

    def _add(self, case: Case, source: Node, space: Space | None, start: Values) -> None:
        """A problem that is listed twice gets one search, of both its spaces."""
        try:
            case = case.checked()
        except Error as error:
            self._skipped.append(source.about(str(error)))
            return
        search = self._searches.setdefault(repr(case), Search(case, source.line))
        if start not in search.starts:
            search.starts.append(start)
        if space is None:
            search.explores = True
        elif space not in search.spaces:
            search.spaces.append(space)
        if len(self._searches) > MOST_PROBLEMS:
            raise source.error(f"there are more than {MOST_PROBLEMS:,} problems, which is the limit")


def _sized(gemm: Gemm, size: Size) -> tuple[Any, dict[str, tuple[int, int]]]:
    """The problem, and its tensors' strides."""
    problem = replace(gemm, m=size.m, n=size.n, k=size.k, batches=size.batches)
    given, tensors = {"a": size.lda, "b": size.ldb, "c": size.ldc, "out": size.ldd}, contraction_of(problem).tensors
    return problem, {name: tensors[name].padded(leading) for name, leading in given.items()}


def _grouped(gemm: Gemm, sizes: list[Size]) -> tuple[Any, dict[str, tuple[int, int]]]:
    groups = [_sized(gemm, size) for size in sizes]
    strides = {in_group(name, number): each for number, (_, own) in enumerate(groups) for name, each in own.items()}
    return GroupedGemm(tuple(problem for problem, _ in groups)), strides


def _scalar(node: Node | None) -> int:
    """0, 1 and 2 stand for themselves, and the rest for random values or the like."""
    return node.value if node and node.value in (0, 1) and isinstance(node.value, int) else _USUAL_SCALAR
