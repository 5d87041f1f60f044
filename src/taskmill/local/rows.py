"""`Rows` on SQLite. Any number of threads and processes may share one file."""

import os
import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from taskmill.local.disk import DiskFull
from taskmill.ports import (
    MAX_ROW_BYTES,
    Entry,
    Index,
    IndexKey,
    Key,
    Row,
    RowTooLarge,
    Unavailable,
)

FILE_FORMAT = 2
"""The version of the schema below, kept in the file's `user_version`."""

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS rows (
    pk TEXT, sk TEXT, updated_at INTEGER NOT NULL, body TEXT NOT NULL,
    queue TEXT, due INTEGER, listing TEXT, created_at INTEGER,
    expires_at INTEGER, members TEXT, format INTEGER NOT NULL, flag TEXT, claim TEXT, report TEXT,
    PRIMARY KEY (pk, sk)
);
CREATE INDEX IF NOT EXISTS queue ON rows (queue, due, pk, sk) WHERE queue IS NOT NULL;
CREATE INDEX IF NOT EXISTS listing ON rows (listing, created_at, pk, sk) WHERE listing IS NOT NULL;
PRAGMA user_version = {FILE_FORMAT};
COMMIT;
"""
_COLUMNS = (
    *("pk", "sk", "updated_at", "body", "queue", "due", "listing", "created_at"),
    *("expires_at", "members", "format", "flag", "claim", "report"),
)
_INSERT = f"INTO rows VALUES ({', '.join('?' * len(_COLUMNS))})"
_SWAP = (
    f"UPDATE rows SET {', '.join(f'{name} = ?{n}' for n, name in enumerate(_COLUMNS, 1) if n > 2)} "
    "WHERE pk = ?1 AND sk = ?2 AND updated_at = ?15"
)
_REPORT = "UPDATE rows SET updated_at = ?, claim = ?, report = ? WHERE pk = ? AND sk = ?"
_MOVE = "UPDATE rows SET queue = ?, due = ? WHERE pk = ? AND sk = ?"
_ADD = "UPDATE rows SET members = ?, expires_at = ? WHERE pk = ? AND sk = ?"
_GET = "SELECT * FROM rows WHERE pk = ? AND sk = ?"
_MEMBERS = "SELECT members FROM rows WHERE pk = ? AND sk = ?"
_AT = {"queue": "due", "listing": "created_at"}
_SWEPT_AT_ONCE = 2000

_MOST_LOG_PAGES = 16_000
"""The writer who makes the log this long syncs it, and every other writer waits meanwhile."""


class NewerFormat(Exception):
    """The file was written by a later release."""


class SqliteRows:
    """A commit reaches the operating system at once, and the disk at the next checkpoint.

    So it survives the death of any process, and a power cut loses the last moments only.
    An instance must not cross a fork.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._mutex = threading.Lock()
        # SQLite's own writers sleep and poll for their turn. On this file they queue in the kernel.
        self._lock_file = (
            None if path == ":memory:" else os.open(f"{path}-lock", os.O_CREAT | os.O_RDWR, 0o600)
        )
        self._db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute(f"PRAGMA wal_autocheckpoint = {_MOST_LOG_PAGES}")
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FILE_FORMAT:
            self.close()
            raise NewerFormat(f"{path} has format {version}; this release knows {FILE_FORMAT}.")
        if not version:
            with self._writing() as db:
                # Each write copies whole pages to the log, and most rows have under 1 KB.
                db.execute("PRAGMA page_size = 2048")
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(_SCHEMA)
        elif version < FILE_FORMAT:
            self._add_columns()

    def _add_columns(self) -> None:
        """Each release's table has the columns of the one before, and perhaps more after them."""
        with self._writing() as db, db:
            db.execute("BEGIN IMMEDIATE")
            for name in _COLUMNS[len(db.execute("PRAGMA table_info(rows)").fetchall()) :]:
                db.execute(f"ALTER TABLE rows ADD COLUMN {name} TEXT")
            db.execute(f"PRAGMA user_version = {FILE_FORMAT}")

    def close(self) -> None:
        with self._mutex:
            self._db.close()
            if self._lock_file is not None:
                os.close(self._lock_file)
                self._lock_file = None

    def checkpoint(self) -> None:
        """Sync the log while others go on writing, so that no writer has much left to sync."""
        # A full disk fails the next write too, and that tells the user.
        with suppress(Unavailable):
            self._read("PRAGMA wal_checkpoint(PASSIVE)", ())

    def get(self, key: Key) -> Row | None:
        found = self._read(_GET, key)
        return _row(found[0]) if found else None

    def get_many(self, keys: Collection[Key]) -> dict[Key, Row]:
        return {key: row for key in set(keys) if (row := self.get(key))}

    def insert(self, row: Row) -> bool:
        return self._write(f"INSERT OR IGNORE {_INSERT}", _values(row))

    def swap(self, row: Row, seen: int) -> bool:
        return self._write(_SWAP, (*_values(row), seen))

    def report(self, key: Key, claim: str, report: str, place: IndexKey | None) -> Row | None:
        token, runner = claim.partition(".")[0], claim.rpartition(".")[0] + "."
        with self._writing() as db, db:
            db.execute("BEGIN IMMEDIATE")
            row = _row(found) if (found := db.execute(_GET, key).fetchone()) else None
            if row is None or not (row.claim == token or runner <= (row.claim or "") <= claim):
                return None
            db.execute(_REPORT, (row.updated_at + 1, claim, report, *key))
            # SQLite would write the index's page again even for the same values.
            if place is not None and place != row.queue:
                db.execute(_MOVE, (*place, *key))
        return row._replace(
            updated_at=row.updated_at + 1, claim=claim, report=report, queue=place or row.queue
        )

    def delete(self, key: Key, seen: int | None = None) -> bool:
        sql = "DELETE FROM rows WHERE pk = ? AND sk = ? AND updated_at = coalesce(?, updated_at)"
        return self._write(sql, (*key, seen)) or seen is None

    def add(self, key: Key, members: Collection[str], expires_at: int) -> frozenset[str]:
        with self._writing() as db, db:
            db.execute("BEGIN IMMEDIATE")
            found = db.execute(_MEMBERS, key).fetchone()
            joined = _members(found and found[0]).union(members)
            values = _values(Row(key, 0, "", None, None, expires_at, joined))
            if found:
                db.execute(_ADD, (values[_COLUMNS.index("members")], expires_at, *key))
            else:
                db.execute(f"INSERT {_INSERT}", values)
        return joined

    def range(self, pk: str, *, start: str = "", limit: int) -> list[Row]:
        sql = "SELECT * FROM rows WHERE pk = ? AND sk >= ? ORDER BY sk LIMIT ?"
        return [_row(values) for values in self._read(sql, (pk, start, limit))]

    def index(
        self,
        index: Index,
        name: str,
        *,
        until: int | None = None,
        after: Entry | None = None,
        limit: int,
        descending: bool = False,
    ) -> tuple[list[Entry], Entry | None]:
        at, way = _AT[index], "DESC" if descending else "ASC"
        sql = f"SELECT pk, sk, {at} FROM rows WHERE {index} = ?"
        parameters: list[object] = [name]
        if after is not None:
            sql += f" AND ({at}, pk, sk) {'<' if descending else '>'} (?, ?, ?)"
            parameters += [after.at, *after.key]
        if until is not None:
            sql += f" AND {at} <= ?"
            parameters.append(until)
        sql += f" ORDER BY {at} {way}, pk {way}, sk {way} LIMIT ?"
        entries = [Entry(Key(pk, sk), n) for pk, sk, n in self._read(sql, [*parameters, limit])]
        return entries, entries[-1] if len(entries) == limit else None

    def delete_expired(self, now_seconds: int) -> None:
        """What DynamoDB's TTL does. It goes in slices, so that no writer waits for long."""
        scan = "SELECT rowid, expires_at < ? FROM rows WHERE rowid > ? ORDER BY rowid LIMIT ?"
        last = 0
        while page := self._read(scan, (now_seconds, last, _SWEPT_AT_ONCE)):
            first, last = page[0][0], page[-1][0]
            if any(expired for _, expired in page):
                sql = "DELETE FROM rows WHERE rowid BETWEEN ? AND ? AND expires_at < ?"
                self._write(sql, (first, last, now_seconds))

    def _read(self, sql: str, parameters: Sequence[object]) -> list[Any]:
        try:
            with self._mutex:
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise Unavailable(f"SQLite: {error}") from error

    def _write(self, sql: str, parameters: Sequence[object]) -> bool:
        with self._writing() as db:
            return db.execute(sql, parameters).rowcount > 0

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._mutex:
            if self._lock_file is not None:
                os.lockf(self._lock_file, os.F_LOCK, 0)
            try:
                yield self._db
            except sqlite3.OperationalError as error:
                # Past a quota, or a limit on a file's size, SQLite reports an I/O error.
                if error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                    raise DiskFull(error) from error
                raise Unavailable(f"SQLite: {error}") from error
            finally:
                if self._lock_file is not None:
                    os.lockf(self._lock_file, os.F_ULOCK, 0)


