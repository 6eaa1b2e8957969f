"""The checks that read a launch's events."""
