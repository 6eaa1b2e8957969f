"""Runs unmodified HIP programs: a shim libamdhip64 in the program forwards each call to a runtime here."""
