"""Kernels' parameter types in the text of LLVM IR: from its debug information, or else from its own types."""

import re
from collections.abc import Hashable
from contextlib import suppress

from wavetank.binary.demangle import bracketed_items
from wavetank.binary.parameter_types import INCOMPLETE, DebugEntry, ParameterType, type_spelled, types_described

# Its symbol, and the rest as far as the brace that opens its body.
_KERNEL = re.compile(
    r'^[ \t]*define\b[^@]*\bamdgpu_kernel\b[^@]*@"?([^"(]+)"?(\((?:[^{]|\{[^{}\n]*\}[,) ])*)', re.MULTILINE
)
_NODE = re.compile(r"^(!\d+) = (?:distinct )?(.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): (?:"([^"]*)"|([^,)]*))')
_UNKNOWN_TO_TRITON = "unknown_type"  # its name for bfloat
_IR_TYPE = re.compile(r"<\d+ x \w+>|\w*")


def ir_parameter_types(text: str) -> dict[str, list[ParameterType]]:
    """By the kernel's symbol."""
    nodes = dict(_NODE.findall(text))

    def fields(key: Hashable) -> dict[str, str]:
        return {name: quoted or plain for name, quoted, plain in _FIELD.findall(nodes[key]) if plain != "null"}

    def listed(key: str | None) -> list[str]:
        return re.findall(r"!\d+|null", nodes.get(key, ""))

    def takes_room(member: dict[str, str]) -> bool:
        is_field = member.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
        return is_field and "DIFlagStaticMember" not in member.get("flags", "")

    def entry_at(key: Hashable) -> DebugEntry:
        found = fields(key)
        tag = "base_type" if nodes[key].startswith("!DIBasicType") else found.get("tag", "").removeprefix("DW_TAG_")
        tag = INCOMPLETE if "DIFlagFwdDecl" in found.get("flags", "") else tag
        members = [each for each in listed(found.get("elements")) if takes_room(fields(each))]
        return DebugEntry(tag, found.get("name", ""), int(found.get("size", 0)), found.get("baseType"), members)

    kernels = {}
    for symbol, header in _KERNEL.findall(text):
        names = [_IR_TYPE.findall(each)[0] for each in bracketed_items(re.sub(r";.*", "", header))]
        kernels[symbol] = [type_spelled(name) for name in names]
        with suppress(IndexError, KeyError, RecursionError, ValueError):  # there is none, or it was written by hand
            signature = fields(fields(re.findall(r"!dbg (!\d+)", header)[0])["type"])
            if len(keys := listed(signature["types"])[1:]) == len(names):
                pairs = zip(types_described(keys, entry_at), kernels[symbol], strict=True)
                kernels[symbol] = [plain if full.name == _UNKNOWN_TO_TRITON else full for full, plain in pairs]
    return kernels
