"""A role's timed walk through its half of the index."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from taskmill.engine.work import denials, wake
from taskmill.model.timers import Timer, TimerRole
from taskmill.model.wake_ups import Look
from taskmill.ports import Denied, Entry, Key, Unavailable
from taskmill.stack import SECOND, Stack, micros
from taskmill.store import keys, records

PAGE = 100
Cursors = dict[str, Entry | None]
"""Where to go on in each shard that has more."""


def note_time(stack: Stack, role: TimerRole) -> None:
    """For `GET /v1/status`."""
    try:
        timer = records.get(stack, Timer, Key(keys.TIMERS, role)) or Timer(role=role)
        records.write(stack, timer)
    except (Unavailable, Denied, records.Unreadable) as error:
        denials.log(stack, "A time was not recorded", error, role=role)


def walk(stack: Stack, cursors: Cursors, *, lookahead: bool = False) -> Iterator[list[Key]]:
    """The keys of what is due, oldest first. If time runs out, `cursors` is left with the rest.

    With `lookahead`, it also sets timers for what falls due before the next ticks.
    """
    now = stack.clock.now()
    until = now + (wake.LOOKAHEAD_TICKS * stack.settings.tick if lookahead else 0)
    overdue = 0

    def read(shard: str) -> list[Entry]:
        try:
            entries, after = stack.rows.index(
                "queue", shard, until=until, after=cursors[shard], limit=PAGE
            )
        except (Unavailable, Denied) as error:
            denials.log(stack, "A shard was not read", error, shard=shard)
            entries, after = [], None
        if after is None:
            del cursors[shard]
        else:
            cursors[shard] = after
        return entries

    while cursors and stack.clock.now() < now + micros(stack.settings.work_seconds):
        entries = [entry for page in stack.each(read, list(cursors)) for entry in page]
        entries.sort(key=lambda entry: entry.at)
        due = [entry.key for entry in entries if entry.at <= now]
        overdue = max(overdue, now - entries[0].at if entries else 0)
        _set_timers(stack, entries[len(due) :])
        for start in range(0, len(due), PAGE):
            yield due[start : start + PAGE]
    if overdue > 2 * stack.settings.tick:
        stack.observer.count("OverdueSeconds", value=overdue // SECOND)


def _set_timers(stack: Stack, entries: Sequence[Entry]) -> None:
    """One timer for each second, set for the last entry in it: never early."""
    groups, now = [], stack.clock.now()
    for _, same_second in groupby(entries, lambda entry: (entry.at - now) // SECOND):
        group = list(same_second)
        size = wake.LOOKS_PER_EVENT
        groups += [group[start : start + size] for start in range(0, len(group), size)]
    stack.each(lambda it: wake.at(stack, [Look(entry.key) for entry in it], it[-1].at), groups)
