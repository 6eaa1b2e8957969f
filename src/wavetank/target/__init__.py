"""Facts about each GPU. Other layers ask for a feature, never for a target's name."""

from wavetank.target.catalog import TARGETS, target_for_machine, target_named
from wavetank.target.model import Feature, Target

__all__ = ["TARGETS", "Feature", "Target", "target_for_machine", "target_named"]
