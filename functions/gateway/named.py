"""A page of schedules or of workflows, which stand in the order of namespace and name."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from taskmill import bounds
from taskmill.api.web import PAGE_BYTES, match_cursor
from taskmill.engine.work import parts
from taskmill.model.schedules import Schedule
from taskmill.model.workflows import Workflow
from taskmill.stack import Stack

R = TypeVar("R", Schedule, Workflow)
V = TypeVar("V")

_NAME = bounds.NAME_PATTERN.strip("^$")


def start_of(cursor: str | None) -> tuple[str | None, str]:
    place = match_cursor(cursor, f"(?:({_NAME})~)?({_NAME})")
    return (place[1], place[2]) if place else (None, "")


def page(
    stack: Stack, found: Iterable[R], show: Callable[[R], V], limit: int
) -> tuple[list[V], str | None]:
    """With its cursor. Showing one means checking its job, so the page also ends with its time."""
    shown: list[V] = []
    room, until = PAGE_BYTES, parts.deadline(stack)
    for row in found:
        if len(shown) == limit or room < 0 or (shown and stack.clock.now() > until):
            return shown, "~".join(filter(None, (row.namespace, row.name)))
        shown.append(show(row))
        room -= len(msgspec.json.encode(shown[-1]))
    return shown, None