def _row(values: Sequence[Any]) -> Row:
    pk, sk, updated_at, body, queue, due, listing, created_at, expires_at, members, *rest = values
    return Row(
        Key(pk, sk),
        updated_at,
        body,
        None if queue is None else IndexKey(queue, due),
        None if listing is None else IndexKey(listing, created_at),
        expires_at,
        _members(members),
        *rest,
    )


def _members(text: str | None) -> frozenset[str]:
    return frozenset(msgspec.json.decode(text) if text else ())


def _values(row: Row) -> tuple[object, ...]:
    members = msgspec.json.encode(row.members).decode() if row.members else None
    require_size(row)
    return (
        *row.key,
        row.updated_at,
        row.body,
        *(row.queue or (None, None)),
        *(row.listing or (None, None)),
        row.expires_at,
        members,
        row.format,
        row.flag,
        row.claim,
        row.report,
    )


def require_size(row: Row) -> None:
    """Raises `RowTooLarge` where DynamoDB would."""
    # A character takes four bytes at most, so nearly every row is spared the exact sum.
    letters = len(row.body) + sum(map(len, row.members))
    if letters > MAX_ROW_BYTES // 8 and _size(row) > MAX_ROW_BYTES:
        raise RowTooLarge(f"Row {row.key} has {_size(row):,} bytes.")


def _size(row: Row) -> int:
    """As DynamoDB counts an item: each attribute's name, and its value."""
    places = (*(row.queue or (None, None)), *(row.listing or (None, None)))
    members = "".join(row.members) or None
    values = (*row.key, row.updated_at, row.body, *places, row.expires_at, members, *row[-4:])
    return sum(
        len(name) + (len(value.encode()) if isinstance(value, str) else _number_size(value))
        for name, value in zip(_COLUMNS, values, strict=True)
        if value is not None
    )


def _number_size(number: int) -> int:
    return (len(str(abs(number)).strip("0")) + 1) // 2 + 1
