"""One instruction of StinkyTofu's .stir text, to assembly and back."""

import re
from collections.abc import Iterator

from wavetank.asm.text import high_vgprs
from wavetank.asm.text.splitter import is_number, trailing_comment, without_comments
from wavetank.asm.text.statement import TOKENS_COMMENT, Statement, token_list
from wavetank.isa import Encoding, families
from wavetank.isa.effects import effects
from wavetank.isa.modifier_text import OUTPUT_SCALES, dpp_control_text
from wavetank.isa.register_sets import SCC_MASK
from wavetank.target import Feature, Target

_INSTRUCTION = re.compile(r'\s*+(?:([^="]+)=\s*)?"st\.([\w.]+)"\s*\(([^{}]*)\)\s*+(?:\{(.*)\})?\s*', re.IGNORECASE)
_VALUE = r'"[^"]*"|\[[^\]]*\]|[^\s,{}]+'
_ATTRIBUTE = re.compile(rf"\s*([\w.]+)\s*=\s*(?:\{{([^{{}}]*)\}}|{_VALUE})\s*(?:,|$)")
_FIELD = re.compile(rf"\s*(\w+)\s*=\s*({_VALUE})\s*(?:,|$)")
_ITEM = r"(?:[^\s,()\[\]]|\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])+"  # commas and spaces may be inside brackets
_OPERAND = re.compile(r'\s*("[^"]*"|(?:[^,()\[\]]|\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])+)')
_IMPLICIT = re.compile(r"scc0?|lds\d+", re.IGNORECASE)
_NUMBERED = re.compile(r"(vcc|exec|vcc_lo|vcc_hi|exec_lo|exec_hi)0", re.IGNORECASE)

_DEFAULTS = ("0", "false", '""', "[]")
_IGNORED = ("mod.ckpt", "mod.label", "mod.exec", "mod.vcc")
_WAITS = ("mod.swaitcnt", "mod.swaittensorcnt", "mod.swaitstorecnt")
_PAIRED_WAITS = {"s_wait_loadcnt_dscnt": "vlcnt", "s_wait_storecnt_dscnt": "vscnt"}  # the field of the upper byte
_FLAGS = {name: name for name in ("offen", "idxen", "gds", "lds", "glc", "slc", "nt", "nv", "clamp")}
_FLAGS |= {"reuseA": "matrix_a_reuse", "reuseB": "matrix_b_reuse"}
_SETTINGS = {name: name for name in ("offset", "offset0", "offset1", "scope", "th", "op_sel", "op_sel_hi", "fi")}
_SETTINGS |= {"offset12": "offset", "negLo": "neg_lo", "negHi": "neg_hi", "dpp8": "dpp8", "boundCtrl": "bound_ctrl"}
_SETTINGS |= {"fmtA": "matrix_a_fmt", "fmtB": "matrix_b_fmt"}
_SETTINGS |= {"scaleFmtA": "matrix_a_scale_fmt", "scaleFmtB": "matrix_b_scale_fmt"}
_DELAYS = {"VALU": "VALU_DEP", "TRANS": "TRANS32_DEP", "SALU": "SALU_CYCLE"}
# The attribute that holds each format's modifiers, and the fields that it has.
_ATTRIBUTES: dict[Encoding, dict[str, tuple[str, ...]]] = {
    Encoding.DS: {"mod.ds": ("offset", "offset0", "offset1", "gds")},
    Encoding.FLAT: {"mod.flat": ("offset12", "glc", "slc", "lds")},
    Encoding.GLOBAL: {"mod.global": ("offset", "th", "scope")},
    Encoding.MUBUF: {"mod.mubuf": ("offen", "offset12", "glc", "slc", "nt", "lds", "scope")},
    Encoding.SMEM: {"mod.smem": ("offset", "glc", "nv")},
    Encoding.VOP3: {"mod.vop3": ("clamp",)},
    Encoding.VOP3P: {"mod.mfma": ("reuseA", "reuseB"), "mod.matrix_fmt": ("fmtA", "fmtB", "scaleFmtA", "scaleFmtB")},
}


class StirSyntaxError(Exception):
    def __init__(self, column: int, message: str) -> None:
        self.column, self.message = column, message


