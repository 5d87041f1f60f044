"""`Rows` in memory. SQLite would take a quarter of the time of a small job."""

import threading
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Collection
from operator import itemgetter
from typing import get_args

from taskmill.local.rows import require_size
from taskmill.ports import Entry, Index, IndexKey, Key, Row

_INDEXES: tuple[Index, ...] = get_args(Index)


class MemoryRows:
    def __init__(self) -> None:
        self._rows: dict[Key, Row] = {}
        self._partitions: dict[str, list[Key]] = defaultdict(list)
        self._lists: dict[tuple[Index, str], list[tuple[int, Key]]] = defaultdict(list)
        """Each of these and of the partitions is kept sorted."""
        # A handler's own threads may send heartbeats.
        self._lock = threading.Lock()

    def get(self, key: Key) -> Row | None:
        return self._rows.get(key)

    def get_many(self, keys: Collection[Key]) -> dict[Key, Row]:
        with self._lock:
            return {key: self._rows[key] for key in keys if key in self._rows}

    def insert(self, row: Row) -> bool:
        with self._lock:
            if is_free := row.key not in self._rows:
                self._put(row)
            return is_free

    def swap(self, row: Row, seen: int) -> bool:
        with self._lock:
            if is_unchanged := row.key in self._rows and self._rows[row.key].updated_at == seen:
                self._put(row)
            return is_unchanged

    def report(self, key: Key, claim: str, report: str, place: IndexKey | None) -> Row | None:
        with self._lock:
            token, runner = claim.partition(".")[0], claim.rpartition(".")[0] + "."
            row = self._rows.get(key)
            if row is None or not (row.claim == token or runner <= (row.claim or "") <= claim):
                return None
            row = row._replace(claim=claim, report=report, queue=place or row.queue)
            return self._put(row._replace(updated_at=row.updated_at + 1))

    def delete(self, key: Key, seen: int | None = None) -> bool:
        with self._lock:
            if (row := self._rows.get(key)) is None or seen not in (None, row.updated_at):
                return seen is None
            self._put(row._replace(queue=None, listing=None))
            keys = self._partitions[key.pk]
            del self._rows[key], keys[bisect_left(keys, key)]
            return True

    def add(self, key: Key, members: Collection[str], expires_at: int) -> frozenset[str]:
        with self._lock:
            row = self._rows.get(key) or Row(key, 0, "")
            row = row._replace(members=row.members.union(members), expires_at=expires_at)
            return self._put(row).members

    def range(self, pk: str, *, start: str = "", limit: int) -> list[Row]:
        with self._lock:
            first = bisect_left(keys := self._partitions[pk], Key(pk, start))
            return [self._rows[key] for key in keys[first : first + limit]]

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
        with self._lock:
            places = self._lists[index, name]
            end = len(places) if until is None else bisect_right(places, until, key=itemgetter(0))
            if descending:
                end = min(end, bisect_left(places, (after.at, after.key))) if after else end
                page = places[max(end - limit, 0) : end][::-1]
            else:
                first = bisect_right(places, (after.at, after.key)) if after else 0
                page = places[first : min(first + limit, end)]
            entries = [Entry(key, at) for at, key in page]
            return entries, entries[-1] if len(entries) == limit else None

    def _put(self, row: Row) -> Row:
        require_size(row)
        if (old := self._rows.get(row.key)) is None:
            insort(self._partitions[row.key.pk], row.key)
        for index in _INDEXES:
            before, after = old and getattr(old, index), getattr(row, index)
            if before and before != after:
                places = self._lists[index, before.name]
                del places[bisect_left(places, (before.at, row.key))]
            if after and after != before:
                insort(self._lists[index, after.name], (after.at, row.key))
        self._rows[row.key] = row
        return row
