"""The kernel to export for each entry of a selection table. Its code is new, so it is verified again."""

from dataclasses import dataclass, replace

from wavetank.checks.findings import merged
from wavetank.codegen import Gemm
from wavetank.codegen.contraction import gemm_contraction
from wavetank.codegen.gemm.problem import Operands
from wavetank.codegen.hipblaslt.kernel import HipblasltKernel
from wavetank.codegen.hipblaslt.signature import Signature, signature_of
from wavetank.codegen.solution.selection_table import Entry
from wavetank.codegen.titles import described
from wavetank.codegen.trials import try_out
from wavetank.errors import InputError, KernelFault

_UNSPLIT = {"GlobalSplitU": 1}


@dataclass(frozen=True)
class Winner:
    """What the library needs to know of an exported kernel."""

    target: str
    problem: Gemm
    operands: Operands
    signature: Signature
    rank: int | None  # among the entry's kernels; None for the generator's own choice
    is_unsplit: bool  # a better kernel was passed over, since it splits K between workgroups
    name: str
    code_object: bytes
    tile: tuple[int, int, int]  # along hipBLASLt's M, N and K
    threads: int
    wave_size: int
    ways: int
    workspace_per_element: int
    workspace_bytes: int
    takes_scales: bool = True  # whether calls that scale A or B may choose it, if its kernel has such arguments


def winner_of(entry: Entry, target: str, handle_per_stream: bool) -> Winner:
    """The best that fits. Raises `InputError` if hipBLASLt cannot use any, and `KernelFault` if one is wrong.

    Workgroups that split K meet at counters that belong to a hipBLASLt handle, so two streams that shared one could
    spoil each other's sums. Such a kernel is taken only for a program that has a `handle_per_stream`.
    """
    problem, reasons = entry.loaded(), []
    signature = signature_of(problem)
    assert isinstance(problem, Gemm)
    if not problem.operations:
        raise InputError("one of its sizes is 0")
    matrices = {name: each for name, each in entry.strides.items() if name != "bias"}  # its batches share a bias
    operands = Operands(beta=entry.beta or 0, strides=matrices)
    is_unsplit = False
    for rank, params in (*enumerate(each.params for each in entry.kernels), (None, _UNSPLIT)):
        if rank is None and not is_unsplit:
            break
        try:
            kernel = HipblasltKernel(signature, target, params)
        except InputError as error:
            reasons.append(str(error))
            continue
        if kernel.workspace_bytes and not handle_per_stream:
            is_unsplit = True
            continue
        _verify(kernel, problem, operands)
        tile = kernel.tile[signature.axis], kernel.tile[1 - signature.axis], kernel.params["DepthU"]
        code = kernel.name, kernel.code_object, tile, kernel.threads, kernel.params["WavefrontSize"]
        workspace = kernel.grid.ways, kernel.workspace_per_element, kernel.workspace_bytes
        return Winner(target, problem, operands, signature, rank, is_unsplit, *code, *workspace)
    raise InputError(
        f"none of its kernels fits with hipBLASLt's epilogue: {reasons[0]}" if reasons else "it has no kernels"
    )


def _verify(kernel: HipblasltKernel, problem: Gemm, operands: Operands) -> None:
    """At full size, and then with each epilogue on a size that has edges. Every check is on."""
    if findings := kernel.check():
        raise KernelFault(f"{findings.summary()}; {findings[0].message}")
    (rows, columns), depth = kernel.tile, kernel.params["DepthU"]
    small = (
        replace(each, m=rows + 3, n=columns + 5, k=2 * depth + 8, batches=2) for each in kernel.signature.variants()
    )
    others = Operands(alpha=2, beta=1, activation_args=(-1, 2))
    for each, given in ((problem, operands), *((each, others) for each in small)):
        scales = (tensor for tensor in gemm_contraction(each).tensors.values() if tensor.block)
        shared = {tensor.name: (tensor.padded(0)[0], 0) for tensor in scales}  # by every batch, as in hipBLASLt
        run, verdict = try_out(kernel.computing(each), replace(given, strides={**given.strides, **shared}), check=True)
        assert verdict
        if findings := merged([run.findings]):
            raise KernelFault(f"for {described(each)}, {findings.summary()}; {findings[0].message}")
        if not verdict.passed:
            raise KernelFault(f"for {described(each)}, {verdict.wrong:,} elements are wrong")
