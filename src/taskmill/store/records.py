"""Reading records, and writing them under the optimistic lock."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from taskmill.engine.runs import reports
from taskmill.model.api_keys import ApiKey
from taskmill.model.base import Record
from taskmill.model.bursts import Burst
from taskmill.model.events import Event, Listener
from taskmill.model.jobs import JobRow, Listed, ListedFailure, Paused
from taskmill.model.limits import Limit, Slot, Waiter
from taskmill.model.locks import Contender, Lock
from taskmill.model.runs import GroupRun, Run, TaskRun
from taskmill.model.schedules import Schedule
from taskmill.model.timers import Timer
from taskmill.model.types import Type
from taskmill.model.workflows import Superseded, Workflow
from taskmill.ports import FORMAT, Key, Row, Unavailable
from taskmill.stack import Stack
from taskmill.store import keys, upgrade

R = TypeVar("R", bound=Record)

MOST_LOSSES = 50

_decode: Callable[[str], Record] = msgspec.json.Decoder(
    TaskRun
    | GroupRun
    | JobRow
    | Listed
    | ListedFailure
    | Paused
    | Lock
    | Contender
    | Burst
    | Event
    | Listener
    | Slot
    | Waiter
    | Limit
    | Type
    | Schedule
    | Workflow
    | Superseded
    | ApiKey
    | Timer
).decode


class Unreadable(Exception):
    """A row that must exist is damaged, missing, or from a later release."""


def to_row(record: Record) -> Row:
    key = keys.of(record)
    bare = replace(record, updated_at=0, due=None, expires_at=None)
    body = msgspec.json.encode(bare.for_storing() if isinstance(bare, Run) else bare)
    claim = record.claim if isinstance(record, TaskRun) else None
    return Row(
        key,
        record.updated_at,
        body.decode(),
        keys.queue(record, key),
        keys.listing(record, key),
        record.expires_at,
        flag=record.flag if isinstance(record, JobRow) else None,
        claim=claim and claim.token,
    )


def from_row(row: Row) -> Record:
    """In today's format, and with what follows from a handler's report."""
    if row.format > FORMAT:
        raise Unreadable(f"Row {row.key} has format {row.format}; this release knows {FORMAT}.")
    try:
        record = _decode(row.body if row.format == FORMAT else upgrade.body(row.body))
    except (ValueError, LookupError) as error:
        raise Unreadable(f"Row {row.key} cannot be read: {error}") from None
    due = row.queue.at if row.queue else None
    record = replace(record, updated_at=row.updated_at, due=due, expires_at=row.expires_at)
    if isinstance(record, Run):
        record = replace(record, job_ref=keys.job_ref_of(row.key))
    if row.report is None or not isinstance(record, TaskRun):
        return record
    return reports.heard(record, row.claim or "", row.report)


def get(stack: Stack, kind: type[R], key: Key) -> R | None:
    row = stack.rows.get(key)
    record = None if row is None else from_row(row)
    return record if isinstance(record, kind) else None


def readable(stack: Stack, kind: type[R], rows: Iterable[Row]) -> list[R]:
    """A row that cannot be read is logged and left out, so that it stops no other."""
    found = []
    for row in rows:
        try:
            if isinstance(record := from_row(row), kind):
                found.append(record)
        except Unreadable as error:
            stack.observer.error("A row cannot be read", error, key=row.key)
    return found


def get_many(stack: Stack, kind: type[R], wanted: Collection[Key]) -> list[R]:
    """Those that exist and can be read, in the order asked for."""
    rows = stack.rows.get_many(wanted) if wanted else {}
    return readable(stack, kind, (rows[key] for key in wanted if key in rows))


def partition(stack: Stack, kind: type[R], pk: str, start: str = "") -> Iterator[R]:
    while True:
        rows = stack.rows.range(pk, start=start, limit=keys.PAGE)
        yield from readable(stack, kind, rows)
        if len(rows) < keys.PAGE:
            return
        start = rows[-1].key.sk + " "


def reload(stack: Stack, record: R) -> R | None:
    return get(stack, type(record), keys.of(record))


def create(stack: Stack, record: Record) -> None:
    """Insert the record unless it exists, where it does not matter who did."""
    stack.rows.insert(to_row(replace(record, updated_at=stack.clock.now())))


def write(stack: Stack, record: R) -> tuple[bool, R | None]:
    """Store the record if the row is still as it was read. Returns who won, and the row now.

    A write whose reply was lost, and which another has since overwritten, counts as a loss.
    """
    seen = record.updated_at
    written = replace(
        record,
        updated_at=max(stack.clock.now(), seen + 1),
        stamp=stack.chance.randbytes(4).hex(),
    )
    row = to_row(written)
    if stack.rows.swap(row, seen) if seen else stack.rows.insert(row):
        return True, written
    current = reload(stack, record)
    return current is not None and current.stamp == written.stamp, current


def change(stack: Stack, record: R | None, decide: Callable[[R], R | None]) -> R | None:
    """Write what `decide` makes of the record, deciding again after each loss.

    Returns the record as written; None if `decide` declined or the row is gone.
    """
    for _ in range(MOST_LOSSES):
        wanted = None if record is None else decide(record)
        if wanted is None:
            return None
        won, record = write(stack, wanted)
        if won:
            return record
    raise Unavailable(f"Lost {MOST_LOSSES} races in a row for one row.")


def delete(stack: Stack, record: Record) -> bool:
    """Delete the row if it is still as it was read."""
    return stack.rows.delete(keys.of(record), record.updated_at)
