"""DynamoDB in memory: as much as the adapter uses, with the sizes and units that emulators lack.

It passes the `Rows` contract. Any other operation or expression, Scan included, is an error.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from math import inf

from taskmill.aws.rows import SORTED_BY
from taskmill.ports import MAX_ROW_BYTES
from tests.support import meter

PAGE_BYTES = 1024 * 1024


class Refusal(Exception):
    """An error reply from a service."""

    def __init__(self, status, code, message=""):
        super().__init__(code)
        self.status, self.code, self.message = status, code, message


class Table:
    def __init__(self, usage):
        self.items = {}
        self.most_items = lambda asked: asked
        """How many of a batch's keys, or of a page's items, are served. Tests shorten them."""
        self._usage = usage
        self._sizes = {}
        self._partitions = defaultdict(list)
        self._lists = defaultdict(list)

    @property
    def stored_bytes(self):
        return sum(self._sizes.values())

    def get_item(self, TableName, Key, ConsistentRead=False):
        key = _key(Key)
        size = self._sizes.get(key, 0)
        self._usage["read_units"] += meter.read_units(size, consistent=ConsistentRead)
        return {"Item": self.items[key]} if key in self.items else {}

    def batch_get_item(self, RequestItems):
        ((name, wanted),) = RequestItems.items()
        keys = wanted["Keys"]
        if not 1 <= len(keys) <= 100 or len(set(map(_key, keys))) < len(keys):
            raise Refusal(400, "ValidationException", "Too many, too few or repeated keys")
        served = self.most_items(len(keys))
        found = [self.get_item(name, key, wanted.get("ConsistentRead")) for key in keys[:served]]
        left = {name: wanted | {"Keys": keys[served:]}} if keys[served:] else {}
        items = [reply["Item"] for reply in reversed(found) if reply]
        return {"Responses": {name: items}, "UnprocessedKeys": left}

    def put_item(self, TableName, Item, **condition):
        self._write(_key(Item), Item, **condition)
        return {}

    def delete_item(self, TableName, Key, **condition):
        self._write(_key(Key), None, **condition)
        return {}

    def update_item(self, TableName, Key, UpdateExpression, ExpressionAttributeValues, **more):
        if UpdateExpression.startswith("SET"):
            return self._report(Key, UpdateExpression, ExpressionAttributeValues, more)
        assert UpdateExpression == "ADD #members :new SET expires_at = :expiry, #format = :format"
        values, old = ExpressionAttributeValues, self.items.get(_key(Key), Key)
        members = {*old.get("members", {"SS": ()})["SS"], *values[":new"]["SS"]}
        new = old | {
            "members": {"SS": list(members)},
            "expires_at": values[":expiry"],
            "format": values[":format"],
        }
        self._write(_key(Key), new)
        return {"Attributes": new}

    def _report(self, key, expression, values, more):
        names = list(more["ExpressionAttributeNames"].values())
        changes = ", ".join(f"#{name} = :{name}" for name in names)
        assert expression == f"SET {changes} ADD updated_at :one"
        old = self.items.get(_key(key), key)
        version = {"N": str(int(old.get("updated_at", {"N": 0})["N"]) + 1)}
        new = old | {name: values[f":{name}"] for name in names} | {"updated_at": version}
        self._write(
            _key(key),
            new,
            ConditionExpression=more["ConditionExpression"],
            ExpressionAttributeValues=values,
        )
        assert more["ReturnValues"] == "ALL_NEW"
        return {"Attributes": new}

    def _write(self, key, new, ConditionExpression=None, ExpressionAttributeValues=None):
        old, size = self.items.get(key), meter.item_bytes(new or {})
        if size > MAX_ROW_BYTES:
            message = "Item size has exceeded the maximum allowed size"
            raise Refusal(400, "ValidationException", message)
        self._usage["write_units"] += meter.write_units(self._sizes.get(key, 0), size)
        if not _holds(ConditionExpression, ExpressionAttributeValues, old):
            self._usage["failed_conditions"] += 1
            raise Refusal(400, "ConditionalCheckFailedException")
        for index in SORTED_BY:
            before, after = _place(old, index), _place(new, index)
            self._usage["write_units"] += meter.index_units(before, after)
            if before and before != after:
                entries = self._lists[index, before[0]]
                del entries[bisect_left(entries, (before[1], *key))]
            if after and before != after:
                insort(self._lists[index, after[0]], (after[1], *key))
        if new:
            self.items[key], self._sizes[key] = new, size
            if not old:
                insort(self._partitions[key[0]], key[1])
        elif old:
            del self.items[key], self._sizes[key]
            sort_keys = self._partitions[key[0]]
            del sort_keys[bisect_left(sort_keys, key[1])]

    def query(self, Limit, IndexName=None, ConsistentRead=False, ExclusiveStartKey=None, **query):
        if IndexName:
            assert not ConsistentRead
            found = self._in_index(IndexName, ExclusiveStartKey, Limit, **query)
        else:
            found = self._in_partition(ExclusiveStartKey, Limit, **query)
        # Nothing can be cut from a page that the key to go on from would not repeat.
        most = self.most_items(Limit) or (0 if ExclusiveStartKey else 1)
        page, size = [], 0
        for item in found[:most]:
            if size < PAGE_BYTES:
                page.append(item)
                size += meter.item_bytes(item)
        self._usage["read_units"] += meter.read_units(size, consistent=ConsistentRead)
        if len(page) == len(found) < Limit:
            return {"Items": page}
        last = page[-1] if page else ExclusiveStartKey
        named = last if IndexName else {"pk": last["pk"], "sk": last["sk"]}
        return {"Items": page, "LastEvaluatedKey": named}

    def _in_partition(self, after, limit, KeyConditionExpression, ExpressionAttributeValues, **_):
        assert KeyConditionExpression in ("pk = :pk", "pk = :pk AND sk >= :start")
        pk = ExpressionAttributeValues[":pk"]["S"]
        sort_keys = self._partitions[pk]
        first = bisect_left(sort_keys, ExpressionAttributeValues.get(":start", {"S": ""})["S"])
        if after:
            first = bisect_right(sort_keys, after["sk"]["S"])
        return [self.items[pk, sk] for sk in sort_keys[first : first + limit]]

    def _in_index(self, index, after, limit, KeyConditionExpression, ScanIndexForward, **query):
        assert KeyConditionExpression in ("#list = :list", "#list = :list AND #at <= :until")
        values = query["ExpressionAttributeValues"]
        entries = self._lists[index, values[":list"]["S"]]
        until = int(values[":until"]["N"]) if ":until" in values else inf
        first, end = 0, bisect_left(entries, (until + 1,))
        if after:
            mark = (_place(after, index)[1], *_key(after))
            if mark[0] > until:
                raise Refusal(400, "ValidationException", "The starting key is out of bounds")
            if ScanIndexForward:
                first = bisect_right(entries, mark)
            else:
                end = bisect_left(entries, mark)
        positions = range(first, end)[:: 1 if ScanIndexForward else -1][:limit]
        projected = ("pk", "sk", index, SORTED_BY[index])
        return [{name: self.items[entries[at][1:]][name] for name in projected} for at in positions]


def _key(item):
    return item["pk"]["S"], item["sk"]["S"]


def _place(item, index):
    return (item[index]["S"], int(item[SORTED_BY[index]]["N"])) if item and index in item else None


def _holds(condition, values, old):
    if condition == "updated_at = :seen":
        return old is not None and old.get("updated_at") == values[":seen"]
    if condition == "#claim = :token OR #claim BETWEEN :runner AND :claim":
        token, low, high = (values[name]["S"] for name in (":token", ":runner", ":claim"))
        held = (old or {}).get("claim", {}).get("S")
        return held is not None and (held == token or low <= held <= high)
    assert condition in (None, "attribute_not_exists(pk)")
    return condition is None or old is None
