"""Formatting a device printf's message. The expected texts follow the C standard."""

import struct

import pytest

from wavetank.engine.printf import format_message


def word(value):
    if isinstance(value, bytes):
        return value + bytes(8 - len(value) % 8)
    return struct.pack("<d", value) if isinstance(value, float) else struct.pack("<Q", value % (1 << 64))


@pytest.mark.parametrize(
    ("pattern", "arguments", "expected"),
    [
        (b"%d %u %lld", [0xFFFFFFFF, -1, -(2**40)], b"-1 4294967295 -1099511627776"),
        (b"%hhd %hu %zu", [0x180, 0x12345, 2**63], b"-128 9029 9223372036854775808"),
        (b"%#o %#06x %-4X|%+.3i", [8, 255, 171, 5], b"010 0x00ff AB  |+005"),
        (b"%f %.2e %g %8.3f", [0.5, 1234.0, 1e-5, float("inf")], b"0.500000 1.23e+03 1e-05      inf"),
        (b"%s|%.2s|%c|%d", [b"eight ch", b"abc", 65, 7], b"eight ch|ab|A|7"),
        (b"%*d|%*d|%.*f", [4, 1, -4, 2, 1, 0.75], b"   1|2   |0.8"),
        (b"100%% %d %d", [1], b"100% 1 %d"),
        (b"%n %s", [], b"%n %s"),
        (b"%999999999d", [1], b" " * 4095 + b"1"),
    ],
    ids=range(9),
)
def test_conversions(pattern, arguments, expected):
    assert format_message(b"".join(map(word, [pattern, *arguments]))) == expected
