"""`Rows` on DynamoDB."""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

from taskmill.aws.clients import Clients
from taskmill.aws.errors import RequestFailed, ServiceUnavailable, request
from taskmill.ports import FORMAT, Clock, Entry, Index, IndexKey, Key, Parallel, Row, RowTooLarge

Item = dict[str, Any]

SORTED_BY: dict[Index, str] = {"queue": "due", "listing": "created_at"}
"""Each index is named after its partition key, and sorted by this number."""

EXPIRY = "expires_at"

TEXTS = ("flag", "claim", "report")

KEYS_PER_BATCH = 100
MOST_STALLS = 5
"""Batch replies in a row that leave every key unprocessed."""


class DynamoRows:
    def __init__(self, clients: Clients, table: str, each: Parallel, clock: Clock) -> None:
        self._clients = clients
        self._table = table
        self._each = each
        self._clock = clock

    def get(self, key: Key) -> Row | None:
        with request("dynamodb:GetItem", self._table):
            reply = self._clients.dynamodb.get_item(
                TableName=self._table, Key=_key_item(key), ConsistentRead=True
            )
        return _row(reply["Item"]) if "Item" in reply else None

    def get_many(self, keys: Collection[Key]) -> dict[Key, Row]:
        # DynamoDB refuses a batch that names a key twice.
        wanted = list(dict.fromkeys(keys))
        starts = range(0, len(wanted), KEYS_PER_BATCH)
        batches = self._each(self._get_batch, [wanted[at : at + KEYS_PER_BATCH] for at in starts])
        return {row.key: row for batch in batches for row in batch}

    def _get_batch(self, keys: Sequence[Key]) -> list[Row]:
        """A key that is left unprocessed must never pass for a row that does not exist."""
        rows: list[Row] = []
        wanted: Sequence[Mapping[str, Any]] = [_key_item(key) for key in keys]
        stalls = 0
        while stalls < MOST_STALLS:
            with request("dynamodb:BatchGetItem", self._table):
                reply = self._clients.dynamodb.batch_get_item(
                    RequestItems={self._table: {"Keys": wanted, "ConsistentRead": True}}
                )
            rows += map(_row, reply["Responses"].get(self._table, ()))
            left = reply.get("UnprocessedKeys", {}).get(self._table)
            if not left or not left["Keys"]:
                return rows
            stalls = stalls + 1 if len(left["Keys"]) == len(wanted) else 0
            wanted = left["Keys"]
            self._clock.sleep(random.random() * 0.05 * 2**stalls)
        raise ServiceUnavailable("dynamodb:BatchGetItem keeps leaving its keys unprocessed.")

    def insert(self, row: Row) -> bool:
        return self._put(row, {"ConditionExpression": "attribute_not_exists(pk)"})

    def swap(self, row: Row, seen: int) -> bool:
        return self._put(row, _unchanged(seen))

    def _put(self, row: Row, condition: Item) -> bool:
        put = {"TableName": self._table, "Item": _item(row), **condition}
        return self._write("PutItem", lambda: self._clients.dynamodb.put_item(**put)) is not None

    def report(self, key: Key, claim: str, report: str, place: IndexKey | None) -> Row | None:
        texts = {"claim": claim, "report": report} | ({"queue": place.name} if place else {})
        values = {name: {"S": text} for name, text in texts.items()}
        values |= {"due": _number(place.at)} if place else {}
        # Several of these names are reserved words, so each stands behind a placeholder.
        changes = ", ".join(f"#{name} = :{name}" for name in values)
        update: Item = {
            "TableName": self._table,
            "Key": _key_item(key),
            "UpdateExpression": f"SET {changes} ADD updated_at :one",
            "ConditionExpression": "#claim = :token OR #claim BETWEEN :runner AND :claim",
            "ExpressionAttributeNames": {f"#{name}": name for name in values},
            "ExpressionAttributeValues": {f":{name}": value for name, value in values.items()}
            | {
                ":token": {"S": claim.partition(".")[0]},
                ":runner": {"S": claim.rpartition(".")[0] + "."},
                ":one": _number(1),
            },
            "ReturnValues": "ALL_NEW",
        }
        reply = self._write("UpdateItem", lambda: self._clients.dynamodb.update_item(**update))
        return None if reply is None else _row(reply["Attributes"])

    def delete(self, key: Key, seen: int | None = None) -> bool:
        delete: Item = {"TableName": self._table, "Key": _key_item(key)}
        if seen is not None:
            delete |= _unchanged(seen)
        reply = self._write("DeleteItem", lambda: self._clients.dynamodb.delete_item(**delete))
        return reply is not None

    def add(self, key: Key, members: Collection[str], expires_at: int) -> frozenset[str]:
        update: Item = {
            "TableName": self._table,
            "Key": _key_item(key),
            "UpdateExpression": f"ADD #members :new SET {EXPIRY} = :expiry, #format = :format",
            "ExpressionAttributeNames": {"#members": "members", "#format": "format"},
            "ExpressionAttributeValues": {
                ":new": {"SS": sorted(set(members))},
                ":expiry": _number(expires_at),
                ":format": _number(FORMAT),
            },
            "ReturnValues": "ALL_NEW",
        }
        reply = self._write("UpdateItem", lambda: self._clients.dynamodb.update_item(**update))
        return frozenset(reply["Attributes"]["members"]["SS"])

    def range(self, pk: str, *, start: str = "", limit: int) -> list[Row]:
        query: Item = {
            "KeyConditionExpression": "pk = :pk",
            "ExpressionAttributeValues": {":pk": {"S": pk}},
            "ConsistentRead": True,
        }
        # An empty string is no valid key, even as a bound.
        if start:
            query["KeyConditionExpression"] += " AND sk >= :start"
            query["ExpressionAttributeValues"][":start"] = {"S": start}
        rows: list[Row] = []
        # A page ends at a megabyte, and may be short or empty for no reason at all.
        while len(rows) < limit:
            items, last = self._query(query, limit - len(rows))
            rows += map(_row, items)
            if last is None:
                break
            query["ExclusiveStartKey"] = last
        return rows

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
        number = SORTED_BY[index]
        query: Item = {
            "IndexName": index,
            "KeyConditionExpression": "#list = :list",
            "ExpressionAttributeNames": {"#list": index},
            "ExpressionAttributeValues": {":list": {"S": name}},
            "ScanIndexForward": not descending,
        }
        if until is not None:
            query["KeyConditionExpression"] += " AND #at <= :until"
            query["ExpressionAttributeNames"]["#at"] = number
            query["ExpressionAttributeValues"][":until"] = _number(until)
        # DynamoDB refuses to start outside the range, as a resumed tick with a slower clock would.
        if after is not None and (until is None or after.at <= until):
            place = {index: {"S": name}, number: _number(after.at)}
            query["ExclusiveStartKey"] = _key_item(after.key) | place
        elif after is not None and not descending:
            return [], None
        items, last = self._query(query, limit)
        return [_entry(item, number) for item in items], _entry(last, number) if last else None

    def _query(self, query: Item, limit: int) -> tuple[list[Item], Item | None]:
        with request("dynamodb:Query", self._table):
            reply = self._clients.dynamodb.query(TableName=self._table, Limit=limit, **query)
        return reply["Items"], reply.get("LastEvaluatedKey") or None

    def _write(self, operation: str, send: Callable[[], Any]) -> Any:
        """The reply, or None if the condition failed."""
        try:
            with request(f"dynamodb:{operation}", self._table):
                return send()
        except RequestFailed as failure:
            if failure.code == "ConditionalCheckFailedException":
                return None
            # Size has no error code of its own.
            if failure.code == "ValidationException" and "maximum allowed size" in failure.detail:
                raise RowTooLarge("The row is over DynamoDB's 400 KB.") from None
            raise


