"""The engine's memory, as far as front ends need it."""

from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import PAGE, Allocation, Bytes, Withheld, whole_pages
from wavetank.engine.memory.device_block import DeviceBlock
from wavetank.engine.memory.host_arrays import Buffer, buffer_of, is_array

__all__ = [
    "PAGE",
    "AddressSpace",
    "Allocation",
    "Buffer",
    "Bytes",
    "DeviceBlock",
    "Withheld",
    "buffer_of",
    "is_array",
    "whole_pages",
]
