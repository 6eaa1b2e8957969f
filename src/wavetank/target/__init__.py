"""Facts about each GPU. Other layers ask for a feature, never for a target's name."""

from wavetank.target.catalog import MAIN_TARGETS, TARGETS, target_for_machine, target_named, without_stepping
from wavetank.target.target import BufferDescriptor, CacheBits, Encodings, Feature, HazardSet, Target, WaitCounters

__all__ = [
    "MAIN_TARGETS",
    "TARGETS",
    "BufferDescriptor",
    "CacheBits",
    "Encodings",
    "Feature",
    "HazardSet",
    "Target",
    "WaitCounters",
    "target_for_machine",
    "target_named",
    "without_stepping",
]
