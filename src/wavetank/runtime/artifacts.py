"""The files that a compiler bug report needs."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from wavetank.asm.disassembly import listing, listing_text
from wavetank.binary import CodeObject, KernelInfo
from wavetank.isa.properties import properties_of
from wavetank.profile.report import Profile
from wavetank.profile.schema import Resources
from wavetank.support import file_kinds
from wavetank.support.files import Output, make_empty_folder, write_files


def write_artifacts(
    folder: Path,
    code: CodeObject,
    kernel: KernelInfo,
    resources: Resources,
    stages: Mapping[str, bytes],
    profile: Profile | None,
) -> None:
    """`stages` are what the compiler made on the way, by file name."""
    make_empty_folder(folder, "--artifacts")
    files: dict[str, str | bytes] = {
        **stages,
        "kernel.hsaco": code.data,
        "disassembly.txt": f"// {code.target.name}, wave{resources.wave_size}\n{listing_text(code, kernel)}",
        "occupancy.json": json.dumps(asdict(resources), indent=2) + "\n",
        "waits.txt": _waits(code, kernel, profile),
    }
    if profile:
        counters = {"exact": profile.counters, "modelled": profile.modelled.counters}
        files |= {"counters.json": json.dumps(counters, indent=2) + "\n", "summary.txt": f"{profile}\n"}
        for name in ("profile.json", "profile.html", "profile.trace.json"):
            profile.save(folder / name)
    write_files(Output(folder / name, file_kinds.NEW, content) for name, content in files.items())


def _waits(code: CodeObject, kernel: KernelInfo, profile: Profile | None) -> str:
    rows = {row.address: row for row in profile.instructions} if profile else {}
    text = ""
    for line in (
        line for _, lines in listing(code, kernel) for line in lines if properties_of(line.instruction).is_wait
    ):
        text += f"{line.instruction.address:#x}  {line.text:<44}  {line.source or ''}"
        if row := rows.get(line.instruction.address):
            text += f"  {row.exact.hits:,} hits, {sum(row.modelled.stalls.values()):,} modelled stall cycles"
        text = text.rstrip() + "\n"
    return text
