"""The table and the bucket. `world.call` adds the latency and the faults."""

from collections import defaultdict, deque

from taskmill.ports import MAX_ROW_BYTES, Entry, Key, NoSuchBlob, Row, RowTooLarge
from taskmill.stack import SECOND

BEFORE_ALL = Entry(Key("", ""), -1)


class Table:
    def __init__(self, world):
        self._world = world
        self._call = world.call
        self._partitions = defaultdict(dict)
        self._queues = defaultdict(dict)
        """The index as readers see it: by list, the due time of each key."""
        self._lagging = deque()
        self.due = {}
        """The index as it will be."""
        self.watchers = []

    def peek(self, key):
        return self._partitions[key.pk].get(key.sk)

    def _set(self, key, new):
        world, old = self._world, self.peek(key)
        if new is None:
            del self._partitions[key.pk][key.sk]
        elif len(new.body) > MAX_ROW_BYTES:
            raise RowTooLarge
        else:
            self._partitions[key.pk][key.sk] = new
        before, after = old and old.queue, new and new.queue
        if before != after:
            lag = world.faults.index_lag_seconds * SECOND * world.rng.random() ** 3
            self._lagging.append((world.loop.now + lag, key, before, after))
            if after:
                self.due[key] = after.at
            else:
                del self.due[key]
        for watcher in self.watchers:
            watcher(key, old, new)
        return True

    def get(self, key):
        return self._call("get", key, self.peek, key)

    def get_many(self, keys):
        def read():
            return {key: row for key in keys if (row := self.peek(key))}

        return self._call("get_many", len(keys), read)

    def insert(self, row):
        def write():
            return self.peek(row.key) is None and self._set(row.key, row)

        return self._call("insert", row.key, write)

    def swap(self, row, seen):
        return self._call("swap", row.key, self.swap_now, row, seen)

    def swap_now(self, row, seen):
        old = self.peek(row.key)
        return old is not None and old.updated_at == seen and self._set(row.key, row)

    def delete(self, key, seen=None):
        def write():
            old = self.peek(key)
            if old is None:
                return seen is None
            return seen in (None, old.updated_at) and self._set(key, None)

        return self._call("delete", key, write)

    def add(self, key, members, expires_at):
        assert members, "DynamoDB has no empty sets"

        def write():
            old = self.peek(key) or Row(key, 0, "", expires_at=expires_at)
            self._set(key, old._replace(members=old.members.union(members)))
            return self.peek(key).members

        return self._call("add", key, write)

    def range(self, pk, *, start="", limit):
        def read():
            rows = self._partitions[pk]
            return [rows[sk] for sk in sorted(rows) if sk >= start][:limit]

        return self._call("range", pk, read)

    def index(self, index, name, *, until=None, after=None, limit, descending=False):
        assert index == "queue" and not descending
        world = self._world

        def read():
            while self._lagging and self._lagging[0][0] <= world.loop.now:
                _, key, old, new = self._lagging.popleft()
                if old:
                    del self._queues[old.name][key]
                if new:
                    self._queues[new.name][key] = new.at
            start = after or BEFORE_ALL
            found = sorted(
                (at, key)
                for key, at in self._queues[name].items()
                if (until is None or at <= until) and (at, key) > (start.at, start.key)
            )
            size = limit
            if found and world.rng.random() < world.faults.short_page:
                size = world.rng.randrange(min(len(found), limit))
            page = [Entry(key, at) for at, key in found[:size]]
            return page, (page[-1] if page else start) if size <= len(found) else None

        # Most shards are empty, and interleaving their reads would only cost time.
        if not self._queues[name] and not self._lagging:
            return [], None
        return self._call("index", name, read)


class Bucket:
    def __init__(self, world):
        self._call = world.call
        self.blobs = {}

    def peek(self, name, span=None):
        if name not in self.blobs:
            raise NoSuchBlob(name)
        return self.blobs[name][slice(*span) if span else slice(None)]

    def put(self, name, data):
        self._call("put_blob", name, self.blobs.__setitem__, name, data)

    def get(self, name, span=None):
        return self._call("get_blob", name, self.peek, name, span)

    def size(self, name):
        def read():
            return len(self.blobs[name]) if name in self.blobs else None

        return self._call("size_blob", name, read)

    def stream(self, name):
        data = self.get(name)
        yield from (data[: len(data) // 2], data[len(data) // 2 :])

    def copy(self, source, target):
        self._call("copy_blob", source, lambda: self.blobs.__setitem__(target, self.peek(source)))
