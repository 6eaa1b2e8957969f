"""One line of assembly, or one of the things that a line expands to."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from wavetank.isa import Encoding, Instruction
from wavetank.isa.properties import Properties, properties_of

Tokens = frozenset[int]  # regions of LDS; none at all stands for any region
NO_TOKENS: Tokens = frozenset()
OPAQUE = Instruction(0, b"\xff\xff\xff\xff", ".long", Encoding.UNKNOWN)

TOKENS_COMMENT = re.compile(r"(?<![ \t])[ \t]*(?:;|//)[ \t]*tokens[ \t]*:([^;/\n]*)", re.IGNORECASE)


class LineKind(Enum):
    NOTE = auto()  # a comment, a blank line or a source location: it belongs with the next instruction
    LABEL = auto()
    DIRECTIVE = auto()  # it may change what later lines mean, so nothing moves across it
    INSTRUCTION = auto()


@dataclass(eq=False)
class Expansion:
    """Source text that stands for several statements, such as a macro call. It is printed while they are intact."""

    text: str
    members: list["Statement"] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Statement:
    """Never changed once it is in a program: an edit puts another in its place."""

    kind: LineKind
    text: str
    line: int = 0  # in the source; 0 if a pass made it
    instruction: Instruction = OPAQUE  # with VGPRs numbered up to 1023, and no address
    spelling: str = ""  # as LLVM prints the instruction, with macros and symbols resolved; or a label's name
    symbol: str = ""  # an operand that only the layout of the code decides, such as a branch's label
    tokens: Tokens = NO_TOKENS
    wide_text: str = ""  # the source, if it names VGPRs above 255, which `text` cannot
    successors: tuple[str, ...] | None = None  # where a .stir block says that it goes
    group: Expansion | None = None
    listed: str = ""  # a directive as LLVM prints it, with macros and symbols resolved
    part: int = 0  # for a switch of section: its number among those of the text, from 1

    @property
    def mnemonic(self) -> str:
        return self.instruction.mnemonic

    @property
    def properties(self) -> Properties:
        return properties_of(self.instruction)

    @property
    def is_opaque(self) -> bool:
        return self.kind is LineKind.INSTRUCTION and self.instruction.encoding is Encoding.UNKNOWN

    def copy(self) -> "Statement":
        """Of a new instruction, which is at no line."""
        return Statement(
            self.kind, self.text, 0, self.instruction, self.spelling, self.symbol, self.tokens, self.wide_text
        )

    def tagged(self, tokens: Tokens) -> "Statement":
        text = TOKENS_COMMENT.sub("", self.text) + tokens_comment(tokens)
        return replace(self, text=text, tokens=tokens, group=None)

    def commented(self, comment: str) -> "Statement":
        return replace(self, text=f"{self.text} ; {comment}", group=None)


def token_list(tokens: Tokens) -> str:
    return ",".join(map(str, sorted(tokens)))


def tokens_comment(tokens: Tokens) -> str:
    return f" ; tokens: {token_list(tokens)}" if tokens else ""


def overlap(one: Tokens, other: Tokens) -> bool:
    return not (one and other and one.isdisjoint(other))
