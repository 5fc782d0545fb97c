"""Temporary storage: a folder, and a dictionary for lists that are as long as the corpus."""

import pickle
import sqlite3
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from asrkit.errors import AsrkitError


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder in TMPDIR. Windows cannot remove a file that is still open, which is no error."""
    with tempfile.TemporaryDirectory(prefix="asrkit-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class DiskDict[Value]:
    """A dictionary on disk. It takes about 2 MB of memory at any size, and sorts its keys."""

    def __init__(self) -> None:
        # SQLite makes a nameless file in TMPDIR, once its cache is full.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._run("PRAGMA journal_mode = OFF")
        self._run("CREATE TABLE items (key TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID")
        self._length = 0

    def add(self, key: str, value: Value) -> bool:
        """Store a value, unless the key is taken. Say whether it was stored."""
        added = self._run("INSERT OR IGNORE INTO items VALUES (?, ?)", key, pickle.dumps(value))
        self._length += added.rowcount
        return bool(added.rowcount)

    def update(self, key: str, value: Value) -> None:
        """Replace the value of a key that is there."""
        self._run("UPDATE items SET value = ? WHERE key = ?", pickle.dumps(value), key)

    def get(self, key: str) -> Value | None:
        """A key's value, if it has one."""
        query = "SELECT value FROM items WHERE key = ?"
        found = self._length and self._run(query, key).fetchone()
        return pickle.loads(found[0]) if found else None

    def items(self) -> Iterator[tuple[str, Value]]:
        """Each key with its value."""
        for key, value in self._run("SELECT key, value FROM items ORDER BY key"):
            yield key, pickle.loads(value)

    def values(self) -> Iterator[Value]:
        """In the order of their keys."""
        return (value for _, value in self.items())

    def __contains__(self, key: str) -> bool:
        query = "SELECT 1 FROM items WHERE key = ?"
        return bool(self._length and self._run(query, key).fetchone())

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[str]:
        for (key,) in self._run("SELECT key FROM items ORDER BY key"):
            yield key

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise AsrkitError(
                f"cannot write a list to TMPDIR, or /var/tmp if that is unset: {error}. Check its "
                "permissions and free space."
            ) from error
