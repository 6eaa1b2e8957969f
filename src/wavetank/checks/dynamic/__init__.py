"""Checks that follow a launch's events."""

# Cached machine code holds the problems' numbers, so the checks must always be imported in the same order.
from wavetank.checks.dynamic import event_loop as event_loop
