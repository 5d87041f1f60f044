"""Turns a Map's items into the runs of its children."""

import uuid
from collections.abc import Iterable, Iterator
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import replace

from taskmill.expressions.extras import new_uuid
from taskmill.states import values
from taskmill.states.effects import Child, Execution, Position, RunMap, Tolerance
from taskmill.states.errors import DATA_LIMIT, StateError
from taskmill.states.machine import Batcher, Branch, Machine, Map
from taskmill.states.scope import Query, Scope

BATCH_BYTES = 256 * 1024
"""Where a batch is cut unless the definition says otherwise, as its handlers expect from AWS."""


class Item(NamedTuple):
    value: Any
    key: str | None = None
    """If the items are the entries of an object."""
    source: str = "STATE_DATA"


def items_of(collection: list[Any] | dict[str, Any], source: str = "STATE_DATA") -> Iterator[Item]:
    if isinstance(collection, dict):
        return (Item(value, key, source) for key, value in collection.items())
    return (Item(value, None, source) for value in collection)


def child(branch: Branch, input: Any, parent: Position) -> Child:
    variables = {name: it for name, it in parent.variables.items() if name in branch.mentions}
    return Child(Position(branch.start, input, variables))


def effect(work: Map, given: Any, scope: Scope) -> RunMap:
    def value(query: Query | None, default: Any = None) -> Any:
        return query(given, scope) if query else default

    items = None if work.reader else work.items(given, scope)
    concurrency = int(value(work.concurrency, 0))
    tolerance = Tolerance(int(value(work.tolerated_count, 0)), value(work.tolerated_percentage, 0))
    if not work.distributed:
        return RunMap(items, concurrency)
    run = new_uuid(scope.chance)
    arn = f"{scope.execution.arn('mapRun')}/{work.label or run}:{run}"
    return RunMap(items, concurrency, arn, value(work.reader), value(work.writer), tolerance)


def children(
    machine: Machine,
    execution: Execution,
    position: Position,
    run: RunMap,
    read: Iterable[Item] = (),
    *,
    now: int,
    chance: Random,
) -> Iterator[Child]:
    """The children in order, one at a time. `read` is what `readers.read` gives for the reader.

    It may raise `StateError` on the way, whose error and cause are then the Map's outcome.
    """
    state = machine.states[position.state]
    work, scope = state.work, Scope(execution, position, now, chance)
    assert isinstance(work, Map)
    given = state.input(position.input, scope)
    inputs = _selected(work, read if run.items is None else items_of(run.items), given, scope)
    batches = _batches(work.batcher, inputs, given, scope) if work.batcher else None
    for index, (input, count) in enumerate(batches or ((it, 1) for it in inputs)):
        started = child(work.processor, input, position)
        if run.run_arn is None:
            yield started
            continue
        # The name does not come from chance, so a caller that starts again makes the same one.
        name = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{run.run_arn}/{index}"))
        machine_name = run.run_arn.split(":", 6)[6].rpartition(":")[0]
        own = replace(execution, name=name, machine=machine_name, input=input)
        yield Child(started.position, replace(own, started_at=now), count)


def _selected(work: Map, items: Iterable[Item], given: Any, scope: Scope) -> Iterator[Any]:
    for index, (value, key, source) in enumerate(items):
        entry = {"Value": value} if key is None else {"Key": key, "Value": value}
        if work.selector is None:
            yield values.bounded(value if key is None else entry)
        else:
            scope.item = {"Index": index, **entry} | (
                {"Source": source} if work.distributed else {}
            )
            yield values.bounded(work.selector(given, scope))


def _batches(
    batcher: Batcher, inputs: Iterable[Any], given: Any, scope: Scope
) -> Iterator[tuple[Any, int]]:
    most_items = batcher.most_items and batcher.most_items(given, scope)
    stated_bytes = batcher.most_bytes and batcher.most_bytes(given, scope)
    shared = {"BatchInput": batcher.input(given, scope)} if batcher.input else {}
    empty = len(values.encode(shared | {"Items": []})) - 1
    batch: list[Any] = []
    size = empty
    for input in inputs:
        more = len(values.encode(input)) + 1
        if empty + more > min(stated_bytes or values.DATA_BYTES, values.DATA_BYTES):
            raise StateError(DATA_LIMIT, "An item is too large for a batch of its own.")
        full = size + more > min(stated_bytes or BATCH_BYTES, values.DATA_BYTES)
        if batch and (full or len(batch) == most_items):
            yield shared | {"Items": batch}, len(batch)
            batch, size = [], empty
        batch.append(input)
        size += more
    if batch:
        yield shared | {"Items": batch}, len(batch)
