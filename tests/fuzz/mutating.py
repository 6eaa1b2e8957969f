"""Small damage to bytes and to text."""

import re

EDGES = (0, 1, 2, 3, 4, 63, 64, 65, 127, 128, 255, 256, 1023, 1024, 4096, 0xFFFF, 0x10000, 1 << 24, (1 << 30) - 4096)
EDGES += (0x7FFFFFFF, 0x80000000, 0xFFFFFFFC, 0xFFFFFFFF, 1 << 32, 1 << 63, (1 << 64) - 1)
_WORD = re.compile(r"\w+|[^\w\s]|[ \t]+")
_ODD_WORDS = (
    *"\"'\\;#:,()[]{}|-+*/=@^.%<>!\t\r\f\xa0\u2028\udc80é٣²",
    "/*",
    "*/",
    "//",
    "::",
    "",
    "-1",
    "0x",
    "9" * 5000,
)


def mutated_bytes(chance, data):
    if chance.random() < 0.05:
        return data[: chance.randrange(len(data) + 1)]
    result = bytearray(data)
    for _ in range(chance.choice([1, 1, 1, 2, 8]) if data else 0):
        size = chance.choice([1, 1, 2, 4, 8])
        offset = chance.randrange(len(data)) // size * size
        old = int.from_bytes(result[offset : offset + size], "little")
        flipped, nudged = old ^ 1 << chance.randrange(8 * size), old + chance.choice([-64, -4, -1, 1, 4, 64])
        new = chance.choice([flipped, nudged, chance.choice(EDGES), chance.getrandbits(64)]) % 256**size
        result[offset : offset + size] = new.to_bytes(size, "little")
    return bytes(result[: len(data)])


def mutated_text(chance, text, other_lines):
    """Whole lines move, go or come from `other_lines`, and words change."""
    lines = text.split("\n")
    for _ in range(chance.choice([0, 1, 1, 2, 3, 6])):
        place, kind = chance.randrange(len(lines)), chance.randrange(10)
        if kind < 3:
            lines.insert(place, chance.choice(other_lines))
        elif kind == 3:
            lines.insert(place, chance.choice(lines))
        elif kind == 4:
            moved = lines.pop(place)
            lines.insert(chance.randint(0, len(lines)), chance.choice([moved, ""]))
        elif kind == 5:
            lines[place : place + 2] = [" ".join(lines[place : place + 2])]
        else:
            lines[place] = _mutated_line(chance, lines[place], chance.choice(other_lines))
    return "\n".join(lines)


def _mutated_line(chance, line, other):
    words = _WORD.findall(line) or [""]
    place, kind = chance.randrange(len(words)), chance.randrange(12)
    if kind < 4:
        numbers = [at for at, word in enumerate(words) if re.search(r"\d$", word)]
        place = chance.choice(numbers or [place])
        words[place] = words[place].rstrip("0123456789") + str(chance.choice([*EDGES, *range(12)]))
    elif kind < 6:
        words[place] = chance.choice(_WORD.findall(other) or [""])
    elif kind < 9:
        words[place : place + chance.randrange(2)] = [chance.choice(_ODD_WORDS)]
    elif kind == 9:
        words[place] = words[place].upper()
    elif kind == 10:
        del words[place:]
    else:  # which shows any pattern that backtracks
        words[place:place] = words[place : place + chance.randint(1, 3)] * chance.choice([2, 40, 20_000])
    return "".join(words)
