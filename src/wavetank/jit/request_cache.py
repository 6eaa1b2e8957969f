"""Finds cached code by what it is for.

Compiled code is filed under its source, but writing that source is most of what a first launch costs. So the cache
also records which code each request led to, for as long as the files that generate code stay the same.
"""

import hashlib
from collections.abc import Callable

from wavetank.jit.linker import Routine, load_cached, toolchain
from wavetank.support import disk_cache as disk
from wavetank.support.source_digest import source_digest


def routine_name(request: str, build: Callable[[], Routine]) -> str:
    """Load a routine, and name it for `load_cached`.

    `request` must spell out all that `build` depends on, besides wavetank's source and the host.
    """
    key = _key(request)
    known = disk.read(key) if key else None
    if known and load_cached(known.decode()):
        return known.decode()
    name = build().load()
    if key and not known:
        disk.write(key, name.encode())
    return name


def remembered_number(request: str, work_out: Callable[[], int]) -> int:
    key = _key(request)
    if key and (text := disk.read(key)):
        return int(text)
    number = work_out()
    if key:
        disk.write(key, b"%d" % number)
    return number


def _key(request: str) -> str | None:
    source = source_digest("engine", "jit", "semantics", "isa", "target", "support")  # the last lays out records
    return source and "r" + hashlib.sha256(f"{source} {toolchain()} {request}".encode()).hexdigest()[:40]
