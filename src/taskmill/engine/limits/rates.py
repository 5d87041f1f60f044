"""A limit's own row: the dispatch times given out under a rate, and the reminder to come back."""

import zlib
from collections.abc import Sequence

from msgspec.structs import replace

from taskmill.engine.rules import by
from taskmill.model.limits import Limit, Turn, Waiter
from taskmill.stack import SECOND, Moment

RATE_WINDOW = SECOND // 2
"""How far ahead one invocation takes dispatch times, sleeping until each."""

TIMES_AT_ONCE = 30
"""What one scheduler can dispatch in that window. A higher rate is shared among copies."""

SETUP = SECOND // 25
"""For the calls between taking a time and using it. A late dispatch would crowd the next."""

LEAD = SECOND // 5
"""How long before the next free time a scheduler comes back to take it."""

LAPSE = SECOND
"""A waiter that is still queued this long after its time is given another."""


def has_time(limit: Limit, now: int, waiter: Waiter) -> bool:
    return limit.times.get(_checksum(waiter), 0) + LAPSE > now


def dispatch_times(limit: Limit, per_second: float, wanted: int, now: int) -> list[int]:
    """Evenly spaced times in the coming window."""
    gap = _gap(per_second)
    times = range(max(now + SETUP, limit.last_at + gap), now + RATE_WINDOW + 1, gap)
    return list(times[: min(wanted, TIMES_AT_ONCE)])


def reserved(
    limit: Limit, seen: Sequence[Waiter], timed: Sequence[tuple[Waiter, int]], at: Moment
) -> Limit:
    """Give each waiter of `timed` its time.

    Other schedulers skip a waiter that has a time. So this row stays in the index, and a tick
    serves those waiters if the scheduler that took their times dies. `seen` may lack the waiters
    of other fair keys, so a time that may still be in use is kept in any case.
    """
    queued = set(map(_checksum, seen))
    times = {it: time for it, time in limit.times.items() if it in queued or time > at.now - LEAD}
    times |= {_checksum(waiter): time for waiter, time in timed}
    last_at = timed[-1][1] if timed else limit.last_at
    return replace(limit, last_at=last_at, times=times, due=by(limit, at.soon))


def unused(limit: Limit, waiters: Sequence[Waiter], turns: tuple[Turn, ...]) -> Limit:
    """Take back the waiters' times, and set the laps back to `turns`, so that they come again."""
    theirs = set(map(_checksum, waiters))
    times = {it: time for it, time in limit.times.items() if it not in theirs}
    return replace(limit, times=times, turns=turns)


def all_unused(limit: Limit, before: Limit) -> Limit:
    """None of the times that were given since `before` is used, so they can be given again."""
    return replace(limit, last_at=before.last_at, times=before.times, turns=before.turns)


def next_time(limit: Limit, per_second: float, now: int) -> int:
    """When to take times again: early enough that the reads for it leave no gap."""
    wanted = limit.last_at + _gap(per_second) - LEAD
    return wanted if limit.last_at >= now - LEAD or wanted > now else now + LEAD


def wakes_shortly(limit: Limit, now: int) -> bool:
    """A distant wake-up does not count, as it may be for a rate that has since been raised."""
    return 0 < limit.wake_at <= now + 2 * LAPSE


def _checksum(waiter: Waiter) -> int:
    return zlib.crc32(waiter.rank.encode())


def _gap(per_second: float) -> int:
    """The time between two dispatches, rounded up so that the rate is never exceeded."""
    return -int(-SECOND // per_second)


def come_back(limit: Limit, when: int, at: Moment) -> Limit:
    """Always a write, so that a scheduler which is just taking this row out of the index loses."""
    if when > at.soon:
        due = when
    else:
        due = limit.due if limit.due is not None and at.now < limit.due <= at.soon else at.soon
    return replace(limit, wake_at=when, due=due)


def reminded(limit: Limit) -> Limit:
    """The wake-up has come. The row stays in the index, to have the queue read once more."""
    return replace(limit, wake_at=0)


def rested(limit: Limit) -> Limit:
    """Nobody waits. `last_at` stays, so that the next task to arrive keeps to the rate."""
    return replace(limit, due=None, times={})
