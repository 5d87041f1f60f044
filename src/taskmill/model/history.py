"""Who did what to a job, a task, a type or a schedule, and why."""

from typing import NamedTuple

from taskmill.protocol import Value

MOST_ACTS = 30
"""A history lies on a row that every task may read, so it must stay small."""


class Act(Value, frozen=True, array_like=True):
    at: int
    action: str
    by: str | None = None
    """The name of the key. None if no key was used, as for a schedule's job."""
    reason: str | None = None
    changes: str | None = None
    """Of a change of settings: JSON text of what was given."""
    stamp: str | None = None
    """Of an answer: random, so that its request can tell it from any other answer."""


History = tuple[Act, ...]


class Author(NamedTuple):
    by: str | None = None
    reason: str | None = None

    def act(self, action: str, at: int, changes: str | None = None) -> Act:
        return Act(at, action, self.by, self.reason, changes)


NOBODY = Author()


def noting(history: History, act: Act) -> History:
    """The first act always stays, as it says where the record came from. So do the latest."""
    return (*history[:1], *history[1:][2 - MOST_ACTS :], act)
