"""Explains a launch's speed: exact counts from the event stream, and models of the caches and of time."""