def _unchanged(seen: int) -> Item:
    return {
        "ConditionExpression": "updated_at = :seen",
        "ExpressionAttributeValues": {":seen": _number(seen)},
    }


def _number(value: int) -> dict[str, str]:
    return {"N": str(value)}


def _key_item(key: Key) -> Item:
    return {"pk": {"S": key.pk}, "sk": {"S": key.sk}}


def _item(row: Row) -> Item:
    item = _key_item(row.key) | {
        "updated_at": _number(row.updated_at),
        "body": {"S": row.body},
        "format": _number(row.format),
    }
    for index, number in SORTED_BY.items():
        if (place := getattr(row, index)) is not None:
            item |= {index: {"S": place.name}, number: _number(place.at)}
    if row.expires_at is not None:
        item[EXPIRY] = _number(row.expires_at)
    if row.members:
        item["members"] = {"SS": sorted(row.members)}
    return item | {name: {"S": it} for name in TEXTS if (it := getattr(row, name)) is not None}


def _key(item: Item) -> Key:
    return Key(item["pk"]["S"], item["sk"]["S"])


def _entry(item: Item, number: str) -> Entry:
    return Entry(_key(item), int(Decimal(item[number]["N"])))


def _place(item: Item, index: Index) -> IndexKey | None:
    return IndexKey(item[index]["S"], int(item[SORTED_BY[index]]["N"])) if index in item else None


def _row(item: Item) -> Row:
    try:
        return Row(
            _key(item),
            int(item["updated_at"]["N"]) if "updated_at" in item else 0,
            item["body"]["S"] if "body" in item else "",
            _place(item, "queue"),
            _place(item, "listing"),
            int(item[EXPIRY]["N"]) if EXPIRY in item else None,
            frozenset(item["members"]["SS"] if "members" in item else ()),
            int(item["format"]["N"]),
            *(item[name]["S"] if name in item else None for name in TEXTS),
        )
    except (KeyError, ValueError):
        # Not written by us. With no body it is refused alone, and spoils no page of others.
        return Row(_key(item), 0, "")
