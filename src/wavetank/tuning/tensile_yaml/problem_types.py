"""TensileLite's problem types, as GEMMs that have no sizes yet."""

import re
from dataclasses import replace
from itertools import product

from wavetank.codegen.elements import ELEMENTS, SCALE_BLOCK
from wavetank.codegen.gemm.problem import ACTIVATIONS, Gemm
from wavetank.errors import InputError, UnsupportedError
from wavetank.target import Feature, Target
from wavetank.tuning.tensile_yaml.document import Node

_TYPES = {each.letters: name for name, each in ELEMENTS.items()}
_OTHER_TYPES = ("X", "C", "Z", "F6", "B6", "4XI8", "I4", "I64", "E5M3")
_READ = (
    *("OperationType", "DataType", "DataTypeA", "DataTypeB", "DestDataType", "ComputeDataType", "TransposeA"),
    *("TransposeB", "HighPrecisionAccumulate", "UseBeta", "Batched", "UseBias", "BiasDataTypeList", "Activation"),
    *("MXBlockA", "MXBlockB", "DataTypeMXSA", "DataTypeMXSB", "StridedBatched", "F32XdlMathOp"),
)
# These ask for another computation.
_UNSUPPORTED = (
    *("Sparse", "SparseA", "GroupedGemm", "Gradient", "UseE", "OutputAmaxD", "StochasticRounding", "B2BGemm"),
    *("ComplexConjugateA", "ComplexConjugateB", "SwizzleTensorA", "SwizzleTensorB"),
    *("UseInitialStridesAB", "UseInitialStridesCD", "MirrorDimsA", "MirrorDimsB", "SetConstStrideA", "SetConstStrideB"),
)
# These add factors that a launch may leave out, and the product is the same without them.
_LEFT_OUT = ("UseScaleAB", "UseScaleCD", "UseScaleAlphaVec")
_WITHOUT_EFFECT = (
    *("ActivationType", "ActivationComputeDataType", "ActivationFused", "ActivationGuard", "ActivationNoGuard"),
    *("ActivationHPA", "BiasSrc", "BiasTypeList", "SetConstStrideBias", "DataTypeE", "DataTypeAmaxD"),
    *("SupportUserArgs", "SilentHighPrecisionAccumulate", "TileAwareSelection", "MetadataLayout"),
)


