"""Cutting source text into the pieces that the assembler takes one at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMENT_OR_STRING = re.compile(
    r'"(?:[^"\\\n]|\\.)*"|/\*.*?(?:\*/|\Z)|(?:;|//|^[ \t]*\#)[^\n]*', re.DOTALL | re.MULTILINE
)
_RAW_BLOCK = re.compile(r"(^[ \t]*\.amdgpu_metadata\b.*?^[ \t]*\.end_amdgpu_metadata\b)", re.DOTALL | re.MULTILINE)
LABELS = re.compile(r'(?:[ \t]*(?:[\w.$]+|"[^"]*")[ \t]*:(?!:))+')
is_number = re.compile(r"0|[1-9][0-9]{0,8}").fullmatch  # with a leading zero it would be octal
_OPENERS = (".macro", ".rept", ".rep", ".irp", ".irpc", ".amdhsa_kernel", ".amdgpu_metadata", ".amd_kernel_code_t")
_CLOSERS = (".endm", ".endmacro", ".endr", ".end_amdhsa_kernel", ".end_amdgpu_metadata", ".end_amd_kernel_code_t")
_NESTING = dict.fromkeys(_OPENERS, 1) | dict.fromkeys(_CLOSERS, -1)
_COMMENT_CONTINUES = "\0"
_NO_BREAK_SPACE = "\xa0"
_NO_BREAK_SPACE_OUTSIDE_TEXT = re.compile(f"{_COMMENT_OR_STRING.pattern}|{_NO_BREAK_SPACE}", _COMMENT_OR_STRING.flags)

_DEFINITION = re.compile(
    r"^[ \t]*(?:([\w.$]+)[ \t]*[:=]|\.(?:set|equ|equiv)[ \t]+([\w.$]+)|\.macro[ \t]+([\w.$]+))",
    re.MULTILINE | re.IGNORECASE,
)
_CAPITAL = re.compile("[A-Z]")
_KEYWORD = re.compile(
    r"(?<![\w.$\\@])(?:"
    r"(?:[vsa]|acc|ttmp)(?:\d+(?:\.[lh])?\b|(?=\[))"
    r"|(?:vcc|exec|flat_scratch|xnack_mask)(?:_lo|_hi|z)?\b|src_\w+|v_dual_\w+"
    r"|(?:m0|scc|null|off|offen|idxen|glc|slc|dlc|sc0|sc1|nt|nv|lds|gds|tfe|clamp|row_(?:half_)?mirror)\b"
    r"|matrix_[ab]_reuse\b|[a-z]\w*(?=\(|:(?!:))(?![^\[]*\])"
    r")",
    re.IGNORECASE,
)
_FIRST_WORD = re.compile(r"[ \t]*([\w.$]+)")


class Piece(NamedTuple):
    """A line, or the lines of a block such as a macro's definition."""

    line: int
    text: str
    code: str  # the text with its comments blanked out

    def lines(self) -> Iterator["Piece"]:
        """A comment that has several lines leaves them as one."""
        number, offset = self.line, 0
        for code in self.code.split("\n"):
            text = self.text[offset : offset + len(code)]
            yield Piece(number, text, code)
            number, offset = number + text.count("\n") + 1, offset + len(text) + 1


def _blanked(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == '"' or (text.startswith("/*") and not text.endswith("*/", 2)):  # the assembler reports that
        return text
    return " " * len(text) if "\n" not in text else re.sub(r".", " ", text).replace("\n", _COMMENT_CONTINUES)


def without_comments(text: str) -> str:
    """Everything else stays in its column."""
    parts = _RAW_BLOCK.split(text)
    parts[::2] = [_COMMENT_OR_STRING.sub(_blanked, part) for part in parts[::2]]
    return "".join(parts)


def trailing_comment(text: str) -> str:
    """With the space before it."""
    comments = (match for match in _COMMENT_OR_STRING.finditer(text) if match[0].startswith((";", "//")))
    return next((f" {match[0]}" for match in comments), "")


def first_word(code: str) -> str:
    """The mnemonic, directive or macro name, after any labels."""
    labels = LABELS.match(code) if ":" in code else None
    word = _FIRST_WORD.match(code, labels.end() if labels else 0)
    return word[1] if word else ""


def defined_symbols(code: str) -> set[str]:
    """Labels and macros too."""
    return {name for names in _DEFINITION.findall(code) for name in names}


def pieces(text: str) -> Iterator[Piece]:
    """Mnemonics, registers and modifiers come out in lower case, which is all that LLVM takes."""
    if _NO_BREAK_SPACE in text:  # as in text that was copied from a web page
        text = _NO_BREAK_SPACE_OUTSIDE_TEXT.sub(lambda match: " " if match[0] == _NO_BREAK_SPACE else match[0], text)
    code = without_comments(text)
    symbols = defined_symbols(code)
    has_includes = ".include" in code  # which may define macros with any name
    held: list[tuple[str, str]] = []
    depth, offset, number, is_metadata = 0, 0, 1, False
    for line_code in code.removesuffix("\n").split("\n") if text else ():
        line = text[offset : offset + len(line_code)]
        offset += len(line) + 1
        line_code, word = line_code.replace(_COMMENT_CONTINUES, " "), first_word(line_code)
        if word and not is_metadata and _CAPITAL.search(line_code):
            line, line_code = _lower_case(line, line_code, word, symbols, has_includes and word[0] != ".")
        if word.startswith("."):
            depth += _NESTING.get(word := word.lower(), 0)
            is_metadata = word == ".amdgpu_metadata" or (is_metadata and word not in _CLOSERS)
        held.append((line, line_code))
        if depth <= 0:
            if len(held) > 1:
                line, line_code = map("\n".join, zip(*held, strict=True))
            yield Piece(number, line, line_code)
            depth, number, held = 0, number + line.count("\n") + 1, []
    if held:
        yield Piece(number, *map("\n".join, zip(*held, strict=True)))


def _lower_case(line: str, code: str, word: str, symbols: set[str], may_be_macro: bool) -> tuple[str, str]:
    labels = LABELS.match(code)
    start = code.index(word, labels.end() if labels else 0)
    end = start + len(word)
    spans = [] if may_be_macro or word in symbols else [(start, end)]
    if not word.startswith("."):
        spans += [match.span() for match in _KEYWORD.finditer(code, end) if match[0] not in symbols]
    for start, end in spans:
        if (lower := code[start:end].lower()) != code[start:end]:
            line, code = line[:start] + lower + line[end:], code[:start] + lower + code[end:]
    return line, code