def _all(pattern: re.Pattern[str], line: str, start: int, end: int) -> Iterator[re.Match[str]]:
    while line[start:end].strip():
        match = pattern.match(line, start, end)
        if match is None:
            raise StirSyntaxError(end - len(line[start:end].lstrip()) + 1, "expected name = value")
        yield match
        start = match.end()


def _operands(text: str) -> list[str]:
    found = (each.strip().strip('"') for each in _OPERAND.findall(text) if each.strip())
    return [each[:-1].lower() if _NUMBERED.fullmatch(each) else each for each in found if not _IMPLICIT.fullmatch(each)]


def to_assembly(line: str, target: Target) -> str:
    match = _INSTRUCTION.fullmatch(line)
    if match is None:
        raise StirSyntaxError(
            len(line) - len(line.lstrip()) + 1, 'expected results = "st.name"(operands) { attributes }'
        )
    mnemonic, results, sources = match[2].lower(), _operands(match[1] or ""), _operands(match[3])
    if mnemonic == "asm_directive":
        return f"{sources[0]} {', '.join(sources[1:])}" if len(sources) > 2 else f"; {' '.join(sources)}"
    modifiers: list[str] = []
    comment = ""
    for attribute in _all(_ATTRIBUTE, line, *match.span(4)) if match[4] else ():
        if attribute[2] is None or (kind := attribute[1].lower()) in _IGNORED:
            continue
        matches = list(_all(_FIELD, line, *attribute.span(2)))
        fields = {each[1]: each[2].strip('"') for each in matches}
        if kind == "mod.memtoken":
            tokens = matches[0][2].strip("[] ") if matches else ""
            comment = f" ; tokens: {tokens}" if tokens else ""
        elif kind in _WAITS:
            sources = sources or _wait_count(mnemonic, fields)
        elif kind == "mod.waitalu":
            sources = [" ".join(f"depctr_{name}({value})" for name, value in fields.items())]
        elif kind == "mod.delayalu":
            sources = [_delay(fields)]
        else:
            modifiers += filter(None, (_modifier(each, sources, target) for each in matches))
    return (
        f"\t{mnemonic} {', '.join(_completed(mnemonic, results, sources, target))} {' '.join(modifiers)}".rstrip()
        + comment
    )


def _wait_count(mnemonic: str, fields: dict[str, str]) -> list[str]:
    """A count of -1 is not waited for."""
    counts = {name: int(value) for name, value in fields.items() if is_number(value)}
    if mnemonic not in _PAIRED_WAITS:
        return [str(min(counts.values()))] if counts else []
    lds = min(counts.get(name, 63) for name in ("dlcnt", "dscnt"))
    return [str(counts.get(_PAIRED_WAITS[mnemonic], 63) << 8 | lds)]


def _delay(fields: dict[str, str]) -> str:
    parts = []
    for slot in ("instid0", "instid1"):
        if kind := _DELAYS.get(fields.get(f"{slot}Type", "")):
            parts.append(f"{slot}({kind}_{fields.get(f'{slot}Distance')})")
    if (skip := fields.get("instSkip", "0")) != "0" and is_number(skip):
        parts.append("instskip(NEXT)" if skip == "1" else f"instskip(SKIP_{int(skip) - 1})")
    return " | ".join(parts) or "0"


def _modifier(field: re.Match[str], sources: list[str], target: Target) -> str:
    """The text of one field, unless it is one that changes a source."""
    name, value = field[1], field[2].strip('"')
    if name == "dppCtrl" and is_number(value):
        return dpp_control_text(int(value), target)
    if name in ("rowMask", "bankMask"):
        return f"{name[:-4]}_mask:{value}"
    if field[2].lower() in _DEFAULTS or name in ("na", "numNegSrcs", "isDPP8"):
        return ""
    if name in _FLAGS or name == "text":
        return _FLAGS.get(name, value)
    if name in _SETTINGS:
        return f"{_SETTINGS[name]}:{value}"
    if name == "omod" and is_number(value) and int(value) < len(OUTPUT_SCALES):
        return OUTPUT_SCALES[int(value)]
    if (sign := re.fullmatch(r"(neg|abs)_src(\d)", name)) and int(sign[2]) < len(sources):
        source = sources[int(sign[2])]
        is_negated = source.startswith("neg(")
        sources[int(sign[2])] = f"neg(abs({source[4:]})" if is_negated else f"{sign[1]}({source})"
        return ""
    raise StirSyntaxError(field.start(1) + 1, f"there is no modifier {name} that can be {value}")


