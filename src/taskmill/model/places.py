"""Where a task stands in its batch, its loop or its machine."""

from typing import NamedTuple

from taskmill.model.machines import Note
from taskmill.protocol import Payload, Value


class Succession(NamedTuple):
    """Which items come before and after one in its lane: see `engine.groups.lanes`."""

    admitter: int
    """The item that passed this one its lane. It is negative for the first of a lane."""
    successor: int


class Place(Value, frozen=True, array_like=True):
    index: int
    """An item's index, a chunk's number or a round's."""


class Round(Place, frozen=True, tag="r"):
    pass


class Visit(Round, frozen=True, tag="v"):
    """An effect of a Step Functions definition."""

    note: Note


class Item(Place, frozen=True, tag="i"):
    members: int
    """How many items, or chunks, its batch has."""
    lanes: int
    shared: Payload | None = None
    """The batch's input, which the item is merged over."""
    succession: Succession | None = None
    """None for the default."""


class InChunk(Item, frozen=True, tag="c"):
    """An item as readers see it, made from its chunk's row. Such a run is never stored."""

    in_doubt: bool = False
    """It may have acted in an invocation that never reported it."""
