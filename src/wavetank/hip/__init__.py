"""Runs unmodified HIP programs: a stand-in libamdhip64 in the program forwards each call to a runtime here."""