def _completed(mnemonic: str, results: list[str], sources: list[str], target: Target) -> list[str]:
    """With the operands that .stir leaves out or writes in its own way."""
    if mnemonic in families.BUFFER_ATOMIC:
        results = []
    if mnemonic in families.BUFFER and sources[-1:] == ["0"] and target.has(Feature.REGISTER_SOFFSET):
        sources = [*sources[:-1], "null"]
    if mnemonic in families.GLOBAL and sources and sources[-1].startswith("v"):
        sources = [*sources, "off"]
    return results + sources


def to_stir(statement: Statement, is_wide: bool, target: Target, wave_size: int) -> str:
    instruction = statement.instruction
    spelling = (is_wide and high_vgprs.raised(statement.spelling, instruction)) or statement.spelling
    first, pair, second = (spelling or " ".join(without_comments(statement.text).split())).partition(" :: ")
    word, _, rest = first.partition(" ")
    mnemonic = word.removesuffix("_e32")
    has_operands = statement.is_opaque or bool(instruction.sources or instruction.destinations)
    operands, others = _split(rest, has_operands=has_operands)
    if mnemonic in ("s_waitcnt", "s_wait_alu", "s_waitcnt_depctr", "s_delay_alu"):
        operands, others = [rest], []
    only_exec = mnemonic in families.CMPX and target.has(Feature.CMPX_WRITES_ONLY_EXEC)
    count = 0 if only_exec or mnemonic in families.BUFFER_ATOMIC else len(instruction.destinations)
    results = operands[:count]
    sources = [f'"{each}"' if each == statement.symbol else each for each in operands[count:]]
    found = effects(instruction, target, wave_size)
    results += ["SCC0"] if found.writes & SCC_MASK else []
    sources += ["SCC0"] if found.reads & SCC_MASK else []

    attributes = _attributes(instruction.encoding, [*others, f":: {second}"] if pair else others)
    if instruction.mnemonic == "s_wait_tensorcnt":
        sources, attributes = [], [f"mod.swaittensorcnt = {{ tlcnt = {instruction.sources[0].index} }}"]
    elif instruction.mnemonic in families.SPLIT_WAIT:
        sources = [str(instruction.sources[0].index)]
    attributes += [f"mod.memtoken = {{ tokens = [{token_list(statement.tokens)}] }}"] if statement.tokens else []
    comment = trailing_comment(TOKENS_COMMENT.sub("", statement.text)).lstrip(" ;/")
    parts = (
        f"{', '.join(results)} =" if results else "",
        f'"st.{mnemonic}"({", ".join(sources)})',
        f"{{ {', '.join(attributes)} }}" if attributes else "",
        f"# {comment}" if comment else "",
    )
    return " ".join(filter(None, parts))


def _split(text: str, *, has_operands: bool) -> tuple[list[str], list[str]]:
    """Commas come between operands, and spaces before modifiers."""
    listed = re.match(rf"{_ITEM}(?:,\s*{_ITEM})*", text) if has_operands else None
    return re.findall(_ITEM, listed[0] if listed else ""), re.findall(_ITEM, text[listed.end() if listed else 0 :])


def _attributes(encoding: Encoding, modifiers: list[str]) -> list[str]:
    """What .stir has no field for is kept as assembly, in mod.asm."""
    attributes, values = [], dict(each.partition(":")[::2] for each in modifiers)
    for kind, names in _ATTRIBUTES.get(encoding, {}).items():
        fields = ["na = 2"] if "offset0" in values or "offset1" in values else []
        for name in names:
            if (value := values.pop(_FLAGS.get(name) or _SETTINGS[name], None)) is not None:
                fields.append(f"{name} = " + (f'"{value}"' if value[:1].isalpha() else value or "true"))
        attributes += [f"{kind} = {{ {', '.join(fields)} }}"] if fields else []
    rest = " ".join(each for each in modifiers if each.partition(":")[0] in values)
    return [*attributes, f'mod.asm = {{ text = "{rest}" }}'] if rest else attributes
