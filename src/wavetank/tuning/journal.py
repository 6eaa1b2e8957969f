"""What has been worked out so far, in one SQLite file. A kill at any moment leaves all that was put in it."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wavetank.errors import InputError

FORMAT = 1
_APPLICATION = int.from_bytes(b"wvtk")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE results (key BLOB PRIMARY KEY, value BLOB NOT NULL);
COMMIT;
"""


class Journal:
    """`results` are those of pure functions, by a digest of all that they depend on, wavetank's own source included.

    So only the code that wrote a result ever reads it, and what is in one is no part of the format.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def result(self, *key: object) -> bytes | None:
        row = self.database.execute("SELECT value FROM results WHERE key = ?", (_digest(key),)).fetchone()
        return row[0] if row else None

    def keep(self, value: bytes, *key: object) -> None:
        self.database.execute("REPLACE INTO results VALUES (?, ?)", (_digest(key), value))

    def fact(self, name: str) -> str | None:
        """There are "files", and in a journal without records, "target"."""
        row = self.database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    @property
    def files(self) -> set[str]:
        """Those that were written beside the journal."""
        return set((self.fact("files") or "").splitlines())

    @files.setter
    def files(self, names: set[str]) -> None:
        self.database.execute("REPLACE INTO facts VALUES (?, ?)", ("files", "\n".join(sorted(names))))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.database.execute("BEGIN")
        with self.database:
            yield


def _digest(key: object) -> bytes:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).digest()


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """Open a journal, and keep it locked until it is closed."""
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.executescript("BEGIN EXCLUSIVE; COMMIT")
            if not database.execute("SELECT * FROM sqlite_master").fetchone():
                database.executescript(_SCHEMA)
            _check_format(database, path)
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            yield Journal(database)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"another search is using {path.parent}") from None
        is_damaged = error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        raise InputError(f"{path}: {error}{'; use another folder to start afresh' if is_damaged else ''}") from None


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    application, found = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application != _APPLICATION:
        raise InputError(f"{path} is not a journal of wavetank's")
    if found != FORMAT:
        raise InputError(f"{path} has format version {found}; this wavetank reads {FORMAT}")
