"""Statements and structured control flow: a native function, written in Python."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Generic

from wavetank.jit.host import host
from wavetank.jit.linker import OWN_NAME, Routine
from wavetank.jit.x86 import X86Expressions
from wavetank.semantics.values import EACH_LANE, U32, U64, UNIFORM, Bool, IntT, V, Value

# Without these, LLVM splits 512-bit vectors in two on some CPUs.
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'
# Handlers run one after another and keep nothing in host registers, so saving those would be wasted work.
_CONVENTION = "preserve_nonecc"


class Variable(Generic[V]):
    def __init__(self, function: FunctionBuilder, initial: V) -> None:
        self._function, self._kind, self._lanes = function, type(initial), initial.lanes
        self._type = function.type_of(initial)
        self._slot = function.allocate(self._type, 64)
        self.set(initial)

    def get(self) -> V:
        return self._function.result(self._kind, f"load {self._type}, ptr {self._slot}", self._lanes)

    def set(self, value: V | int) -> None:
        self._function.lines.append(f"store {self._function.typed(self._kind.of(value))}, ptr {self._slot}")


class FunctionBuilder(X86Expressions):
    """Every function takes U64s and returns a U64. Addresses are plain U64s too."""

    def __init__(
        self, parameters: int, lanes: int = UNIFORM, *, for_python: bool = False, is_quick: bool = False
    ) -> None:
        super().__init__(lanes)
        self.is_quick = is_quick  # it should be quick to compile, rather than to run
        self._for_python = for_python
        self.parameters = [U64.node("named", detail=f"%p{number}") for number in range(parameters)]
        self._callees: list[Routine] = []

    def finish(self) -> Routine:
        convention = "" if self._for_python else _CONVENTION
        head = f"define {convention} i64 {OWN_NAME}({self.listed(self.parameters)}) {_ATTRIBUTES} align 32 {{"
        source = "\n".join([*self.declarations, head, *self.frame, *self.lines, "unreachable", "}"])
        return Routine(source, self._callees)

    @property
    def effects(self) -> int:
        """How many statements so far do more than compute a value."""
        return sum(line[0] != "%" or _CONVENTION in line for line in self.lines)

    def result(self, kind: type[V], operation: str, lanes: int = UNIFORM) -> V:
        return kind.node("named", detail=self.emit(operation), lanes=lanes)

    # Memory

    def load(self, kind: type[V], address: U64, lanes: int = UNIFORM) -> V:
        loaded = kind.node("named", lanes=lanes)
        loaded.detail = self.emit(f"load {self.type_of(loaded)}, ptr {self.pointer(address)}, align 1")
        return loaded

    def load_whole(self, kind: type[V], address: U64, lanes: int) -> V:
        """LLVM may not split it into its elements, between which another thread could store."""
        return self.result(
            kind, f"load volatile {self.type_of(kind(0), lanes)}, ptr {self.pointer(address)}, align 1", lanes
        )

    def store(self, address: U64, value: Value) -> None:
        self.lines.append(f"store {self.typed(value)}, ptr {self.pointer(address)}, align 1")

    def store_whole(self, address: U64, value: Value) -> None:
        """LLVM may not split it into its elements, between which another thread could load."""
        self.lines.append(f"store volatile {self.typed(value)}, ptr {self.pointer(address)}, align 1")

    def store_row(self, row: U64, value: Value) -> None:
        """Store the lanes in hand, given the address of lane 0."""
        first = self.row_pointer(row, type(value))
        # Left alone, LLVM turns a blend and a store into a masked store, which is slow on AVX2 and to read back.
        volatile = "volatile " if value.op == "select" else ""
        self.lines.append(f"store {volatile}{self.typed(value, self.lanes)}, ptr {first}, align 1")

    def prefetch(self, address: U64, level: int = 2) -> None:
        """Into that level of cache. Prefetching into the first, or for writing, halves the speed of a copy."""
        self.lines.append(f"call void @llvm.prefetch(ptr {self.pointer(address)}, i32 0, i32 {4 - level}, i32 1)")

    def scratch(self, size: int) -> U64:
        """Uninitialised bytes on the stack."""
        return self.result(U64, f"ptrtoint ptr {self.allocate(f'[{size} x i8]', 64)} to i64")

    def variable(self, initial: V) -> Variable[V]:
        return Variable(self, initial)

    def clear(self, address: U64, size: U64) -> None:
        self.fill(address, size, 0)

    def fill(self, address: U64, size: U64, byte: int) -> None:
        pointer = self.pointer(address)
        self.lines.append(f"call void @llvm.memset(ptr {pointer}, i8 {byte}, {self.typed(size)}, i1 false)")

    def copy(self, target: U64, source: U64, size: U64) -> None:
        pointers = f"ptr {self.pointer(target)}, ptr {self.pointer(source)}"
        self.lines.append(f"call void @llvm.memcpy({pointers}, {self.typed(size)}, i1 false)")

    def fence(self, ordering: str) -> None:
        self.lines.append(f"fence {ordering}")

    def fetch_and_add(self, address: U64, amount: U64) -> U64:
        return self.result(U64, f"atomicrmw add ptr {self.pointer(address)}, {self.typed(amount)} monotonic")

    def fetch_and_max(self, address: U64, least: U64) -> U64:
        return self.result(U64, f"atomicrmw umax ptr {self.pointer(address)}, {self.typed(least)} monotonic")

    def compare_exchange(self, address: U64, expected: IntT, new: IntT) -> IntT:
        """Returns what memory held."""
        pair = self.emit(f"cmpxchg ptr {self.pointer(address)}, {self.listed([expected, new])} seq_cst seq_cst")
        return self.result(type(new), f"extractvalue {{{self.type_of(new)}, i1}} {pair}, 0")

    def float_control(self) -> U64:
        if not host().is_x86:
            return self.result(U64, "call i64 @llvm.aarch64.get.fpcr()")
        slot = self.allocate("i32", 4)
        self.lines.append(f"call void @llvm.x86.sse.stmxcsr(ptr {slot})")
        return self.result(U32, f"load i32, ptr {slot}").to(U64)

    def set_float_control(self, bits: U64) -> None:
        # LLVM would move arithmetic across the change, but not the loads and stores that it sits between.
        self.fence('syncscope("singlethread") seq_cst')
        if host().is_x86:
            slot = self.allocate("i32", 4)
            self.lines += [
                f"store {self.typed(bits.to(U32))}, ptr {slot}",
                f"call void @llvm.x86.sse.ldmxcsr(ptr {slot})",
            ]
        else:
            self.lines.append(f"call void @llvm.aarch64.set.fpcr({self.typed(bits)})")
        self.fence('syncscope("singlethread") seq_cst')

    # Calls

    def _declare(self, callee: Routine, parameters: int) -> None:
        self._callees.append(callee)
        signature = f"@{callee.name}({', '.join(['i64'] * parameters)})"
        self.declarations[f"declare {_CONVENTION} i64 {signature} nonlazybind"] = None

    def address_of(self, callee: Routine, parameters: int) -> U64:
        self._declare(callee, parameters)
        return self.result(U64, f"ptrtoint ptr @{callee.name} to i64")

    def call(self, callee: Routine | U64, *arguments: U64, marker: str = "") -> U64:
        if isinstance(callee, Routine):
            self._declare(callee, len(arguments))
        target = f"@{callee.name}" if isinstance(callee, Routine) else self.pointer(callee)
        return self.result(U64, f"{marker}call {_CONVENTION} i64 {target}({self.listed(arguments)})")

    def call_c(self, function: U64, *arguments: U64) -> U64:
        """By the platform's own convention. The result of a void function is undefined."""
        return self.result(U64, f"call i64 {self.pointer(function)}({self.listed(arguments)})")

    def tail_call(self, callee: Routine | U64, *arguments: U64) -> None:
        self.leave(self.call(callee, *arguments, marker="musttail "))

    def leave(self, result: U64 | int = 0) -> None:
        if self._for_python and host().is_x86:
            self.lines.append("call void @llvm.x86.avx.vzeroupper()")  # once here, and not after every handler
        self.lines += [f"ret {self.typed(U64.of(result))}", self.fresh("dead") + ":"]

    # Control flow

    def label(self) -> str:
        return self.fresh("label")

    def go_to(self, label: str) -> None:
        self.lines += [f"br label %{label}", self.fresh("dead") + ":"]

    def switch(self, number: U32, labels: Mapping[int, str]) -> None:
        """Go to the label for the number, which must have one."""
        cases, never = " ".join(f"i32 {case}, label %{label}" for case, label in labels.items()), self.fresh("dead")
        self.lines += [f"switch {self.typed(number)}, label %{never} [{cases}]", never + ":", "unreachable"]
        self.lines.append(self.fresh("dead") + ":")

    def put_label(self, label: str) -> None:
        self.lines += [f"br label %{label}", f"{label}:"]

    @contextmanager
    def when(self, condition: Bool, *, likely: bool | None = None) -> Iterator[None]:
        inside, after = self.label(), self.label()
        weights = (
            "" if likely is None else f', !prof !{{!"branch_weights", i32 {1 + 99 * likely}, i32 {100 - 99 * likely}}}'
        )
        self.lines += [f"br {self.typed(condition)}, label %{inside}, label %{after}{weights}", f"{inside}:"]
        with self.scope():
            yield
        self.put_label(after)

    @contextmanager
    def block(self) -> Iterator[str]:
        """Yields the label of its own end, to go to early."""
        end = self.label()
        with self.scope():
            yield end
        self.put_label(end)

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Yields the label that breaks out."""
        with self.block() as end:
            top = self.label()
            self.put_label(top)
            yield end
            self.go_to(top)

    def go_if(self, condition: Bool, label: str, *, likely: bool | None = None) -> None:
        with self.when(condition, likely=likely):
            self.go_to(label)

    @contextmanager
    def repeat(self, stop: U64 | int, step: U64 | int = 1) -> Iterator[U64]:
        """Count from zero up to `stop`, which is a positive multiple of `step`."""
        if isinstance(stop, int) and isinstance(step, int) and stop == step:
            with self.scope():
                yield U64(0)
            return
        counter = self.variable(U64(0))
        with self.forever() as end:
            index = counter.get()
            yield index
            following = index + step
            counter.set(following)
            self.go_if(following == stop, end)

    @contextmanager
    def each_set_bit(self, mask: U64) -> Iterator[U64]:
        left = self.variable(mask)
        with self.forever() as end:
            bits = left.get()
            self.go_if(bits == 0, end)
            left.set(bits & (bits - 1))
            yield bits.trailing_zeros()

    @contextmanager
    def in_chunks(self, chunk: int) -> Iterator[U64]:
        """Go over all lanes, `chunk` at a time. Yields the first lane in hand."""
        whole, outer = self.lanes, self.known
        if chunk >= whole:
            yield U64(0)
            return
        # Whole-wave vectors from before have the wrong length in here.
        self.known = {key: entry for key, entry in outer.items() if entry[0].lanes != EACH_LANE}
        with self.repeat(whole, chunk) as first:
            self.lanes, self.first_lane = chunk, self.name(first)
            yield first
        self.lanes, self.first_lane, self.known = whole, "0", outer

    def adopt(self, nodes: Sequence[Value], values: Sequence[Value]) -> None:
        """Take each node to be equal to a value from here on."""
        for node, value in zip(nodes, values, strict=True):
            self.known[id(node)] = node, self.name(value)


def fetch(kind: type[V], address: U64, lanes: int = UNIFORM) -> V:
    """A load that is emitted where it is first needed, so memory must not change before then."""
    return kind.node("fetch", address, lanes=lanes)
