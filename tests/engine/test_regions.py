"""Which buffers make one region."""

from wavetank.engine.memory.address_space import merged_ranges
from wavetank.engine.memory.host_arrays import Buffer


def test_ranges_that_touch_are_merged_only_if_they_touch_on_the_host_too():
    ranges = [(16, 24, 500), (0, 8, 100), (8, 16, 100), (24, 32, 100), (20, 20, 7)]
    buffers = [Buffer("", start, start, end, to_host, True, None) for start, end, to_host in ranges]
    assert merged_ranges(buffers) == [(0, 16, 100), (16, 24, 500), (24, 32, 100)]
