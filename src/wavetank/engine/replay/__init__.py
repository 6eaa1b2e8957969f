"""Run a launch again, to ask about accesses that were only later known to matter; see docs/internals/replay.md.

`journal` keeps what the launch overwrote, and `replayer` runs it again on a copy of that. `marks` name the accesses in
question. A marked read gives undefined bits, and for a marked write `provenance` notes what the value was made from.
"""
