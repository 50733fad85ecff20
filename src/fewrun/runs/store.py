"""Every run of a study, in one SQLite file."""

import hashlib
import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from fewrun.errors import FewrunError, InputError
from fewrun.model import Evaluation
from fewrun.runs.encoding import decode, encode

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"fewr")
_WAY_OUT = "move it away to start afresh, or choose another output folder"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS runs (
    key TEXT PRIMARY KEY,  -- a digest of the next two columns
    fingerprint TEXT NOT NULL,
    inputs TEXT NOT NULL,
    error TEXT,            -- why the run failed; the columns below are then empty
    record TEXT,
    arrays BLOB,
    checksum INTEGER
)"""


class RunStore:
    """Runs by the model's fingerprint and the exact inputs. With no path, it lives in memory.

    Each `put` is a transaction of its own, and any thread may call it.
    """

    def __init__(self, path: Path | str | None = None) -> None:
        self.path = None if path is None else Path(path)
        self._lock = threading.Lock()
        with self._guarded():
            if self.path is not None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self.path or ":memory:", timeout=30, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self._connection.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def get(self, fingerprint: str, inputs: Mapping[str, float]) -> Evaluation | None:
        """The stored run, unless there is none or it failed."""
        query = "SELECT record, arrays, checksum FROM runs WHERE key = ? AND error IS NULL"
        with self._guarded():
            row = self._connection.execute(query, _identity(fingerprint, inputs)[:1]).fetchone()
        if row is None:
            return None
        record, arrays, checksum = row
        if not (isinstance(record, str) and isinstance(arrays, bytes) and _checksum(record, arrays) == checksum):
            raise InputError(f"{self.path}: the run store is damaged (a run fails its checksum); {_WAY_OUT}")
        return decode(record, arrays)

    def put(self, fingerprint: str, inputs: Mapping[str, float], evaluation: Evaluation) -> None:
        record, arrays = encode(evaluation)
        row = (*_identity(fingerprint, inputs), record, arrays, _checksum(record, arrays))
        with self._guarded():
            self._connection.execute("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, NULL, ?, ?, ?)", row)

    def put_failure(self, fingerprint: str, inputs: Mapping[str, float], error: str) -> None:
        """Record why a run failed. A success that another process stored meanwhile stays."""
        statement = (
            "INSERT INTO runs (key, fingerprint, inputs, error) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (key) DO UPDATE SET error = excluded.error WHERE error IS NOT NULL"
        )
        with self._guarded():
            self._connection.execute(statement, (*_identity(fingerprint, inputs), error))

    def _prepare(self) -> None:
        """Check the file before anything is written to it, and lay out a new one."""
        execute = self._connection.execute
        application, version, tables = execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            self._connection.executescript(
                f"BEGIN IMMEDIATE; {_SCHEMA}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {FORMAT}; COMMIT"
            )
        elif application != APPLICATION_ID:
            raise InputError(f"{self.path}: this database is not a run store; {_WAY_OUT}")
        elif version > FORMAT:
            raise InputError(
                f"{self.path}: the run store has format {version}, and this fewrun reads up to {FORMAT}; "
                "upgrade fewrun, or choose another output folder"
            )
        elif execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it fails SQLite's integrity check")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, sqlite3.ProgrammingError, OSError) as error:
            raise FewrunError(
                f"{self.path}: cannot use the run store ({error}); check that the folder can be written "
                "and that the disk has room"
            ) from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path}: the run store is damaged ({error}); {_WAY_OUT}") from error


def _identity(fingerprint: str, inputs: Mapping[str, float]) -> tuple[str, str, str]:
    """The first three columns. Adding 0.0 makes 1 and 1.0, and 0.0 and -0.0, the same input."""
    text = json.dumps({name: float(value) + 0.0 for name, value in inputs.items()}, sort_keys=True)
    return hashlib.sha256(f"{fingerprint}\n{text}".encode()).hexdigest(), fingerprint, text


def _checksum(record: str, arrays: bytes) -> int:
    return zlib.crc32(arrays, zlib.crc32(record.encode()))
