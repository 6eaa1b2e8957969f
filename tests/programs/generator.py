"""Seeded random C programs with no undefined behaviour, and their inputs.

Each work-item folds the values that it computes into its own row of trace slots. A slot belongs to one place in the
source, so the first slot that differs points at the statement that went wrong.
"""

import itertools
import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from programs.expressions import FLOATS, INTEGERS, SCALARS, VECTORS, Expressions, Variable, shape, width

GROUPS = 4
GROUP_SIZE = 80  # leaves a partial wave at either wave size
ITEMS = GROUPS * GROUP_SIZE

_INPUT = np.dtype(
    [(f"{kind}s", f"{kind[0]}{width(kind) // 8}", 4) for kind in ("u64", "f64", "u32", "f32", "u16", "f16")]
    + [("u8s", "u1", 8)]
)


@dataclass(frozen=True)
class Program:
    source: str
    slots: int
    by_item: np.ndarray
    by_group: np.ndarray


def generate(seed):
    writer = _Writer(random.Random(seed))
    body = writer.program()
    sizes = {"GROUPS": GROUPS, "GROUP_SIZE": GROUP_SIZE, "SLOTS": writer.slots}
    defines = "".join(f"#define {name} {value}\n" for name, value in sizes.items())
    source = defines + Path(__file__).with_name("prelude.h").read_text() + body
    numbers = np.random.default_rng(seed)
    return Program(source, writer.slots, _inputs(numbers, ITEMS), _inputs(numbers, GROUPS))


def _inputs(numbers, count):
    inputs = np.zeros(count, _INPUT)
    for name in _INPUT.names:
        column = inputs[name]
        draw = _floats if column.dtype.kind == "f" else _integers
        column[...] = draw(numbers, column.dtype, column.shape)
    return inputs.view(np.uint8)


