"""Identifies the source that this process is running, for caches of what that source generates."""

import hashlib
import time
from functools import cache
from pathlib import Path

# Before any other module of the package is read. A file's times come from a coarser clock.
_STARTED = time.time() - 0.1


@cache
def source_digest(*packages: str) -> str | None:
    """None if a file has changed since the process started, so that it may not be the one that was imported."""
    digest = hashlib.sha256()
    files = [path for name in packages for path in sorted((Path(__file__).parent / name).rglob("*.*"))]
    sources = [path for path in files if path.suffix in (".py", ".tsv")]
    try:
        for path in sources:
            digest.update(path.read_bytes())
            if path.stat().st_ctime > _STARTED:
                return None
    except OSError:
        return None
    return digest.hexdigest() if sources else None
