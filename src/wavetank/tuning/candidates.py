"""What a worker does with a candidate: generate it, model its time, and verify it."""

import hashlib
import json
import pickle
import zlib
from dataclasses import dataclass, replace
from math import prod

from wavetank.codegen import Conv, Gemm, generate
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.kernel import GeneratedKernel, files_of, merged
from wavetank.codegen.solution.parameters import Values
from wavetank.codegen.solution.selection_table import described
from wavetank.codegen.trials import layouts_of, try_out
from wavetank.errors import InputError
from wavetank.profile.profiler import Settings
from wavetank.runtime.module import load_module


@dataclass(frozen=True)
class Case:
    problem: Gemm | Conv
    target: str
    operands: Operands

    @property
    def title(self) -> str:
        leading = [f"ld_{name} {each[0]}" for name, each in self.operands.strides.items()]
        return ", ".join(
            [described(self.problem), *leading, *[f"beta {self.operands.beta:g}"] * bool(self.operands.beta)]
        )

    def checked(self) -> "Case":
        """In a form that is equal for equal work. The inputs are random, and alpha is never 0, which skips the sum."""
        problem, operands = self.problem, self.operands
        if not problem.operations:
            raise InputError("a size is 0, so there is nothing to time")
        layouts_of(problem, operands)
        strides = {}
        if isinstance(problem, Gemm):
            for name, given in sorted(operands.strides.items()):
                if given != (problem.shape(name)[problem._contiguous_axis(name)], prod(problem.shape(name))):
                    strides[name] = given
        scalars = float(operands.alpha or 1), float(operands.beta)
        return replace(self, operands=Operands("hpl", *scalars, strides, operands.c_is_out))


@dataclass(frozen=True)
class Generated:
    rejection: str | None = None
    code: str | None = None  # a digest of its machine code and its dispatches
    name: str | None = None
    params: Values | None = None


@dataclass(frozen=True)
class Timing:
    seconds: float  # modelled
    bottleneck: str
    vgprs: int
    lds_bytes: int
    waves_per_simd: int
    dispatches: int


@dataclass(frozen=True)
class Verified:
    failure: str | None
    files: dict[str, bytes]  # by suffix, compressed


def generated(case: Case, params: Values) -> tuple[Generated, bytes]:
    """With the kernel itself, for `timed`."""
    try:
        kernel = generate(case.problem, case.target, params)
    except InputError as error:
        return Generated(rejection=str(error)), b""
    found = Generated(None, _digest(kernel), kernel.name, dict(kernel.params))
    return found, zlib.compress(pickle.dumps(kernel), 1)


def timed(case: Case, packed: bytes) -> Timing:
    kernel, zeros = pickle.loads(zlib.decompress(packed)), replace(case.operands, initialization="zero")
    run = try_out(kernel, zeros, verify=False, threads=1, profile=Settings(sample=True, time_only=True)).run
    assert run.profile
    used, count = run.profile.exact.resources, len(run.dispatches)
    return Timing(run.profile.seconds, run.profile.bottleneck, used.vgprs, used.lds_bytes, used.waves_per_simd, count)


def verified(case: Case, params: Values, code: str) -> Verified:
    """At full size and with every check, from the parameters that the selection table will have."""
    kernel = generate(case.problem, case.target, params)
    if _digest(kernel) != code:
        return Verified("its parameters do not give the code that was timed", {})
    run, verdict = try_out(kernel, case.operands, threads=1, check=True)
    assert verdict
    if findings := merged([kernel.check(), run.findings]):
        return Verified(f"{findings.summary()}; {findings[0].message}", {})
    if not verdict.passed:
        return Verified(f"wrong result: {verdict.wrong:,} elements are outside their bounds, or inexact", {})
    return Verified(None, {name.rpartition(".")[2]: zlib.compress(data) for name, data in files_of(kernel).items()})


def _digest(kernel: GeneratedKernel) -> str:
    launch = {name: value for name, value in kernel.description().items() if name not in ("name", "params")}
    digest = hashlib.sha256(json.dumps(launch).encode())
    for each in load_module(kernel.code_object, None).values():
        digest.update(each.code.read(each.info.entry, each.info.code_size) + repr(each.info.descriptor).encode())
    return digest.hexdigest()[:32]
