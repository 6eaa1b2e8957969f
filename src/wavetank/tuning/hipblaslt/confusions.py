"""Two calls that hipBLASLt's predicates take for others, so that any kernel which they choose gives a wrong result.

An f32 alpha for i8 to i32 passes for an i32 one, and a vector scale of B with no scale of A passes for a scalar. A
winner may get such a call only where hipBLASLt's own kernels already get it wrong. Anywhere else it is computed
rightly, or refused so that the program can fall back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wavetank.codegen.elements import I32
from wavetank.errors import InputError
from wavetank.tuning.hipblaslt.installation import Installation, master_name
from wavetank.tuning.hipblaslt.logic import Node, requirements
from wavetank.tuning.hipblaslt.winners import Winner

_OPERATION = "OperationIdentifierEqual"
_KIND = (_OPERATION, "TypesEqual", "GroupedGemm", "UseGradient", "UseE", "Sparse", "SwizzleTensorA", "SwizzleTensorB")


def own_problem_types(installation: Installation, target: str) -> list[Node]:
    """For each file of its kernels, the values of the predicates that lead there, by their names."""
    return list(_leaves(installation.read(master_name(target)), {}))


def _leaves(part: object, above: Node) -> Iterator[Node]:
    if not isinstance(part, dict):
        return
    if isinstance(predicate := part.get("predicate"), dict) and predicate.get("type") == "And":
        above = above | _values(predicate["value"])
    if part.get("type") == "Placeholder":
        yield above
    for operation, each in part.get("map", {}).items():
        yield from _leaves(each, above | {_OPERATION: operation})
    for each in (part.get("library"), *part.get("rows", ())):
        yield from _leaves(each, above)


def _values(predicates: Sequence[Node]) -> Node:
    return {each["type"]: each.get("value") for each in predicates}


def confined(winner: Winner, own: Sequence[Node]) -> Winner:
    """The winner, kept from those calls unless they are wrong anyway. Raises `InputError` if that cannot be done."""
    ours = _values(requirements(winner))
    alike = [each for each in own if all(each.get(name, False) == ours[name] for name in _KIND)]
    alphas = {each.get("ActivationComputeType") for each in alike}
    if winner.signature.gemm.scalar is I32 and alphas != {ours["ActivationComputeType"]}:
        raise InputError(
            "hipBLASLt cannot tell an f32 alpha from an i32 one, so a call that it now "
            f"{'computes' if alphas else 'refuses'} would get a wrong result"
        )
    if winner.signature.scale_ab != "Scalar" or any(each.get("UseScaleAB") == "Scalar" for each in alike):
        return winner
    if winner.problem.scale_a_block or winner.problem.scale_b_block:
        raise InputError(
            "hipBLASLt has no kernel with scalar scales for these types, and cannot tell those from a vector scale of "
            "B alone, so a call that it now refuses would get a wrong result"
        )
    return replace(winner, takes_scales=False)
