"""The table and the bucket. `world.call` adds the latency and the faults."""

from collections import defaultdict, deque
from math import inf
from operator import gt, lt

from taskmill.aws import rows as dynamodb
from taskmill.ports import MAX_ROW_BYTES, BlobDraft, Entry, Key, NoSuchBlob, Row, RowTooLarge
from taskmill.stack import SECOND
from tests.support import meter

PIECE_BYTES = 1_000_000


class Watched:
    """What the world and the checks know of a table."""

    def __init__(self):
        self.due = {}
        """The queue index as it will be, once it has caught up."""
        self.watchers = []

    def changed(self, key, old, new):
        if new and new.queue:
            self.due[key] = new.queue.at
        else:
            self.due.pop(key, None)
        for watcher in self.watchers:
            watcher(key, old, new)


class Table(Watched):
    def __init__(self, world):
        super().__init__()
        self._world = world
        self._call = world.call
        self._partitions = defaultdict(dict)
        self._lists = defaultdict(dict)
        """The indexes as readers see them: by index and list, the number of each key."""
        self._lagging = deque()

    def peek(self, key):
        return self._partitions[key.pk].get(key.sk)

    def _set(self, key, new):
        world, old = self._world, self.peek(key)
        if new is None:
            del self._partitions[key.pk][key.sk]
        elif _is_too_large(new):
            raise RowTooLarge
        else:
            self._partitions[key.pk][key.sk] = new
        for index in ("queue", "listing"):
            before, after = old and getattr(old, index), new and getattr(new, index)
            if before != after:
                lag = world.faults.index_lag_seconds * SECOND * world.rng.random() ** 3
                self._lagging.append((world.loop.now + lag, index, key, before, after))
        self.changed(key, old, new)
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

    def report(self, key, claim, report, place):
        def write():
            old, (token, runner, _) = self.peek(key), claim.split(".")
            held = (old and old.claim) or ""
            if held != token and not f"{token}.{runner}." <= held <= claim:
                return None
            new = old._replace(claim=claim, report=report, queue=place or old.queue)
            self._set(key, new._replace(updated_at=old.updated_at + 1))
            return self.peek(key)

        return self._call("swap", key, write)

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
            old = self.peek(key) or Row(key, 0, "")
            self._set(key, old._replace(members=old.members.union(members), expires_at=expires_at))
            return self.peek(key).members

        return self._call("add", key, write)

    def range(self, pk, *, start="", limit):
        def read():
            rows = self._partitions[pk]
            return [rows[sk] for sk in sorted(rows) if sk >= start][:limit]

        return self._call("range", pk, read)

    def index(self, index, name, *, until=None, after=None, limit, descending=False):
        world, entries = self._world, self._lists[index, name]
        start = after or Entry(Key("", ""), inf if descending else -1)

        def is_wanted(at, key):
            ahead = (lt if descending else gt)((at, key), (start.at, start.key))
            return ahead and (until is None or at <= until)

        def read():
            self._catch_up()
            places = ((at, key) for key, at in entries.items() if is_wanted(at, key))
            found = sorted(places, reverse=descending)
            size = limit
            if found and world.rng.random() < world.faults.short_page:
                size = world.rng.randrange(min(len(found), limit))
            page = [Entry(key, at) for at, key in found[:size]]
            return page, (page[-1] if page else start) if size <= len(found) else None

        # Most shards are empty, and interleaving their reads would only cost time.
        self._catch_up()
        return self._call("index", name, read) if entries else ([], None)

    def _catch_up(self):
        while self._lagging and self._lagging[0][0] <= self._world.loop.now:
            _, index, key, old, new = self._lagging.popleft()
            if old:
                del self._lists[index, old.name][key]
            if new:
                self._lists[index, new.name][key] = new.at


def _is_too_large(row):
    # Measuring a row exactly is slow, and few come near the limit.
    letters = len(row.body) + sum(map(len, row.members))
    return letters > MAX_ROW_BYTES // 8 and meter.item_bytes(dynamodb._item(row)) > MAX_ROW_BYTES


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
        size = min(len(data) // 2 + 1, PIECE_BYTES)
        yield from (data[start : start + size] for start in range(0, len(data), size))

    def draft(self, name):
        def read():
            if (draft := self.blobs.get(f"{name}.draft")) is None:
                return None
            return BlobDraft(len(draft), self.blobs.get(name, draft) != draft)

        return self._call("size_blob", name, read)

    def seal(self, name):
        def make():
            draft = self.blobs.get(f"{name}.draft")
            return draft is None or self.blobs.setdefault(name, draft) == draft

        return self._call("put_blob", name, make)

    def upload_url(self, name, seconds):
        return f"{name}.draft"

    def copy(self, source, target):
        self._call("copy_blob", source, lambda: self.blobs.__setitem__(target, self.peek(source)))
