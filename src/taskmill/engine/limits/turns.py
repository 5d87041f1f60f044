"""Fair turns: where a task stands in its type's queue, and whose task goes next.

A queue is sorted by share, priority, fair key and age. Each namespace has a share, and the jobs
that have none are one more. The shares take turns, so priorities and keys count only within one.

In a share, named keys come first, by digest. Default keys follow, by the age of their top-level
job. A lap goes through the keys of one priority in that order, and gives each one turn. Each slot,
or a rate's row, makes laps of its own: one place for all slots would be a row that every scheduler
must write.

A `level` is the start of a waiter's rank: its share and its priority. A `place` goes on to the
rank's first dot, and so adds its fair key.
"""

from typing import TypeVar

from msgspec.structs import replace

from taskmill.model.jobs import JobRow, derived_id
from taskmill.model.limits import Limit, Slot, Turn, Waiter

R = TypeVar("R", Slot, Limit)

IN_NAMESPACE = "+"
"""Sorts before the digit of a priority. So if a queue's head has no namespace, no waiter has."""

SHARE_LENGTH = 9

MOST_LAPS = 200
"""That one row remembers. A lap that it forgets starts again at its first key."""

NAMED = "-"
"""Sorts before the digits of a default key."""

TIME_DIGITS = 17

IN_COMMON = NAMED
"""For tasks that a pause holds back before they have their concurrency key. They must go for that
key oldest first, whatever their fair keys."""


def in_share(job: JobRow, waiter: Waiter) -> Waiter:
    """The waiter, ranked among those of its job's namespace."""
    if job.namespace is None:
        return waiter
    mark = derived_id("share", job.namespace, length=SHARE_LENGTH - 1)
    return replace(waiter, rank=IN_NAMESPACE + mark + waiter.rank)


def share_in(rank: str) -> str:
    return rank[:SHARE_LENGTH] if rank.startswith(IN_NAMESPACE) else ""


def level(rank: str) -> str:
    return rank[: len(share_in(rank)) + 1]


def last_share(served: tuple[Turn, ...]) -> str:
    """The share that was served last. If none was, this is the share of the jobs with no namespace.
    That sorts last, so the first share goes next.
    """
    return share_in(served[-1].place) if served else ""


def fair_key(job: JobRow) -> str:
    """As it stands in a rank. `job` is the one that names the key, or else the top-level job."""
    if job.options.fair_key is not None:
        return NAMED + derived_id("fair key", "", job.options.fair_key, length=12)
    return f"{job.created_at:0{TIME_DIGITS}}{job.id[:4]}"


def place(waiter: Waiter) -> str:
    return waiter.rank.partition(".")[0]


def past(place: str) -> str:
    """A rank after all those of `place`, and before those of the next."""
    return f"{place}/"


def last(served: tuple[Turn, ...], head: Waiter) -> Turn | None:
    """The last turn that was given at the level of `head`."""
    return next((turn for turn in served if level(turn.place) == level(head.rank)), None)


def first(head: Waiter) -> Turn:
    """A new lap. Until its second turn it is open to new keys, so a lone key's rival goes next."""
    return Turn(place(head), 0)


def following(turn: Turn, waiter: Waiter, now: int) -> Turn:
    """The lap's next turn, which closes it to newer jobs if it was open.

    The clock that dated the waiter's job may be ahead of `now`, and that job must be in the lap.
    """
    return Turn(place(waiter), turn.closed_at or max(now, _submitted_at(waiter)))


def is_in_lap(turn: Turn, waiter: Waiter) -> bool:
    """A new job's default key sorts last. If each joined the lap under way, a stream of new jobs
    would keep that lap from ending, and older jobs would never have another turn.
    """
    is_late = 0 < turn.closed_at < _submitted_at(waiter)
    return level(waiter.rank) == level(turn.place) and not is_late


def _submitted_at(waiter: Waiter) -> int:
    key = waiter.rank.removeprefix(level(waiter.rank))
    return 0 if key[0] == NAMED else int(key[:TIME_DIGITS])


def with_turn(served: tuple[Turn, ...], turn: Turn) -> tuple[Turn, ...]:
    """Each level keeps its own lap, or an urgent task would send the others back to the head."""
    others = [it for it in served if level(it.place) != level(turn.place)]
    return (*others[1 - MOST_LAPS :], turn)


def given(row: R, turn: Turn | None) -> R:
    """The row with this turn noted. A share that the turn has jumped over has nobody waiting, so
    the row forgets its laps and stays small.
    """
    if turn is None:
        return row
    before, now = last_share(row.turns), share_in(turn.place)
    kept = tuple(it for it in row.turns if not _lies_between(before, share_in(it.place), now))
    return replace(row, turns=with_turn(kept, turn))


def _lies_between(one: str, share: str, other: str) -> bool:
    """The shares stand in a ring, so all the others lie between a share and itself."""
    return one < share < other if one < other else share > one or share < other
