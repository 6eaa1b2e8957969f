"""What a worker does with a candidate: generate it, model its time, and verify it."""

import hashlib
import json
import pickle
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

from wavetank.binary.code_object import CodeObject
from wavetank.checks.findings import merged
from wavetank.codegen.does_not_fit import DoesNotFit
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.generator import generate_kernel
from wavetank.codegen.kernel import GeneratedKernel, files_of
from wavetank.codegen.problems import Problem
from wavetank.codegen.solution.parameters import NOT_IMPLEMENTED, Values
from wavetank.codegen.titles import title_of
from wavetank.codegen.trials import layouts_of, modelled_seconds, try_out
from wavetank.errors import InputError
from wavetank.profile.settings import ProfileSettings


@dataclass(frozen=True)
class Case:
    problem: Problem
    target: str
    operands: Operands

    @property
    def title(self) -> str:
        return title_of(self.problem, self.operands.strides, self.operands.beta)

    def checked(self) -> "Case":
        """In a form that is equal for equal work. The inputs are random, and alpha is never 0, which skips the sum."""
        problem, operands = self.problem, self.operands
        if not problem.operations:
            raise InputError("a size is 0, so there is nothing to time")
        given, packed = layouts_of(problem, operands), layouts_of(problem, Operands())
        strides = {name: each for name, each in sorted(operands.strides.items()) if given[name] != packed[name]}
        alpha, beta = float(operands.alpha or 1), float(operands.beta)
        return replace(self, operands=replace(operands, initialization="hpl", alpha=alpha, beta=beta, strides=strides))


class Failure(NamedTuple):
    kind: str  # reports count the failures of each kind, and show the message of the first
    message: str


@dataclass(frozen=True)
class Generated:
    rejection: Failure | None = None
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
    failure: Failure | None
    files: dict[str, bytes]  # by suffix, compressed


def generated(case: Case, params: Values) -> tuple[Generated, bytes]:
    """With the kernel itself, for `timed`."""
    try:
        kernel = generate_kernel(case.problem, case.target, params)
    except InputError as error:
        kind = error.reason if isinstance(error, DoesNotFit) else str(sorted(params.keys() & NOT_IMPLEMENTED))
        return Generated(Failure(kind, str(error))), b""
    found = Generated(None, _digest(kernel), kernel.name, dict(kernel.params))
    return found, zlib.compress(pickle.dumps(kernel), 1)


def timed(case: Case, packed: bytes) -> Timing:
    kernel, zeros = pickle.loads(zlib.decompress(packed)), replace(case.operands, initialization="zero")
    run = try_out(kernel, zeros, verify=False, threads=1, profile=ProfileSettings(sample=True, time_only=True)).run
    assert run.profile
    used, seconds, count = run.profile.exact.resources, modelled_seconds(run), len(run.dispatches)
    return Timing(seconds, run.profile.bottleneck, used.vgprs, used.lds_bytes, used.waves_per_simd, count)


def verified(case: Case, params: Values, code: str) -> Verified:
    """At full size and with every check, from the parameters that the selection table will have."""
    kernel = generate_kernel(case.problem, case.target, params)
    if _digest(kernel) != code:
        return Verified(Failure("code", "its parameters do not give the code that was timed"), {})
    run, verdict = try_out(kernel, case.operands, threads=1, check=True)
    assert verdict
    if findings := merged([kernel.check(), run.findings]):
        return Verified(Failure(findings[0].kind, f"{findings.summary()}; {findings[0].message}"), {})
    if not verdict.passed:
        message = f"wrong result: {verdict.wrong:,} elements are outside their bounds, or inexact"
        return Verified(Failure("result", message), {})
    return Verified(None, {name.rpartition(".")[2]: zlib.compress(data) for name, data in files_of(kernel).items()})


def _digest(kernel: GeneratedKernel) -> str:
    launch = {name: value for name, value in kernel.description().items() if name not in ("name", "params")}
    digest = hashlib.sha256(json.dumps(launch).encode())
    info = (code := CodeObject(kernel.code_object)).kernels[kernel.name]
    digest.update(code.read(info.entry, info.code_size) + repr(info.descriptor).encode())
    return digest.hexdigest()[:32]
