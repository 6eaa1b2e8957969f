"""An exported kernel in the terms of TensileLite's library files: its solution, and the predicates that choose it."""

from typing import Any

from wavetank.codegen.contraction import gemm_contraction
from wavetank.codegen.elements import Element
from wavetank.tuning.hipblaslt.winners import Winner

Node = dict[str, Any]

_TYPES = {"f64": "Double", "f32": "Float", "xf32": "Float", "f16": "Half", "bf16": "BFloat16", "i32": "Int32"}
_TYPES |= {"i8": "Int8", "fp8": "Float8", "bf8": "BFloat8", "fp8_fnuz": "Float8_fnuz", "bf8_fnuz": "BFloat8_fnuz"}
_BIAS_FROM_D = 3
_SINGLE_KERNEL = 3  # GlobalSplitUAlgorithm MultipleBufferSingleKernel
_SIZES = ("FreeSizeA", "FreeSizeB", "BatchSize", "BoundSize")


def node(kind: str, value: object = None, **others: object) -> Node:
    return {"type": kind, **({} if value is None else {"value": value}), **others}


def on_processor(target: str) -> Node:
    return node("AMDGPU", node("Processor", target))


def sub_library(winner: Winner, index: int, version: str) -> Node:
    """The contents of a file that is loaded when the winner's row is first chosen."""
    table = [{"key": _sizes(winner), "index": index, "speed": 1.0}]
    matching = node("Matching", properties=[node(each, index=0) for each in _SIZES], table=table, distance="Equality")
    library = node("Problem", rows=[{"predicate": node("EqualityMatching"), "library": matching}])
    return {"solutions": [solution(winner, index, version)], "library": library}


def solution(winner: Winner, index: int, version: str) -> Node:
    # A caller's own split would change the grid, so hipBLASLt must refuse it. A mapping is a hint, and is ignored.
    support = {"version": 2, "gsu": False, "wgm": True, "staggerU": False, "useUniversalArgs": True}
    return {
        "name": winner.name,
        "kernelName": winner.name,
        "problemType": _problem_type(winner),
        "hardwarePredicate": on_processor(winner.target),
        "problemPredicate": node("And", requirements(winner)),
        "taskPredicate": node("WorkspaceCheck"),
        "sizeMapping": _size_mapping(winner),
        "internalArgsSupport": support | ({} if version == "1.1.0" else {"useSFC": False}),
        "debugKernel": False,
        "libraryLogicIndex": 0,
        "index": index,
        "ideals": {},
        "linearModel": {},
    }


def requirements(winner: Winner) -> list[Node]:
    """The sizes that it was tuned for, and all that it needs in order to be right."""
    own = _problem_type(winner)
    types = [own[each] for each in ("aType", "bType", "cType", "dType", "computeInputType")]
    found = [
        *(node("SizeEqual", size, index=index) for index, size in enumerate(_sizes(winner))),
        node("OperationIdentifierEqual", own["operationIdentifier"]),
        node("TypesEqual", types),
        node("HighPrecisionAccumulate", own["highPrecisionAccumulate"]),
        node("F32XdlMathOp", own["f32XdlMathOp"]),
        node("StridedBatched", True),
        node("UseBias", own["useBias"]),
        node("BiasDataTypeWhiteList", own["biasDataTypeWhiteList"]),
        node("BiasSrcWhiteList", own["biasSrcWhiteList"]),
        node("Activation", own["activationType"]),
        node("ActivationEnumWhiteList", ["None", *(each.title() for each in winner.signature.activations)]),
        node("ActivationComputeType", own["activationComputeDataType"]),
        node("UseScaleAB", own["useScaleAB"] if winner.takes_scales else ""),
        node("UseScaleCD", own["useScaleCD"]),
        node("UseScaleAlphaVec", own["useScaleAlphaVec"]),
        node("Sparse", 0),
        *(node(each, False) for each in ("GroupedGemm", "UseGradient", "UseE", "AmaxDCheck", "ActivationNoGuard")),
        *(node(f"SwizzleTensor{each}", False) for each in "AB"),
        # hipBLASLt cuts strides to 32 bits. These bound the leading dimensions, but nothing bounds a batch stride.
        node("BufferLoadOffsetLimitCheck", {"ShiftPtrElemA": 0, "ShiftPtrElemB": 0, "DUorMT0": 1, "DUorMT1": 1}),
        node("BufferLoadOffsetLimitCheck_Beta", 1),
        node("BufferStoreOffsetLimitCheck", 1),
    ]
    if winner.signature.scale_ab == "Vector":  # a program that sets its scales after the choice may set scalars
        found.append(node("Not", node("UseScaleAB", "")))
    for letter, (_, stride) in _strides(winner).items() if winner.problem.batches > 1 else ():
        allowed = [each for each in dict.fromkeys((stride, 0)) if each < 1 << 32]
        found.append(node("Or", [node(f"Stride{letter}Equal", each, index=2) for each in allowed]))
    return found