def _integers(numbers, dtype, size):
    top = np.iinfo(dtype).max
    anything = numbers.integers(0, top, size, dtype, endpoint=True)
    small = anything >> numbers.integers(0, 8 * dtype.itemsize, size, dtype)
    edges = numbers.choice(np.array([0, 1, top, top // 2, top // 2 + 1], dtype), size)
    return np.choose(numbers.choice(4, size, p=[0.45, 0.3, 0.15, 0.1]), [anything, small, ~small, edges])


def _floats(numbers, dtype, size):
    info = np.finfo(dtype)
    moderate = np.ldexp(numbers.standard_normal(size), numbers.integers(-4, 8, size)).astype(dtype)
    halves = (numbers.integers(-20, 20, size) / 2).astype(dtype)
    anything = _integers(numbers, np.dtype(f"u{dtype.itemsize}"), size).view(dtype)
    anything = np.where(np.isnan(anything), info.smallest_subnormal, anything)
    edges = numbers.choice(np.array([0.0, -0.0, np.inf, -np.inf, np.nan, info.max, info.tiny], dtype), size)
    return np.choose(numbers.choice(4, size, p=[0.7, 0.12, 0.12, 0.06]), [moderate, halves, anything, edges])


@dataclass(frozen=True)
class _Function:
    name: str
    result: str
    parameters: tuple
    takes_record: bool = False
    twins: int = 0  # if not zero, `name` is a table of that many functions
    recursive: bool = False


@dataclass(frozen=True)
class _Scope:
    variables: tuple
    depth: int  # how much deeper statements may nest
    uniform: bool  # whether the whole workgroup gets here together
    may_leave_loop: bool = False
    result: str = ""

    def adding(self, *variables):
        return replace(self, variables=self.variables + variables)


def _indented(lines):
    return ["  " + line for line in lines]


class _Writer:
    def __init__(self, generator):
        self.random = generator
        self.slots = 0
        self.counter = itertools.count()
        self.functions = []
        self.members = [Variable(f"m{n}", generator.choice(SCALARS), generator.choice((0, 0, 3))) for n in range(5)]

    def program(self):
        members = " ".join(self._declarator(member) + ";" for member in self.members)
        packing = self.random.choice(("", "__attribute__((packed)) "))
        lines = [f"struct {packing}Record {{ {members} u32 few : 5; i32 more : 13; }};"]
        shared = self._globals(lines)
        for _ in range(self.random.randint(0, 3)):
            lines += self._function(shared)
        return "\n".join([*lines, *self._work(shared), ""])

    def _name(self, prefix):
        return f"{prefix}{next(self.counter)}"

    def _expressions(self, scope, uniform=False):
        expressions = Expressions(self.random, list(scope.variables))
        return expressions.uniform() if uniform else expressions

    def _declarator(self, variable):
        return f"{variable.kind} {variable.name}" + (f"[{variable.length}]" if variable.length else "")

    def _globals(self, lines):
        constants, variables = Expressions(self.random), []
        for kind in self.random.sample(SCALARS, 2):
            table = Variable(self._name("table"), kind, self.random.randint(3, 20), uniform=True, writable=False)
            entries = ", ".join(constants.constant(kind) for _ in range(table.length))
            lines.append(f"static const {self._declarator(table)} = {{{entries}}};")
            variables.append(table)
        kind = self.random.choice(SCALARS)
        lines.append(f"{kind} state[{ITEMS}][2] = {{[0 ... {ITEMS - 1}] = {{{constants.constant(kind)}}}}};")
        return (*variables, Variable("state[item]", kind, 2), Variable("item", "u32", writable=False))

    def _record_members(self, prefix):
        members = [replace(member, name=prefix + member.name) for member in self.members]
        return [*members, Variable(f"(u32){prefix}few", "u32", writable=False), Variable(prefix + "more", "i32")]

    def _function(self, shared):
        choose = self.random.choice
        style = choose(({}, {"takes_record": True}, {"twins": 3}, {"recursive": True}))
        parameters = tuple(choose(SCALARS * 2 + VECTORS) for _ in range(self.random.randint(1, 4)))
        function = _Function(self._name("function"), choose(SCALARS), parameters, **style)
        names = [f"{function.name}_{n}" for n in range(function.twins)] or [function.name]
        lines = [line for name in names for line in self._definition(name, function, shared)]
        if function.twins:
            lines.append(f"__typeof__({names[0]}) *{function.name}[] = {{{', '.join(names)}}};")
        self.functions.append(function)
        return lines

    def _definition(self, name, function, shared):
        parameters = [Variable(self._name("p"), kind) for kind in function.parameters]
        declared = ["u64 *trace", "u32 item", *map(self._declarator, parameters)]
        scope = _Scope((*shared, *parameters), depth=1, uniform=False, result=function.result)
        if function.takes_record:
            declared += ["struct Record copy", "struct Record *original"]
            scope = scope.adding(*self._record_members("copy."), *self._record_members("original->"))
        body = self._block(scope, 2 if function.twins else 4)
        if function.recursive:
            declared.append("u32 levels")
            inner = Variable(self._name("inner"), function.result)
            call = f"{name}({', '.join(self._arguments(function, scope))}, levels - 1)"
            body.append(f"{self._declarator(inner)} = levels ? {call} : 1;")
            scope = scope.adding(inner)
            body += self._trace(inner.name, inner.kind)
        body.append(f"return {self._expressions(scope).of(function.result, 2)};")
        head = f"static __attribute__((noinline)) {function.result} {name}({', '.join(declared)}) {{"
        return [head, *_indented(body), "}"]

    def _work(self, shared):
        lines, variables = [], []
        for source, uniform in (("mine", False), ("ours", True)):
            for kind in (*INTEGERS, *FLOATS, *FLOATS):
                variables.append(Variable(self._name("x" if source == "mine" else "uniform"), kind, uniform=uniform))
                member = f"{kind.replace('i', 'u')}s[{self.random.randrange(4)}]"
                lines.append(f"{self._declarator(variables[-1])} = {source}->{member};")
        scope = _Scope((*shared, *variables), depth=2, uniform=True)
        expressions = self._expressions(scope)
        members = ", ".join(self._initializer(member, expressions, 0) for member in self.members)
        lines.append(f"struct Record record = {{{members}, item, item * 77}};")
        scope = scope.adding(*self._record_members("record."))
        calls = [line for function in self.functions for line in self._call(scope, function)]
        lines += calls + self._block(scope, 22)
        parameters = "GLOBAL u64 *trace, GLOBAL const struct Input *mine, CONSTANT const struct Input *ours, u32 item"
        return [f"HELPER void work({parameters}) {{", *_indented(lines), "}"]

    def _initializer(self, variable, expressions, depth):
        if not variable.length:
            return expressions.of(variable.kind, depth)
        return "{" + ", ".join(expressions.of(variable.kind, 0) for _ in range(min(variable.length, 6))) + "}"

    def _trace(self, text, kind):
        if kind in VECTORS:
            element, count = shape(kind)
            chosen = self.random.sample(range(count), min(count, 4))
            return [line for n in chosen for line in self._trace(f"{text}[{n}]", element)]
        self.slots += 1
        return [f"trace[{self.slots - 1}] = trace[{self.slots - 1}] * 3 + bits_{kind}({text});"]

    def _block(self, scope, count):
        lines = []
        for _ in range(count):
            if self.random.random() < 0.25:
                variable = self._declare(scope, lines)
                scope = scope.adding(variable)
            else:
                lines += self._statement(scope)
        return lines

    def _declare(self, scope, lines):
        kind = self.random.choice(SCALARS + VECTORS)
        length = self.random.choice((0, 0, 4, 7, 40)) if kind in SCALARS else 0
        variable = Variable(self._name("local"), kind, length, uniform=scope.uniform and self.random.random() < 0.25)
        expressions = self._expressions(scope, variable.uniform)
        lines.append(f"{self._declarator(variable)} = {self._initializer(variable, expressions, 2)};")
        lines += self._trace(*self._expressions(scope).place(variable, whole=True))
        return variable

    def _statement(self, scope):
        makers = [self._assignment] * 6
        if scope.depth:
            makers += [self._branch, self._branch, self._loop, self._loop, self._switch]
        if self._callable(scope):
            makers += [self._call] * 2
        if scope.may_leave_loop or scope.result:
            makers.append(self._escape)
        return self.random.choice(makers)(scope)

    def _destination(self, scope, *, uniform):
        writable = [each for each in scope.variables if each.writable and (uniform or not each.uniform)]
        recent = writable[-8:] if self.random.random() < 0.4 else writable
        variable = self.random.choice(recent)
        expressions = self._expressions(scope, variable.uniform)
        return (*expressions.place(variable, whole=self.random.random() < 0.6), expressions)

    def _assignment(self, scope):
        place, kind, expressions = self._destination(scope, uniform=scope.uniform)
        return self._store(place, kind, expressions.of(kind, 2 if kind in VECTORS else self.random.randint(1, 3)))

    def _store(self, place, kind, value):
        name = self._name("value")
        # Mixing in the old value keeps variables from wearing down to a few constants.
        mixes = kind in SCALARS and self.random.random() < (0.8 if kind in INTEGERS else 0.4)
        stored = f"sub_{kind}({name}, {place})" if mixes else name
        return [f"{kind} {name} = {value};", *self._trace(name, kind), f"{place} = {stored};"]

    def _inside(self, scope):
        """The scope of a nested block, and expressions for the choice that leads into it."""
        uniform = self.random.random() < 0.3
        inner = replace(scope, depth=scope.depth - 1, uniform=scope.uniform and uniform)
        return inner, self._expressions(scope, uniform)

    def _branch(self, scope):
        inner, expressions = self._inside(scope)
        lines = [f"if ({expressions.condition(2)}) {{", *_indented(self._block(inner, 2))]
        if self.random.random() < 0.5:
            lines += ["} else {", *_indented(self._block(inner, 2))]
        return [*lines, "}"]

    def _loop(self, scope):
        inner, expressions = self._inside(scope)
        counter = Variable(self._name("step"), "u32", uniform=inner.uniform, writable=False)
        inner = replace(inner.adding(counter), may_leave_loop=not inner.uniform)
        name, count = counter.name, f"{expressions.of('u32', 1)} % 5 + {self.random.randrange(3)}"
        head = f"for (u32 {name} = 0, {name}_end = {count}; {name} < {name}_end; {name}++) {{"
        return [head, *_indented(self._block(inner, 3)), "}"]

    def _switch(self, scope):
        inner, expressions = self._inside(scope)
        lines = [f"switch ({expressions.of('u32', 1)} % 6) {{"]
        for label in [f"case {n}" for n in self.random.sample(range(6), 3)] + ["default"]:
            # Where lanes diverge, LLVM 22 loses the values of those that enter a case which others fall into.
            ending = ["break;"] if self.random.random() < 0.7 or not inner.uniform else []
            lines += [f"{label}: {{", *_indented(self._block(inner, 1) + ending), "}"]
        return [*lines, "}"]

    def _escape(self, scope):
        expressions = self._expressions(scope)
        ways = ["break;", "continue;"] if scope.may_leave_loop else [f"return {expressions.of(scope.result, 1)};"]
        return [f"if ({expressions.condition(1)}) {self.random.choice(ways)}"]

    def _callable(self, scope):
        return [function for function in self.functions if not (function.takes_record and scope.result)]

    def _arguments(self, function, scope):
        expressions = self._expressions(scope)
        return ["(u64 *)trace", "item", *(expressions.of(kind, 1) for kind in function.parameters)]

    def _call(self, scope, function=None):
        function = function or self.random.choice(self._callable(scope))
        expressions = self._expressions(scope)
        callee = function.name + (f"[{expressions.index(function.twins)}]" if function.twins else "")
        arguments = self._arguments(function, scope)
        if function.takes_record:
            arguments += ["record", "&record"]
        if function.recursive:
            arguments.append(expressions.index(4))
        name = self._name("returned")
        lines = [f"{function.result} {name} = {callee}({', '.join(arguments)});", *self._trace(name, function.result)]
        return lines + self._assignment(scope.adding(Variable(name, function.result, writable=False)))