class ProblemType:
    """What is valid and cannot be generated raises an UnsupportedError."""

    def __init__(self, node: Node, target: Target, notes: list[str]) -> None:
        self._node, self._members, self._target, self._notes = node, node.members(), target, notes
        for name, member in self._members.items():
            if name not in (known := (*_READ, *_UNSUPPORTED, *_LEFT_OUT, *_WITHOUT_EFFECT)):
                raise member.unknown("key of a problem type", known)
        if not {"DataType", "DataTypeA"} & self._members.keys():
            raise node.error("the problem type, which comes before the groups of sizes, needs a DataType")
        self.is_batched, self.uses_beta = self._switch("Batched"), self._switch("UseBeta", default=True)

    def gemms(self, final: dict[str, Node]) -> list[Gemm]:
        """One for each bias and activation that a group's BenchmarkFinalParameters ask for."""
        plain = self._plain()
        found = []
        for (bias, along), activation in product(self._biases(final, plain), self._activations(final)):
            try:
                found.append(replace(plain, bias_type=bias, bias_along=along, activation=activation))
            except InputError as error:
                self._notes.append(self._node.about(f"left out: {error}"))
        if not found:
            raise UnsupportedError(self._node.about("none of its biases and activations is implemented"))
        return found

    def _plain(self) -> Gemm:
        members = self._members
        orders = [("column", "row")[self._switch(f"Transpose{operand}", default=operand == "B")] for operand in "AB"]
        for name, member in members.items():
            if _is_unsupported(member):
                raise _unsupported(member)
            if name in _LEFT_OUT and member.value:
                self._notes.append(member.about("left out: the kernels take no such factors"))
        shared = members.get("DataType") or members["DataTypeA"]
        a, b = self._types(shared)
        for operand, name in enumerate(("DataTypeA", "DataTypeB")):
            if name in members and "DataType" in members and self._types(members[name])[operand] != (a, b)[operand]:
                raise _unsupported(members[name], f", beside DataType {shared.value}")
        b = self._types(members["DataTypeB"])[1] if "DataTypeB" in members else b
        out, accumulator = self._types(members.get("DestDataType", shared))[0], ELEMENTS[a].accumulator.name
        compute = members.get("ComputeDataType")
        if compute and self._types(compute)[0] != accumulator and not self._switch("HighPrecisionAccumulate"):
            raise _unsupported(compute, f"; {a} is accumulated in {accumulator}")
        blocks = [members[name] for name in ("MXBlockA", "MXBlockB") if name in members and members[name].value]
        if len(blocks) == 1:
            raise _unsupported(blocks[0], " for one input alone")
        try:
            return Gemm(
                m=0,
                n=0,
                k=0,
                a_type=a,
                b_type=b,
                out_type=out,
                a_order=orders[0],
                b_order=orders[1],
                out_order="column",
                bias_along="m",
                scale_orders=(orders[0], orders[1]) if blocks else None,
            )
        except InputError as error:
            raise UnsupportedError(shared.about(str(error))) from None

    def _switch(self, name: str, *, default: bool = False) -> bool:
        return bool(self._members[name].whole(0, 1)) if name in self._members else default

    def _types(self, node: Node) -> tuple[str, str]:
        """A's and B's. A pair is written as in F8B8, or F8B8N if both are FNUZ."""
        letters = node.text().upper()
        pair = re.fullmatch("([FB][468])([FB][468])(N?)", letters)
        parts = (pair[1] + pair[3], pair[2] + pair[3]) if pair else (letters, letters)
        if not {*parts} <= {*_TYPES, *_OTHER_TYPES}:
            raise node.unwanted(f"one of the types {', '.join(_TYPES)}")
        if not {*parts} <= _TYPES.keys():
            raise _unsupported(node)
        if self._target.has(Feature.FNUZ_FP8) and f"{parts[0]}N" in _TYPES:
            self._notes.append(node.about(f"{letters} is read as {letters}N, which is what {self._target.name} has"))
            return _TYPES[f"{parts[0]}N"], _TYPES.get(f"{parts[1]}N", _TYPES[parts[1]])
        return _TYPES[parts[0]], _TYPES[parts[1]]

    def _biases(self, final: dict[str, Node], plain: Gemm) -> list[tuple[str | None, str]]:
        ways = self._members["UseBias"].whole(0, 3) if "UseBias" in self._members else 0
        if not ways:
            return [(None, plain.bias_along)]
        listed = final.get("BiasTypeArgs") or self._members.get("BiasDataTypeList")
        types = [self._types(each)[0] for each in listed.one_or_more()] if listed else []
        axes = [each.whole(0, 1) for each in final["FactorDimArgs"].one_or_more()] if "FactorDimArgs" in final else []
        return list(product(types or [plain.out_type], ["mn"[each] for each in (ways == 3 and axes) or [ways == 2]]))

    def _activations(self, final: dict[str, Node]) -> list[str | None]:
        if not self._switch("Activation") or "ActivationArgs" not in final:
            return [None]
        found: list[str | None] = []
        for member in (member for each in final["ActivationArgs"].entries() for member in each.pairs()):
            if member.key != "Enum":
                raise member.unknown("key of ActivationArgs", ["Enum"])
            if (name := member.text().lower()) in ("none", *ACTIVATIONS):
                found.append(None if name == "none" else name)
            else:
                self._notes.append(member.about(f"left out: the activation {member} is not implemented"))
        return found


def _is_unsupported(node: Node) -> bool:
    only: dict[str, tuple[object, ...]] = {
        **dict.fromkeys(_UNSUPPORTED, (0, None, [])),
        **dict.fromkeys(("MXBlockA", "MXBlockB"), (0, None, SCALE_BLOCK)),
        **dict.fromkeys(("DataTypeMXSA", "DataTypeMXSB"), ("E8",)),
        "OperationType": ("GEMM",),
        "StridedBatched": (1,),
        "F32XdlMathOp": (0, "S"),
    }
    value = node.value.upper() if isinstance(node.value, str) else node.value
    return node.key in only and value not in only[node.key]


def _unsupported(node: Node, detail: str = "") -> UnsupportedError:
    return UnsupportedError(node.about(f"{node} is not implemented{detail}"))
