"""The opcode tables, one file for each format in `tables/`. `tools/generate_tables.py` writes them.

A row has the targets that it holds for (by name, or a whole generation such as gfx11), the opcode, the mnemonic,
the operands in assembly order, and options.

An operand is its role, then any of these, each after a colon:
  @field                        the layout's field that holds it, if that is not named after the role
  2, or 1/2                     its dwords if not one, or its dwords in wave32 and in wave64
  neg, abs, sext                the signs that it takes, in the layouts that have bits for them
  half, high                    it may be a register's upper half; assembly writes .l or .h for `half` only
  vector, scalar                it must be, or cannot be, a vector register
  agpr, vgpr                    its register file is fixed, whatever the layout's `acc` bit says
  sized_by_cbsz, sized_by_…     that modifier names its element format, which sets its dwords
  returned, unless_lds, tfe     it exists only if an atomic returns, or a load is not to LDS; `tfe` widens it
  unless_null                   it is absent if it names the null register
  hidden                        assembly leaves it out
  i16, f16, bf16, f16x2, …      how its constants are written, if not as 32-bit values
  hex, imm, hwreg, …            it is a number and not a register, and is written this way

The options are the modifiers that apply (as `name` or `name@field`), the variants that exist (dpp, dpp8, sdwa),
the mnemonic's suffix (e32, e64), and these:
  halves                        op_sel only picks the halves of 16-bit operands, so it is not a modifier
  whole_dst                     SDWA cannot pick a part of the result, so assembly leaves out dst_sel and dst_unused
  wide_op_sel                   op_sel is written with an entry for a source that the assembly leaves out
  byte_sel, index_key, neg      op_sel, or an MFMA's blgp, is written under this name

`symbols.tsv` holds the names that assembly has for numbers, such as those of hardware registers.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wavetank.isa.encodings import layouts
from wavetank.isa.instruction import Encoding
from wavetank.target import Target

_TABLES = Path(__file__).with_name("tables")


class OperandSpec(NamedTuple):
    role: str
    field: str
    dwords: int
    traits: frozenset[str]


class Row(NamedTuple):
    opcode: int
    mnemonic: str
    operands: tuple[str, ...]  # for `operand_spec`
    options: tuple[str, ...]


@cache
def operand_spec(text: str, wave_size: int) -> OperandSpec:
    role, *parts = text.split(":")
    field, dwords, traits = role, 1, set()
    for part in parts:
        if part[0] == "@":
            field = part[1:]
        elif part[0].isdigit():
            dwords = int(part.split("/")[0 if wave_size == 32 else -1])
        else:
            traits.add(part)
    return OperandSpec(role, field, dwords, frozenset(traits))


def read_table(name: str, target: Target) -> Iterator[str]:
    """The lines of a table that hold for a target, less their first column."""
    names = {target.isa, f"gfx{target.generation}"}
    for line in (_TABLES / f"{name}.tsv").read_text(encoding="ascii").splitlines():
        targets, _, rest = line.partition("\t")
        if not names.isdisjoint(targets.split()):
            yield rest


@cache
def _lines_by_opcode(table: str, target: Target) -> dict[int, str]:
    return {int(line[: line.index("\t")]): line for line in read_table(table, target)}


def find_row(table: str, opcode: int, target: Target) -> Row | None:
    line = _lines_by_opcode(table, target).get(opcode)
    if line is None:
        return None
    _, mnemonic, operands, options = (*line.split("\t"), "", "")[:4]
    return Row(opcode, mnemonic, tuple(operands.split()), tuple(options.split()))


def rows(table: str, target: Target) -> Iterator[Row]:
    return filter(None, (find_row(table, opcode, target) for opcode in _lines_by_opcode(table, target)))


def mnemonics(target: Target) -> Mapping[str, tuple[Encoding, ...]]:
    """Every mnemonic that a target has, with the encodings that it comes in."""
    found: dict[str, tuple[Encoding, ...]] = {}
    for table, encoding in {layout.table: layout.encoding for layout in layouts(target.encodings)}.items():
        for row in rows(table, target):
            found[row.mnemonic] = (*found.get(row.mnemonic, ()), encoding)
    return found