def circumstances(winner: Winner) -> list[Node]:
    """What it was tuned with, but does not need. They choose between winners whose requirements are the same.

    Beta cannot: hipblasLtMatmulAlgoGetHeuristic is not given it, and takes it to be 1.
    """

    def has(is_wanted: object, absent: Node) -> Node:
        return node("Not", absent) if is_wanted else absent

    problem = winner.problem
    return [
        has(problem.bias_type, node("UseBias", 0)),
        has(problem.activation, node("Activation", "None")),
        node("ActivationEnumWhiteList", [(problem.activation or "none").title()]),
        has(problem.alpha_vector_type, node("UseScaleAlphaVec", 0)),
        has(problem.scale_a_block or problem.scale_b_block, node("UseScaleAB", "")),
        *(node(f"Stride{letter}Equal", leading, index=1) for letter, (leading, _) in _strides(winner).items()),
    ]


def _sizes(winner: Winner) -> list[int]:
    return [getattr(winner.problem, winner.signature.ours(each)) for each in ("m", "n", "batches", "k")]


def _strides(winner: Winner) -> dict[str, tuple[int, int]]:
    tensors = gemm_contraction(winner.problem).tensors
    names = dict(zip("ABCD", map(winner.signature.ours, ("a", "b", "c", "out")), strict=True))
    return {letter: winner.operands.strides.get(name, tensors[name].padded(0)) for letter, name in names.items()}


def _pair(first: Element, second: Element) -> str:
    return _TYPES[first.name] if first is second else _TYPES[first.name].removesuffix("_fnuz") + _TYPES[second.name]


def _problem_type(winner: Winner) -> Node:
    signature, gemm = winner.signature, winner.signature.gemm
    a, b = (gemm.tensors[signature.ours(each)] for each in "ab")
    indices = f"{'Alik' if a.k_contiguous else 'Ailk'}_{'Bljk' if b.k_contiguous else 'Bjlk'}"
    scalar, result = _TYPES[gemm.scalar.name], _TYPES[gemm.result.element.name]
    return {
        "operationIdentifier": f"Contraction_l_{indices}_Cijk_Dijk",
        "transA": a.k_contiguous,
        "transB": not b.k_contiguous,
        "computeInputType": _pair(gemm.inputs[signature.axis], gemm.inputs[1 - signature.axis]),
        "aType": _TYPES[a.element.name],
        "bType": _TYPES[b.element.name],
        "cType": _TYPES[gemm.tensors["c"].element.name],
        "dType": result,
        "eType": result,
        "computeType": scalar,
        "highPrecisionAccumulate": gemm.scalar.size > a.element.size,
        "f32XdlMathOp": "XFloat32" if "xf32" in (winner.problem.compute_type or ()) else "Float",
        "useBias": int(bool(signature.bias_types)),
        "biasSrcWhiteList": [_BIAS_FROM_D],
        "biasDataTypeWhiteList": [_TYPES[each.name] for each in signature.usual_bias_types],
        "useScaleAB": signature.scale_ab,
        "useScaleCD": bool(signature.scale_ab),
        "useScaleAlphaVec": int(signature.has_alpha_vector),
        "activationType": "Hipblaslt_all" if signature.activations else "None",
        "activationArgLength": 2 if signature.activations else 0,
        "activationComputeDataType": scalar,
        "sparse": 0,
        **dict.fromkeys(("useBeta", "stridedBatched"), True),
        **dict.fromkeys(("useE", "useInitialStridesAB", "useInitialStridesCD", "groupedGemm", "useGradient"), False),
        **dict.fromkeys(("activationNoGuard", "supportDeviceUserArguments", "outputAmaxD"), False),
        **dict.fromkeys(("swizzleTensorA", "swizzleTensorB"), False),
    }


def _size_mapping(winner: Winner) -> Node:
    """The grid, the workgroup and the workspace. The rest is required, and means nothing to these kernels."""
    *tile, depth = winner.tile
    unused = "staggerU staggerUMapping staggerStrideShift packBatchDims streamK streamKAtomic workspaceSizePerElemBias"
    return {
        "workGroup": [winner.threads, 1, 1],
        "waveNum": winner.threads // winner.wave_size,
        "macroTile": [*tile, 1],
        "depthU": depth,
        "globalSplitU": winner.ways,
        "globalAccumulation": _SINGLE_KERNEL if winner.ways > 1 else 0,
        "workspaceSizePerElemC": winner.workspace_per_element,
        "synchronizerSizePerWG": winner.ways,
        "activationFused": True,
        "threadTile": [1, 1],
        "matrixInstruction": [16, 16, 16, 1],
        "globalSplitUPGR": 16,
        "magicDivAlg": 2,
        "workGroupMappingXCCGroup": -1,
        "CustomKernelName": "",
        **dict.fromkeys(("grvwA", "grvwB", "gwvwC", "gwvwD", "workGroupMapping", "workGroupMappingXCC"), 1),
        **dict.fromkeys(("CUOccupancy", "PrefetchGlobalRead"), 1),
        **dict.fromkeys((*unused.split(), "MathClocksUnrolledLoop", "nonTemporalA", "nonTemporalB"), 0),
        **dict.fromkeys(("sourceKernel", "globalSplitUCoalesced", "globalSplitUWorkGroupMappingRoundRobin"), False),
    }
